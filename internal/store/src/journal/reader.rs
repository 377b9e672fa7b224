//! The journal: a header, then a line of JSON for each finished trial. Memory holds scores, and
//! this holds the rest.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::SystemTime,
};

use forge_harness_core::{Digest, version};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::TrialRecord;

const FORMAT: u32 = 1;

/// The first line of a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    format: u32,
    /// The run's id.
    pub run: String,
    /// The suite's name.
    pub suite: String,
    /// The live baseline's name.
    pub baseline: Option<String>,
    /// The candidate's name.
    pub candidate: String,
    /// When it started.
    pub started: SystemTime,
    /// What it was a run of.
    pub inputs: Inputs,
    /// The id of the run whose replies it scored again, if it asked no agent itself.
    pub rescored: Option<String>,
    /// Whether it was for trying things out: partial, a rescoring, or without reruns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub debug: bool,
}

/// Tells whether two runs are of the same thing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Inputs {
    /// Covers the test binary's size and time.
    pub binary: Digest,
    /// Covers the spec.
    pub spec: Option<Digest>,
    /// Covers the selected cases and their rows.
    pub cases: Digest,
    /// Covers the settings that decide which trials are run.
    pub plan: Digest,
    /// Covers the ids of the selected cases, unless they are the whole suite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selection: Option<Digest>,
}

impl Header {
    pub fn new(run: &str, suite: &str, baseline: Option<&str>, candidate: &str) -> Self {
        Self {
            format: FORMAT,
            run: run.into(),
            suite: suite.into(),
            baseline: baseline.map(Into::into),
            candidate: candidate.into(),
            started: SystemTime::now(),
            inputs: Inputs::default(),
            rescored: None,
            debug: false,
        }
    }
}

/// Where a trial's line starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offset(pub(super) u64);

/// Reads a journal, a trial at a time. A last line that was cut off is left out. After its end it
/// yields whatever has been appended since.
#[derive(Debug)]
pub struct Journal {
    /// Its first line.
    pub header: Header,
    lines: Lines,
}

#[derive(Debug)]
struct Lines {
    path: PathBuf,
    file: BufReader<File>,
    next: u64,
}

impl Journal {
    /// Opens the journal at `path`.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut lines =
            Lines { path: path.into(), file: BufReader::new(File::open(path)?), next: 0 };
        let header: Box<RawValue> = lines.at(Offset(0))?;
        version::check(header.get(), FORMAT).map_err(|error| lines.damaged(error))?;
        Ok(Self { header: lines.at(Offset(0))?, lines })
    }

    /// The trial at `offset`.
    pub fn trial(&mut self, offset: Offset) -> io::Result<TrialRecord> {
        self.lines.at(offset)
    }

    /// The next trial of a case whose id is `wanted`. Other lines are read no further than their id.
    pub fn next_of(
        &mut self,
        wanted: impl Fn(&str) -> bool,
    ) -> io::Result<Option<(Offset, TrialRecord)>> {
        // A line without an id is read in full, for the sake of the error.
        let wanted = |line: &[u8]| Self::case_of(line).map_or(true, |id| wanted(&id));
        self.lines.read(wanted)
    }

    /// The id of the case in a trial's line.
    pub fn case_of(line: &[u8]) -> serde_json::Result<String> {
        #[derive(Deserialize)]
        struct Trial {
            case: String,
        }
        if let Some(rest) = line.strip_prefix(br#"{"case":"#) {
            return String::deserialize(&mut serde_json::Deserializer::from_slice(rest));
        }
        Ok(serde_json::from_slice::<Trial>(line)?.case)
    }
}

impl Iterator for Journal {
    type Item = io::Result<(Offset, TrialRecord)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.lines.read(|_| true).transpose()
    }
}

impl Lines {
    fn at<T: DeserializeOwned>(&mut self, Offset(offset): Offset) -> io::Result<T> {
        self.next = self.file.seek(SeekFrom::Start(offset))?;
        Ok(self.read(|_| true)?.ok_or_else(|| self.damaged("it ends early"))?.1)
    }

