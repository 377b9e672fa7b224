//! Recordings: for each case, a few trials of one agent with all that it sent to models, what they
//! answered, and how that scored.
//!
//! A recording is a header and then a line of JSON for each case. It only ever saves calls, so a
//! line that can't be read is passed over.

mod folder;
#[cfg(test)]
mod tests;

use std::{
    collections::HashMap,
    io::{self, Write},
    path::Path,
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

pub use folder::RecordingFolder;
use forge_harness_core::{
    Digest, Format,
    exchange::{ExchangePacker, Exchanges},
    lock,
};
use forge_harness_gate::{Shard, Tally};
use serde::{Deserialize, Serialize};

use crate::{
    journal::{JournalOffset, LineCursor, TrialRecord},
    report::TrialExcerpt,
};

/// The first line of a recording. A committed one names no commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RecordingHeader {
    /// The version of this file.
    pub format: Format<1>,
    /// The commit that was checked out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// A digest of that commit's files, if the checkout had just those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub files: Option<Digest>,
    /// The shard whose cases it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// One request. Each trial's first is stored as an edit of it, so a prompt is in the file once.
    pub template: String,
}

/// One line of a recording.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedCase {
    /// The case's id.
    pub case: Arc<str>,
    /// When it was recorded, in seconds since 1970.
    pub made: u64,
    /// The [bars](bar) that the agent had reached: the one it was judged by, and the one it left.
    pub bars: [Digest; 2],
    /// The agent's first trials. If they all failed, its first pass takes the place of the last.
    pub trials: Vec<RecordedTrial>,
}

impl RecordedCase {
    /// A case that is recorded now.
    pub fn new(case: Arc<str>, bars: [Digest; 2], trials: Vec<RecordedTrial>) -> Self {
        Self { case, made: since_1970().as_secs(), bars, trials }
    }

    /// How long ago it was recorded.
    pub fn age(&self) -> Duration {
        since_1970().abs_diff(Duration::from_secs(self.made))
    }
}

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// A digest of a case's scores in a snapshot, or of its having none.
pub fn bar(stored: Option<&Tally>) -> Digest {
    let digest = |it: &Tally| Digest::of(format!("{}/{} {:.4}", it.passed, it.trials, it.mean));
    stored.map(digest).unwrap_or_default()
}

/// What a replay needs of a trial.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecordedTrial {
    /// A digest of its scores.
    pub scores: Digest,
    /// What a report shows of it.
    pub excerpt: TrialExcerpt,
    /// Its requests and their replies.
    pub exchanges: Exchanges,
}

impl RecordedTrial {
    /// `None` for a trial that can't be replayed.
    pub fn of(mut trial: TrialRecord) -> Option<Self> {
        trial.can_be_replayed().then(|| {
            let (scores, exchanges) = (trial.scores_digest(), std::mem::take(&mut trial.exchanges));
            let excerpt = TrialExcerpt { question: None, folder: None, ..trial.into() };
            Self { scores, excerpt, exchanges }
        })
    }
}

/// An open recording. Its cases are read when they are wanted.
#[derive(Debug)]
pub struct Recording {
    /// Its first line.
    pub header: RecordingHeader,
    lines: Mutex<LineCursor>,
    offsets: HashMap<String, JournalOffset>,
}

impl Recording {
    /// Opens the recording at `path`. One in a newer format is refused.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut lines = LineCursor::open(path)?;
        let (header, mut offsets) = (lines.parse()?, HashMap::new());
        while let Some(offset) = lines.advance()? {
            offsets.extend(lines.case().map(|case| (case, offset)));
        }
        Ok(Self { header, lines: lines.into(), offsets })
    }

    /// The ids of its cases, in no order.
    pub fn cases(&self) -> impl Iterator<Item = &str> {
        self.offsets.keys().map(String::as_str)
    }

    /// The case with this id, if it is there and whole.
    pub fn case(&self, id: &str) -> Option<RecordedCase> {
        let mut case: RecordedCase = {
            let mut lines = lock(&self.lines);
            lines.go_to(*self.offsets.get(id)?).and_then(|()| lines.parse()).ok()?
        };
        for RecordedTrial { exchanges, .. } in &mut case.trials {
            *exchanges = exchanges.after(&self.header.template).collect();
        }
        Some(case)
    }

    /// Writes a recording. Where the header has no template, the first request becomes that.
    pub fn write(
        out: &mut impl Write,
        mut header: RecordingHeader,
        cases: impl Iterator<Item = RecordedCase>,
    ) -> io::Result<()> {
        let mut cases = cases.peekable();
        if header.template.is_empty() {
            let first = cases.peek().and_then(|case| case.trials.first()?.exchanges.iter().next());
            header.template = first.map(|exchange| exchange.request).unwrap_or_default();
        }
        writeln!(out, "{}", serde_json::to_string(&header)?)?;
        for mut case in cases {
            for RecordedTrial { exchanges, .. } in &mut case.trials {
                *exchanges = ExchangePacker::after(&header.template).pack(exchanges.iter());
            }
            writeln!(out, "{}", serde_json::to_string(&case)?)?;
        }
        Ok(())
    }
}
