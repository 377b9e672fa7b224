//! How a command ends: its exit code, and the way that an error is shown.
//!
//! | code | when |
//! |---|---|
//! | 0 | it did what was asked, or its verdict is promote or hold |
//! | 101 | its verdict is reject |
//! | 2 | an error, a wrong command line, or an invalid verdict |

use std::{
    io::{self, Write},
    process::ExitCode,
};

use forge_harness_gate::Verdict;
use forge_harness_store::escape;

/// How a command ended, unless it met an error.
#[derive(Clone, Copy, Debug)]
pub enum Exit {
    /// It did what was asked.
    Done,
    /// It came to a verdict, and exits as a suite with that verdict does.
    Judged(Verdict),
    /// It was a suite, which chose this code.
    Suite(ExitCode),
}

/// Prints the error with its causes, if there is one, and returns the exit code.
pub fn code(ended: anyhow::Result<Exit>) -> ExitCode {
    match ended {
        Ok(Exit::Done) => ExitCode::SUCCESS,
        Ok(Exit::Judged(verdict)) => verdict.exit_code().into(),
        Ok(Exit::Suite(code)) => code,
        Err(error) => {
            let text = escape::block(&format!("{error:#}"), 5);
            let _ = writeln!(io::stderr(), "error: {text}");
            Verdict::Invalid.exit_code().into()
        }
    }
}

/// Writes to standard output. A pipe that is closed early, as by `head`, is not an error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Prints a line to standard error, escaped. Unlike `eprintln!`, it does not panic if that is closed.
pub fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{}", escape::line(line));
}
