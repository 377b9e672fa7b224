//! What an upload holds, and its encoding as versioned, gzipped JSON. A run's page is stored in the
//! same encoding. Times are milliseconds since 1970.

use std::io::{self, Read, Write};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use forge_harness_core::{Digest, Format, Spend};
use forge_harness_store::{
    journal::TrialRecord,
    loops::History,
    report::Report,
    view::html::{self, Transcripts},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Names go into database indexes, whose entries are limited in size.
const MAX_NAME_BYTES: usize = 255;
/// The end of the year 9999.
const MAX_TIME: i64 = 253_402_300_799_999;

/// A run or an improve loop, with all that a history keeps of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upload {
    /// The repository's name, such as `github.com/acme/bot`.
    pub repo: String,
    /// The run or the loop.
    pub content: UploadBody,
}

/// The two kinds of upload.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UploadBody {
    /// A run.
    Run(Box<RunUpload>),
    /// An improve loop, finished or not.
    Loop(Box<LoopUpload>),
}

/// A run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunUpload {
    /// When the run started.
    pub started: i64,
    /// What its results count for.
    pub kind: RunKind,
    /// Equal between runs that are known to have tested the same code.
    pub code: Digest,
    /// When the tested commit was made.
    pub committed: Option<i64>,
    /// The first line of that commit's message.
    pub subject: Option<String>,
    /// The run's report and trials.
    pub page: RunPage,
}

/// Decides what a run's results count for. The spend of every kind counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    /// It ran every case, in one process or in merged shards. Only this kind scores a commit.
    Whole,
    /// It ran the cases that a filter chose. Its trials count for those cases.
    Partial,
    /// It ran one shard. Its trials count once the shards are merged.
    Shard,
    /// It rescored an earlier run, or got every reply from the cache, so it is no new evidence.
    Replayed,
    /// It was killed before its verdict.
    Unfinished,
}

/// The data behind a run's `report.html`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunPage {
    /// The report.
    pub report: Report,
    /// The journal lines that the page shows, each with the index of its case in the report.
    pub trials: Vec<(usize, String)>,
}

/// An improve loop.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoopUpload {
    /// What the loop has tried and decided.
    pub history: History,
    /// Its total spend.
    pub spend: Spend,
}

/// The result of adding an upload, with the database key of its run or loop. The server answers a
/// push with this.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", content = "key", rename_all = "snake_case")]
pub enum Added {
    /// The history did not have it.
    New(i64),
    /// It replaced an earlier state of itself.
    Updated(i64),
    /// The history already had it, or a later state of it.
    Known(i64),
}

impl Added {
    /// The key of the run or the loop.
    pub fn key(self) -> i64 {
        let (Self::New(key) | Self::Updated(key) | Self::Known(key)) = self;
        key
    }
}

impl Upload {
    /// Encodes it as the body of a request.
    pub fn pack(&self) -> Result<Vec<u8>, UploadError> {
        self.validate()?;
        let packed = pack(self, MAX_UNPACKED_BYTES)?;
        if packed.len() <= MAX_BYTES { Ok(packed) } else { Err(UploadError::TooLarge) }
    }

    /// Decodes the body of a request.
    pub fn unpack(packed: &[u8]) -> Result<Self, UploadError> {
        if packed.len() > MAX_BYTES {
            return Err(UploadError::TooLarge);
        }
        let upload: Self = unpack(packed, MAX_UNPACKED_BYTES)?;
        upload.validate().map(|()| upload)
    }