    fn read<T: DeserializeOwned>(
        &mut self,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> io::Result<Option<(Offset, T)>> {
        let mut line = Vec::new();
        loop {
            let start = self.next;
            self.next += self.file.read_until(b'\n', &mut line)? as u64;
            if !line.ends_with(b"\n") {
                self.next = self.file.seek(SeekFrom::Start(start))?;
                return Ok(None);
            }
            if wanted(&line) {
                let read = serde_json::from_slice(&line).map(|entry| Some((Offset(start), entry)));
                return read.map_err(|error| {
                    self.damaged(format_args!("the line at byte {start}: {error}"))
                });
            }
            line.clear();
        }
    }

    fn damaged(&self, why: impl std::fmt::Display) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, format!("{}: {why}", self.path.display()))
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, io::Write};

    use forge_harness_core::{Message, Transcript};

    use super::*;
    use crate::journal::{Check, Outcome, Writer};
    use forge_harness_gate::{Purpose, Side};

    fn trial(answer: &str) -> TrialRecord {
        let mut transcript = Transcript::default();
        transcript.messages.push(Message::assistant(answer));
        TrialRecord {
            case: "a".into(),
            side: Side::Candidate,
            number: 0,
            purpose: Purpose::Screen,
            outcome: Outcome::Pass,
            score: Some(1.0),
            stop: None,
            retries: 0,
            own_error: None,
            asked: Default::default(),
            checks: vec![(1, Check::passed("fine".into(), "fine".into(), Digest::default()))],
            transcript,
            variant: None,
            turns: None,
            conversations: Vec::new(),
            other_calls: Vec::new(),
            cached: false,
            spend: None,
            wrote: false,
            folder: None,
        }
    }

    #[test]
    fn trials_come_back_whole_and_a_torn_line_is_dropped() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal.jsonl");
        let writer = Writer::create(&path, &Header::new("r", "s", None, "c")).unwrap();
        let trials = [trial("one\n\u{2028}\u{85}"), trial("two")];
        let offsets = trials.each_ref().map(|trial| writer.append(trial).unwrap());
        File::options().append(true).open(&path).unwrap().write_all(b"{\"case\":").unwrap();

        let read: Vec<_> = Journal::open(&path).unwrap().map(Result::unwrap).collect();
        assert_eq!(read, offsets.into_iter().zip(trials.clone()).collect::<Vec<_>>());
        assert_eq!(Journal::open(&path).unwrap().trial(offsets[1]).unwrap(), trials[1]);
    }

    #[test]
    fn a_reader_goes_on_when_a_torn_line_is_finished() {
        let file = tempfile::NamedTempFile::new().unwrap();
        Writer::create(file.path(), &Header::new("r", "s", None, "c")).unwrap();
        let mut journal = Journal::open(file.path()).unwrap();
        let mut end = File::options().append(true).open(file.path()).unwrap();
        end.write_all(&serde_json::to_vec(&trial("late")).unwrap()).unwrap();
        assert!(journal.next().is_none());
        end.write_all(b"\n").unwrap();
        assert_eq!(journal.next().unwrap().unwrap().1, trial("late"));
    }

    #[test]
    fn only_trivial_trials_wait_to_be_written() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let writer = Writer::create(file.path(), &Header::new("r", "s", None, "c")).unwrap();
        let written = || Journal::open(file.path()).unwrap().count();
        for _ in 0..1010 {
            writer.append(&trial("free")).unwrap();
        }
        assert_eq!(written(), 999);
        let mut paid = trial("paid");
        paid.transcript.calls.push(Default::default());
        let offset = writer.append(&paid).unwrap();
        assert_eq!(written(), 1011);
        assert_eq!(Journal::open(file.path()).unwrap().trial(offset).unwrap(), paid);
    }

    #[test]
    fn a_newer_format_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "{\"format\":2}\n").unwrap();
        let error = Journal::open(file.path()).unwrap_err().to_string();
        assert!(error.ends_with("format 2 needs a newer forge-harness"), "{error}");
    }
}
