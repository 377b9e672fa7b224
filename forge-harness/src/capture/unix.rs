//! Redirects the standard streams to pipes, and back.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, ErrorKind, IsTerminal, PipeReader, PipeWriter, Read, Write},
    mem,
    os::fd::AsFd,
    sync::{Arc, Mutex},
    thread,
};

use forge_harness_core::{lock, redact};
use rustix::{
    event::{PollFd, PollFlags, poll},
    stdio::{dup2_stderr, dup2_stdout},
};

use super::CaptureMode;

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

/// How many bytes are kept from the start of the output.
const START: usize = 1 << 20;
/// How many bytes are kept from its end.
const END: usize = 3 << 20;
/// The most that is read at once. A longer line is forwarded in pieces.
const CHUNK: usize = 1 << 16;
/// A pipe buffers at most this many chunks. Reading more would chase a writer that never stops.
const CHUNKS: usize = 16;

/// A pipe that a background thread drains, in bounded memory and with nothing on disk.
struct Pipe {
    reader: PipeReader,
    /// Held while reading, so that chunks stay in order.
    sink: Mutex<Sink>,
}

/// Where a pipe's bytes go.
enum Sink {
    Kept { start: Vec<u8>, left_out: usize, end: VecDeque<u8> },
    Forwarded { to: File, unfinished: Vec<u8> },
}

impl Pipe {
    /// Opens a pipe and starts its thread, which lasts as long as any process can write to it.
    fn open(sink: Sink) -> io::Result<(Arc<Self>, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        let pipe = Arc::new(Self { reader, sink: Mutex::new(sink) });
        let drained = pipe.clone();
        thread::Builder::new().name("forge-output".into()).spawn(move || {
            while drained.read_available() {
                let _ = poll(&mut [PollFd::new(&drained.reader, PollFlags::IN)], None);
            }
        })?;
        Ok((pipe, writer))
    }

    /// Returns what was kept so far, or forwards an unfinished line. Waits for no child process.
    fn flush(&self) -> String {
        self.read_available();
        lock(&self.sink).flush()
    }

    /// Reads what is in the pipe, and returns whether it is still open.
    fn read_available(&self) -> bool {
        let (mut sink, mut chunk) = (lock(&self.sink), [0; CHUNK]);
        for _ in 0..CHUNKS {
            match (&self.reader).read(&mut chunk) {
                Ok(0) => return false,
                Ok(length) => sink.push(&chunk[..length]),
                Err(error) => return error.kind() == ErrorKind::WouldBlock,
            }
        }
        true
    }
}

impl Sink {
    fn kept() -> Self {
        Self::Kept { start: Vec::new(), left_out: 0, end: VecDeque::new() }
    }

    fn forwarded(to: File) -> Self {
        Self::Forwarded { to, unfinished: Vec::new() }
    }

    fn push(&mut self, bytes: &[u8]) {
        match self {
            Self::Kept { start, left_out, end } => {
                let (first, rest) = bytes.split_at(bytes.len().min(START - start.len()));
                start.extend_from_slice(first);
                let excess = (end.len() + rest.len()).saturating_sub(END);
                end.drain(..excess);
                end.extend(rest);
                *left_out += excess;
            }
            Self::Forwarded { to, unfinished } => {
                let lines = bytes.iter().rposition(|byte| b"\n\r".contains(byte));
                let (lines, rest) = bytes.split_at(lines.map_or(0, |end| end + 1));
                unfinished.extend_from_slice(lines);
                if !lines.is_empty() || unfinished.len() >= CHUNK {
                    forward(to, &mem::take(unfinished));
                }
                unfinished.extend_from_slice(rest);
            }
        }
    }

    fn flush(&mut self) -> String {
        match self {
            Self::Kept { start, left_out, end } => {
                let gap = match left_out {
                    0 => String::new(),
                    _ => format!("\n[{left_out} bytes are left out]\n"),
                };
                redacted(&[start, gap.as_bytes(), end.make_contiguous()].concat())
            }
            Self::Forwarded { to, unfinished } => {
                forward(to, &mem::take(unfinished));
                String::new()
            }
        }
    }
}

fn forward(to: &mut File, bytes: &[u8]) {
    // A closed stream changes no verdict.
    let _ = to.write_all(redacted(bytes).as_bytes());
}

fn redacted(bytes: &[u8]) -> String {
    redact(&String::from_utf8_lossy(bytes)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flush_waits_for_no_writer_and_counts_what_is_left_out() {
        let (pipe, mut writer) = Pipe::open(Sink::kept()).unwrap();
        let text = "a".repeat(START) + "1234567" + &"z".repeat(END);
        writer.write_all(text.as_bytes()).unwrap();
        assert!(pipe.flush() == text.replace("1234567", "\n[7 bytes are left out]\n"));
    }
}