    /// Refuses values that no real run or loop produces.
    pub(crate) fn validate(&self) -> Result<(), UploadError> {
        let malformed = |why: &str| Err(UploadError::malformed(why));
        let names = match &self.content {
            UploadBody::Loop(upload) => {
                let History { package, suite, id, .. } = &upload.history;
                vec![&self.repo, package, suite, id]
            }
            UploadBody::Run(run) => {
                let RunPage { report, trials } = &run.page;
                let Some(id) = &report.run else {
                    return malformed("it is a comparison, or a run that could not start");
                };
                let mut times = run.committed.into_iter().chain([run.started]);
                if !times.all(|time| (0..=MAX_TIME).contains(&time)) {
                    return malformed("it has a time before 1970 or after 9999");
                }
                let is_valid = |(case, line): &(usize, String)| {
                    *case < report.cases.len()
                        && line.find('\n').map(|end| end + 1) == Some(line.len())
                };
                if !trials.iter().all(is_valid) {
                    return malformed("it has a trial that is not one line, or of no case");
                }
                let names = [&self.repo, &report.package, &report.suite, id];
                names.into_iter().chain(report.merged.keys()).collect()
            }
        };
        if names.iter().any(|name| name.len() > MAX_NAME_BYTES) {
            return malformed(&format!("it has a name or an id of over {MAX_NAME_BYTES} bytes"));
        }
        Ok(())
    }
}

impl RunPage {
    /// The same `report.html` that the run wrote.
    pub fn html(&self) -> io::Result<Vec<u8>> {
        let mut page = Vec::new();
        html::write(&self.report, Transcripts::Chosen(&self.trials), &mut page).map(|()| page)
    }

    /// The page's trials, those of cases that did not pass first. Very long texts are clipped.
    pub fn records(&self) -> impl Iterator<Item = TrialRecord> {
        // Clipping can break an attachment's encoding. Only that trial is then skipped.
        self.trials.iter().filter_map(|(_, line)| serde_json::from_str(line).ok())
    }
}

/// Raise this whenever the format of a report, a journal or a loop's history is raised.
type UploadFormat = Format<1>;

/// The size limit of a gzipped upload.
pub const MAX_BYTES: usize = 32 << 20;
/// The size limit of an upload's JSON.
pub const MAX_UNPACKED_BYTES: usize = 128 << 20;

/// Why an upload is refused. Sending it again would not help.
#[derive(Debug, thiserror::Error)]
pub enum UploadError {
    /// It exceeds a size limit.
    #[error(
        "it is larger than {} MiB, or than {} MiB unpacked",
        MAX_BYTES >> 20,
        MAX_UNPACKED_BYTES >> 20
    )]
    TooLarge,
    /// A newer release made it.
    #[error("its format {0} needs a newer forge-harness")]
    Newer(u32),
    /// It can't be decoded, or holds values that no run or loop produces.
    #[error("{0}")]
    Malformed(String),
}

impl UploadError {
    fn malformed(why: impl ToString) -> Self {
        Self::Malformed(why.to_string())
    }
}

/// Encodes `value`, unless its JSON is longer than `max_bytes`.
pub fn pack(value: &impl Serialize, max_bytes: usize) -> Result<Vec<u8>, UploadError> {
    #[derive(Serialize)]
    struct Packed<T> {
        format: UploadFormat,
        #[serde(flatten)]
        value: T,
    }
    let json = serde_json::to_vec(&Packed { format: Format, value });
    let json = json.map_err(UploadError::malformed)?;
    if json.len() > max_bytes {
        return Err(UploadError::TooLarge);
    }
    gzip(&json).map_err(UploadError::malformed)
}

/// Undoes [`pack`]. It stops decompressing at `max_bytes`, so a gzip bomb is harmless.
pub fn unpack<T: DeserializeOwned>(packed: &[u8], max_bytes: usize) -> Result<T, UploadError> {
    #[derive(Deserialize)]
    struct FormatField {
        format: u32,
    }
    let mut json = Vec::new();
    (MultiGzDecoder::new(packed).take((max_bytes as u64).saturating_add(1)))
        .read_to_end(&mut json)
        .map_err(|error| UploadError::malformed(format!("it is no gzip: {error}")))?;
    if json.len() > max_bytes {
        return Err(UploadError::TooLarge);
    }
    let FormatField { format } = serde_json::from_slice(&json).map_err(UploadError::malformed)?;
    UploadFormat::admit(format).map_err(|_| UploadError::Newer(format))?;
    serde_json::from_slice(&json).map_err(UploadError::malformed)
}

fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(bytes)?;
    encoder.finish()
}
