//! The one form in which a run or a loop enters a history, over the wire or from this machine.

use std::io::{self, Read, Write};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use forge_harness_core::{Digest, Spend};
use forge_harness_store::{
    journal::TrialRecord,
    report::{
        Report,
        html::{self, Transcripts},
    },
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::improve::History;

/// It goes up with the format of a report, a journal or a loop's history too.
const FORMAT: u32 = 1;
/// The most that a parcel may weigh on the wire.
pub const MOST_BYTES: usize = 32 << 20;
/// The most that it may unpack to.
pub const MOST_UNPACKED_BYTES: usize = 128 << 20;
/// Names are indexed, and an index has room for only so much.
const NAME_BYTES: usize = 255;
/// The end of the year 9999, in milliseconds since 1970.
const LAST_TIME: i64 = 253_402_300_799_999;

/// A run or a loop, with all that a history keeps of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parcel {
    /// The repository's name, such as `github.com/acme/bot`.
    pub repo: String,
    /// The run or the loop.
    pub content: Content,
}

/// What a parcel holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    /// A run.
    Run(Box<RunParcel>),
    /// An improve loop, as far as it has got.
    Loop(Box<LoopParcel>),
}

/// A run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunParcel {
    /// When it started, in milliseconds since 1970.
    pub started: i64,
    /// What it can speak for.
    pub kind: RunKind,
    /// The same in runs that are known to have tested the same code.
    pub code: Digest,
    /// When its commit was made, in milliseconds since 1970.
    pub committed: Option<i64>,
    /// The first line of that commit's message.
    pub subject: Option<String>,
    /// Its report and trials.
    pub page: Page,
}

/// What a run can speak for. Whatever its kind, what it spent counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    /// Every case, in one process or merged from shards. Only these give a commit its score.
    Whole,
    /// The cases that a filter chose. Its trials count for those.
    Partial,
    /// One shard, whose trials count once they are merged.
    Shard,
    /// An earlier run's replies, scored again or served by the cache. They are no new evidence.
    Replayed,
    /// It was killed before its verdict.
    Unfinished,
}

/// All that a run's `report.html` shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Page {
    /// The report.
    pub report: Report,
    /// The journal's lines that the page has room for, each after its case's position in the report.
    pub trials: Vec<(usize, String)>,
}

/// An improve loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoopParcel {
    /// What it has tried and decided.
    pub history: History,
    /// What it has spent in all.
    pub spend: Spend,
}

/// What adding a parcel did. It is also the server's answer to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", content = "key", rename_all = "snake_case")]
pub enum Added {
    /// It was new, and has this key now.
    New(i64),
    /// It took the place of its earlier state.
    Updated(i64),
    /// The history had it already, or a later state of it.
    Known(i64),
}

/// Why a parcel is not taken. Sending it again would not help.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// It is past a limit.
    #[error(
        "it is larger than {} MiB, or than {} MiB unpacked",
        MOST_BYTES >> 20,
        MOST_UNPACKED_BYTES >> 20
    )]
    TooLarge,
    /// A newer release made it.
    #[error("its format {0} needs a newer forge-harness")]
    Newer(u32),
    /// It is no parcel.
    #[error("{0}")]
    Malformed(String),
}

impl Added {
    /// The key of the run or the loop.
    pub fn key(self) -> i64 {
        let (Self::New(key) | Self::Updated(key) | Self::Known(key)) = self;
        key
    }
}

impl Parcel {
    /// The body of a request: gzipped JSON.
    pub fn pack(&self) -> Result<Vec<u8>, Refusal> {
        self.check()?;
        let json = versioned(self).map_err(malformed)?;
        let packed = gzip(&json).map_err(malformed)?;
        let fits = json.len() <= MOST_UNPACKED_BYTES && packed.len() <= MOST_BYTES;
        if fits { Ok(packed) } else { Err(Refusal::TooLarge) }
    }

    /// Reads the body of a request, and unpacks no more of it than the limit.
    pub fn unpack(packed: &[u8]) -> Result<Self, Refusal> {
        if packed.len() > MOST_BYTES {
            return Err(Refusal::TooLarge);
        }
        let parcel: Self = unpack(packed, MOST_UNPACKED_BYTES)?;
        parcel.check().map(|()| parcel)
    }

    /// Refuses what no run or loop would have left.
    pub(super) fn check(&self) -> Result<(), Refusal> {
        let names = match &self.content {
            Content::Loop(parcel) => {
                let History { package, suite, id, .. } = &parcel.history;
                vec![&self.repo, package, suite, id]
            }
            Content::Run(parcel) => {
                let Page { report, trials } = &parcel.page;
                let Some(id) = &report.run else {
                    return Err(malformed("it is a comparison, or a run that could not start"));
                };
                let mut times = parcel.committed.into_iter().chain([parcel.started]);
                if !times.all(|time| (0..=LAST_TIME).contains(&time)) {
                    return Err(malformed("it has a time before 1970 or after 9999"));
                }
                let fits = |(case, line): &(usize, String)| {
                    *case < report.cases.len()
                        && line.find('\n').map(|end| end + 1) == Some(line.len())
                };
                if !trials.iter().all(fits) {
                    return Err(malformed("it has a trial that is not one line, or of no case"));
                }
                let names = [&self.repo, &report.package, &report.suite, id];
                names.into_iter().chain(report.merged.keys()).collect()
            }
        };
        match names.iter().any(|name| name.len() > NAME_BYTES) {
            true => Err(malformed(format!("it has a name or an id of over {NAME_BYTES} bytes"))),
            false => Ok(()),
        }
    }
}

impl Page {
    /// Writes the very page that the run wrote.
    pub fn write_html(&self, out: &mut dyn Write) -> io::Result<()> {
        html::write(&self.report, Transcripts::Chosen(&self.trials), out)
    }

    /// Its trials, those of the cases that did not pass first. Very long texts are clipped.
    pub fn records(&self) -> impl Iterator<Item = TrialRecord> {
        // Clipping can spoil an attachment's encoding, which loses that trial alone.
        self.trials.iter().filter_map(|(_, line)| serde_json::from_str(line).ok())
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

pub(super) fn versioned(content: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&Versioned { format: FORMAT, content })
}

pub(super) fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(bytes)?;
    encoder.finish()
}

/// Undoes [`versioned`] and [`gzip`].
pub(super) fn unpack<T: DeserializeOwned>(packed: &[u8], most: usize) -> Result<T, Refusal> {
    #[derive(Deserialize)]
    struct Head {
        format: u32,
    }
    let mut json = Vec::new();
    let mut unpacked = MultiGzDecoder::new(packed).take((most as u64).saturating_add(1));
    unpacked
        .read_to_end(&mut json)
        .map_err(|error| malformed(format!("it is no gzip: {error}")))?;
    if json.len() > most {
        return Err(Refusal::TooLarge);
    }
    match serde_json::from_slice(&json).map_err(malformed)? {
        Head { format } if format > FORMAT => Err(Refusal::Newer(format)),
        _ => serde_json::from_slice(&json).map_err(malformed),
    }
}

fn malformed(why: impl ToString) -> Refusal {
    Refusal::Malformed(why.to_string())
}
