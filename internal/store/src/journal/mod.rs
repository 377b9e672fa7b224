//! The journal of a run: a header, then a line of JSON for each finished trial. A run keeps only
//! scores in memory, and reads transcripts back from here.

mod check;
mod divergence;
mod record;
mod request;
#[cfg(test)]
mod tests;

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, SystemTime},
};

pub use check::{Category, Check, Diagnosis, Hint};
pub use divergence::Divergence;
use forge_harness_core::{Digest, Format, lock, secret::holds_key};
pub use record::{
    End, Ending, Outcome, ReplayResult, Retry, Stop, TEMP_PREFIX, TrialRecord, TurnEnd,
};
pub use request::RequestParts;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// The first line of a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JournalHeader {
    format: Format<1>,
    /// The run's id.
    pub run: String,
    /// The suite's name.
    pub suite: String,
    /// The live baseline's name.
    pub baseline: Option<String>,
    /// The base's commit, if that is the live baseline.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// The candidate's name.
    pub candidate: String,
    /// When the run started.
    pub started: SystemTime,
    /// Digests of what the run tested.
    pub inputs: RunInputs,
    /// For a rescoring, the id of the run whose replies were scored again.
    pub rescored: Option<String>,
    /// Whether this is a debug run: a partial one, a rescoring, or one without reruns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub debug: bool,
}

/// Digests of what a run tested. A run is resumed only while they are unchanged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunInputs {
    /// Of the test binary's size and modification time.
    pub binary: Digest,
    /// Of the spec.
    pub spec: Option<Digest>,
    /// Of the selected cases and their rows.
    pub cases: Digest,
    /// Of the settings that decide which trials are run.
    pub plan: Digest,
    /// Of the ids of the selected cases, unless they are the whole suite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<Digest>,
    /// Of the base's commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Digest>,
}

impl JournalHeader {
    /// The header of a run that starts now.
    #[doc(hidden)]
    pub fn new(run: &str, suite: &str, baseline: Option<&str>, candidate: &str) -> Self {
        Self {
            format: Format,
            run: run.into(),
            suite: suite.into(),
            baseline: baseline.map(Into::into),
            base: None,
            candidate: candidate.into(),
            started: SystemTime::now(),
            inputs: RunInputs::default(),
            rescored: None,
            debug: false,
        }
    }
}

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

/// Reads a journal, one trial at a time.
///
/// An unfinished last line is left out. The iterator is not fused: after `None`, it goes on with
/// whatever has been appended since.
#[derive(Debug)]
pub struct Journal {
    /// The journal's first line.
    pub header: JournalHeader,
    pub(crate) lines: LineCursor,
}

impl Journal {
    /// Opens the journal at `path`. One in a newer format is refused.
    pub fn open(path: &Path) -> io::Result<Self> {
        let lines = LineCursor::open(path)?;
        Ok(Self { header: lines.parse()?, lines })
    }

    /// The trial at `offset`.
    pub fn trial(&mut self, offset: JournalOffset) -> io::Result<TrialRecord> {
        self.lines.go_to(offset)?;
        self.lines.parse()
    }

    /// The next trial of a case whose id is `wanted`. Other trials are skipped without being parsed.
    pub fn next_of(
        &mut self,
        wanted: impl Fn(&str) -> bool,
    ) -> io::Result<Option<(JournalOffset, TrialRecord)>> {
        while let Some(offset) = self.lines.advance()? {
            if wanted(&self.lines.case()?) {
                return Ok(Some((offset, self.lines.parse()?)));
            }
        }
        Ok(None)
    }
}

impl Iterator for Journal {
    type Item = io::Result<(JournalOffset, TrialRecord)>;

    fn next(&mut self) -> Option<Self::Item> {
        let offset = self.lines.advance().transpose()?;
        Some(offset.and_then(|offset| Ok((offset, self.lines.parse()?))))
    }
}

/// The byte at which a trial's line starts in a journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JournalOffset(u64);

/// A cursor over a journal's lines, which is much faster than parsing them. Another process may be
/// appending to the file.
#[derive(Debug)]
pub(crate) struct LineCursor {
    path: PathBuf,
    file: BufReader<File>,
    /// Where the current line starts. The file's position is at its end.
    start: u64,
    line: Vec<u8>,
}

impl LineCursor {
    /// Opens the journal at `path`, on its first line.
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = BufReader::with_capacity(1 << 14, File::open(path)?);
        let mut cursor = Self { path: path.into(), file, start: 0, line: Vec::new() };
        cursor.go_to(JournalOffset(0))?;
        Ok(cursor)
    }

    /// Moves to the next line. A last line that has no line break yet is left for a later call.
    pub fn advance(&mut self) -> io::Result<Option<JournalOffset>> {
        self.start += self.line.len() as u64;
        self.line.clear();
        self.file.read_until(b'\n', &mut self.line)?;
        if self.line.ends_with(b"\n") {
            return Ok(Some(JournalOffset(self.start)));
        }
        self.seek(self.start).map(|()| None)
    }

    /// Moves to the line at `offset`.
    pub fn go_to(&mut self, JournalOffset(offset): JournalOffset) -> io::Result<()> {
        self.seek(offset)?;
        self.advance()?.map(drop).ok_or_else(|| self.damaged("it ends early"))
    }

    fn seek(&mut self, offset: u64) -> io::Result<()> {
        // A relative seek keeps the buffer, if the target is in it.
        self.file.seek_relative(offset as i64 - (self.start + self.line.len() as u64) as i64)?;
        self.start = offset;
        self.line.clear();
        Ok(())
    }

    /// The current line, with its line break.
    pub fn text(&self) -> io::Result<&str> {
        std::str::from_utf8(&self.line).map_err(|why| self.damaged_line(why))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> io::Result<T> {
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        serde_json::from_slice(line).map_err(|why| self.damaged_line(why))
    }

    /// The id of the current trial's case. It is written first, so the rest is seldom parsed.
    pub fn case(&self) -> io::Result<String> {
        #[derive(Deserialize)]
        struct CaseField {
            case: String,
        }
        match self.line.strip_prefix(br#"{"case":"#) {
            Some(rest) => String::deserialize(&mut serde_json::Deserializer::from_slice(rest))
                .map_err(|why| self.damaged_line(why)),
            None => self.parse().map(|CaseField { case }| case),
        }
    }

    fn damaged_line(&self, why: impl Display) -> io::Error {
        self.damaged(format_args!("the line at byte {}: {why}", self.start))
    }

    fn damaged(&self, why: impl Display) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, format!("{}: {why}", self.path.display()))
    }
}
