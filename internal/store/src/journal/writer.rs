//! Appends to a journal, from any thread.

use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
    sync::Mutex,
    time::Duration,
};

use forge_harness_core::{lock, secret::holds_key};

use super::{Header, Offset, TrialRecord};

/// A trial that is quicker than this, and called no model, is cheaper to run again than to write
/// out by itself.
const TRIVIAL: Duration = Duration::from_micros(100);
/// Too few lines for their writes to be felt.
const FEW_LINES: u64 = 1000;

#[derive(Debug)]
pub struct Writer(Mutex<End>);

#[derive(Debug)]
struct End {
    file: BufWriter<File>,
    bytes: u64,
    lines: u64,
}

impl Writer {
    pub fn create(path: &Path, header: &Header) -> io::Result<Self> {
        let file = BufWriter::with_capacity(1 << 17, File::create(path)?);
        let writer = Self(Mutex::new(End { file, bytes: 0, lines: 0 }));
        writer.write(serde_json::to_vec(header)?, false)?;
        Ok(writer)
    }

    /// Writes a trial out at once, so that a killed run loses nothing that it paid for. Only a
    /// flood of trivial ones waits for [`flush`](Self::flush).
    pub fn append(&self, trial: &TrialRecord) -> io::Result<Offset> {
        let free = trial.transcript.calls.is_empty() && trial.other_calls.is_empty();
        let mut line = Vec::with_capacity(1000);
        serde_json::to_writer(&mut line, trial)?;
        if holds_key(&line) {
            line = serde_json::to_vec(&trial.redacted()?)?;
        }
        self.write(line, free && trial.transcript.latency < TRIVIAL)
    }

    pub fn flush(&self) -> io::Result<()> {
        lock(&self.0).file.flush()
    }

    fn write(&self, mut line: Vec<u8>, may_wait: bool) -> io::Result<Offset> {
        line.push(b'\n');
        let end = &mut *lock(&self.0);
        end.file.write_all(&line)?;
        if !may_wait || end.lines < FEW_LINES {
            end.file.flush()?;
        }
        let start = Offset(end.bytes);
        end.bytes += line.len() as u64;
        end.lines += 1;
        Ok(start)
    }
}
