//! A pipe that a thread keeps empty, in bounded memory and with nothing on disk.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write},
    mem,
    sync::{Arc, Mutex},
    thread,
};

use forge_harness_core::{lock, redact};
use rustix::event::{PollFd, PollFlags, poll};

/// How much is kept of the start of the output,
const START: usize = 1 << 20;
/// and of its end.
const END: usize = 3 << 20;
/// The most that is read at once. A longer line is forwarded in pieces.
const CHUNK: usize = 1 << 16;
/// No pipe holds more chunks than this, so any more are a writer that goes on.
const CHUNKS: usize = 16;

pub struct Pipe {
    reader: PipeReader,
    /// Held while reading, so that chunks stay in order.
    sink: Mutex<Sink>,
}

/// Where a pipe's bytes go.
pub enum Sink {
    Kept { start: Vec<u8>, left_out: usize, end: VecDeque<u8> },
    Forwarded { to: File, unfinished: Vec<u8> },
}

impl Pipe {
    /// The thread lasts as long as any process can write to the pipe.
    pub fn open(sink: Sink) -> io::Result<(Arc<Self>, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        let pipe = Arc::new(Self { reader, sink: Mutex::new(sink) });
        let emptied = pipe.clone();
        thread::Builder::new().name("forge-output".into()).spawn(move || {
            while emptied.read_available() {
                let _ = poll(&mut [PollFd::new(&emptied.reader, PollFlags::IN)], None);
            }
        })?;
        Ok((pipe, writer))
    }

    /// Gives all that was kept until now, or forwards the rest. It waits for no child process.
    pub fn flush(&self) -> String {
        self.read_available();
        lock(&self.sink).flush()
    }

    /// Whether more may come.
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
    pub fn kept() -> Self {
        Self::Kept { start: Vec::new(), left_out: 0, end: VecDeque::new() }
    }

    pub fn forwarded(to: File) -> Self {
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
                without_keys(&[start, gap.as_bytes(), end.make_contiguous()].concat())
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
    let _ = to.write_all(without_keys(bytes).as_bytes());
}

fn without_keys(bytes: &[u8]) -> String {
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
