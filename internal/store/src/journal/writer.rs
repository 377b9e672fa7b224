use std::{
    fs::File,
    io::{self, BufWriter, Write},
    path::Path,
    sync::Mutex,
    time::Duration,
};

use forge_harness_core::{lock, secret::holds_key};

use super::{JournalHeader, JournalOffset, TrialRecord};

/// A trial that is quicker than this, and called no model, is cheaper to run again than to flush.
const TRIVIAL: Duration = Duration::from_micros(100);
/// This many lines are flushed one by one in any case, since so few writes cost nothing.
const ALWAYS_FLUSHED: u64 = 1000;

/// Appends trials to a journal, from any thread.
#[derive(Debug)]
pub struct JournalWriter(Mutex<CountedFile>);

#[derive(Debug)]
struct CountedFile {
    file: BufWriter<File>,
    bytes: u64,
    lines: u64,
}

impl JournalWriter {
    /// Starts a new journal at `path`.
    pub fn create(path: &Path, header: &JournalHeader) -> io::Result<Self> {
        let file = BufWriter::with_capacity(1 << 17, File::create(path)?);
        let writer = Self(Mutex::new(CountedFile { file, bytes: 0, lines: 0 }));
        writer.write(serde_json::to_vec(header)?, false)?;
        Ok(writer)
    }

    /// Writes a trial, with any keys redacted. It is flushed at once, so that a killed run loses
    /// nothing that it paid for. Only trivial trials of a long run wait for [`flush`](Self::flush).
    pub fn append(&self, trial: &TrialRecord) -> io::Result<JournalOffset> {
        let free = trial.transcript.calls.is_empty() && trial.other_calls.is_empty();
        let mut line = Vec::with_capacity(1000);
        serde_json::to_writer(&mut line, trial)?;
        if holds_key(&line) {
            line = serde_json::to_vec(&trial.redacted()?)?;
        }
        self.write(line, free && trial.transcript.latency < TRIVIAL)
    }

    /// Writes out the trials that are still buffered.
    pub fn flush(&self) -> io::Result<()> {
        lock(&self.0).file.flush()
    }

    fn write(&self, mut line: Vec<u8>, may_wait: bool) -> io::Result<JournalOffset> {
        line.push(b'\n');
        let end = &mut *lock(&self.0);
        end.file.write_all(&line)?;
        if !may_wait || end.lines < ALWAYS_FLUSHED {
            end.file.flush()?;
        }
        let start = JournalOffset(end.bytes);
        end.bytes += line.len() as u64;
        end.lines += 1;
        Ok(start)
    }
}
