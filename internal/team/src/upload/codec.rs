//! Versioned, gzipped JSON: how an upload travels, and how a run's page is stored.

use std::io::{self, Read, Write};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use forge_harness_core::Format;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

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
    pub(super) fn malformed(why: impl ToString) -> Self {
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
