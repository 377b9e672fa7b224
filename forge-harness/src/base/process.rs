//! A command of the base's, which ends with all that it started when it is dropped.

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Write},
    process::{Command, ExitStatus},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use forge_harness_agent::__private::ProcessGroup;
use forge_harness_core::{lock, redact};
use tokio::runtime::Handle;

/// How often a process is looked at.
pub const POLL: Duration = Duration::from_millis(5);
/// How long its output is read after its exit. What it started may hold the pipe open for ever.
const LINGER: Duration = Duration::from_millis(100);
/// How many of its last lines are kept.
const KEPT_LINES: usize = 200;
/// How many lines an error quotes.
const QUOTED_LINES: usize = 4;

pub struct Process {
    _group: ProcessGroup,
    child: tokio::process::Child,
    output: Arc<Mutex<Output>>,
    reader: JoinHandle<()>,
}

#[derive(Default)]
struct Output {
    lines: VecDeque<String>,
    is_forwarded: bool,
}

impl Process {
    pub fn start(command: Command, runtime: &Handle) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let mut command = tokio::process::Command::from(command);
        command.stdout(writer.try_clone()?).stderr(writer);
        let _context = runtime.enter();
        let (group, child) = ProcessGroup::spawn(&mut command).map_err(|why| {
            io::Error::other(format!(
                "can't start {}: {why}",
                command.as_std().get_program().display()
            ))
        })?;
        let output = Arc::<Mutex<Output>>::default();
        let kept = output.clone();
        let read = move || {
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line).trim_end().to_owned();
                let output = &mut *lock(&kept);
                if output.is_forwarded {
                    forward(&line);
                }
                output.lines.drain(..output.lines.len().saturating_sub(KEPT_LINES));
                output.lines.push_back(line);
            }
        };
        let reader = thread::Builder::new().name("forge-base-output".into()).spawn(read)?;
        Ok(Self { _group: group, child, output, reader })
    }

    /// How it ended, if it has.
    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        let (status, seen) = (self.child.try_wait()?, Instant::now());
        while status.is_some() && !self.reader.is_finished() && seen.elapsed() < LINGER {
            thread::sleep(Duration::from_millis(1));
        }
        Ok(status)
    }

    pub fn last_line(&self) -> Option<String> {
        lock(&self.output).lines.back().map(|line| redact(line.trim()).into())
    }

    /// Prints its output as this process's own, from what is kept on.
    pub fn forward_output(&self) {
        let output = &mut *lock(&self.output);
        if !std::mem::replace(&mut output.is_forwarded, true) {
            output.lines.iter().for_each(|line| forward(line));
        }
    }

    /// Why it ended, in one line: from the first error that it printed, or else its last words.
    pub fn cause(&self, status: ExitStatus) -> String {
        self.forward_output();
        let output = lock(&self.output);
        let lines: Vec<_> =
            output.lines.iter().map(|it| it.trim()).filter(|it| !it.is_empty()).collect();
        // Cargo's last words on a test that has ended say nothing of why.
        let own = lines.split(|line| line.starts_with("error: test failed")).next().unwrap_or(&[]);
        let quoted = match own.iter().position(|line| line.starts_with("error")) {
            Some(first) => &own[first..own.len().min(first + 2)],
            None => &own[own.len().saturating_sub(QUOTED_LINES)..],
        };
        match quoted {
            [] => status.to_string(),
            _ => format!("{:.600}", redact(&quoted.join(" "))),
        }
    }
}

fn forward(line: &str) {
    let _ = writeln!(io::stderr(), "{}", redact(line));
}
