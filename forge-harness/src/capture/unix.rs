//! Redirects the standard streams to pipes, and back.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
    os::fd::AsFd,
    sync::{Arc, Mutex},
};

use forge_harness_core::lock;
use rustix::stdio::{dup2_stderr, dup2_stdout};

use super::{
    CaptureMode,
    pipe::{Pipe, Sink},
};

struct Interception {
    /// The real standard output and error.
    real: [File; 2],
    pipes: Vec<Arc<Pipe>>,
}

static CURRENT: Mutex<Option<Interception>> = Mutex::new(None);

/// Redirects standard output and error until [`release`].
pub fn intercept(output: CaptureMode) -> io::Result<()> {
    io::stdout().flush()?;
    let real =
        [io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?];
    let mut current = lock(&CURRENT);
    let Interception { real, pipes } =
        current.insert(Interception { real: real.map(File::from), pipes: Vec::new() });
    let mut open = |sink| {
        let (pipe, writer) = Pipe::open(sink)?;
        pipes.push(pipe);
        Ok::<_, io::Error>(writer)
    };
    match output {
        CaptureMode::Captured => {
            let writer = open(Sink::kept())?;
            dup2_stdout(&writer).and(dup2_stderr(&writer))?;
        }
        CaptureMode::Shown => {
            for (stream, replace) in real.iter().zip([dup2_stdout, dup2_stderr]) {
                if !stream.is_terminal() {
                    replace(open(Sink::forwarded(stream.try_clone()?))?)?;
                }
            }
        }
    }
    Ok(())
}

/// Restores the streams, and returns what was captured.
pub fn release() -> String {
    let _ = io::stdout().flush();
    let Some(Interception { real: [out, error], pipes }) = lock(&CURRENT).take() else {
        return String::new();
    };
    let _ = dup2_stdout(out).and(dup2_stderr(error));
    pipes.iter().map(|pipe| pipe.flush()).collect()
}

/// What was captured so far. Does not touch the streams, whose locks a crashed thread may hold.
pub fn captured() -> String {
    lock(&CURRENT).iter().flat_map(|it| &it.pipes).map(|pipe| pipe.flush()).collect()
}

/// The real standard error, captured or not.
pub fn terminal() -> console::Term {
    if let Some(Interception { real: [_, error], .. }) = &*lock(&CURRENT)
        && let (Ok(read), Ok(write)) = (error.try_clone(), error.try_clone())
    {
        return console::Term::read_write_pair(read, write);
    }
    console::Term::stderr()
}
