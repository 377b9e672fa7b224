use std::{
    fmt,
    path::{Path, PathBuf},
};

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model gave no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains its fields")]
pub enum Error {
    /// A file could not be fetched from the hub.
    #[error("can't download {file}: {why}")]
    Download { file: String, why: String },
    /// A download is not what its checksum says.
    #[error(
        "the download of {file} is damaged: its checksum is {actual}, not {expected}. \
         Nothing was kept; try again, and check any mirror in HF_ENDPOINT"
    )]
    Damaged { file: String, expected: String, actual: String },
    /// ONNX Runtime could be neither found nor fetched.
    #[error(
        "ONNX Runtime is missing: {0}. Set ORT_DYLIB_PATH to the library of ONNX Runtime 1.22 or \
         later, or leave it unset and run `forge-harness models pull` online, with pip installed"
    )]
    Runtime(String),
    /// A file of the model can't be read, or is not as its format says.
    #[error("{}: {why}", path.display())]
    File { path: PathBuf, why: String },
    /// An argument or a variable can't be used.
    #[error("{0}")]
    Setting(String),
    /// The input is too long for the model to read all of the judged text.
    #[error("not scored, because the judged text would be cut: {size} {unit}, limit {limit}")]
    TooLong { size: usize, limit: usize, unit: &'static str },
    /// The model failed while it ran.
    #[error("the model failed: {0}")]
    Inference(String),
}

impl Error {
    pub(crate) fn file(path: &Path, why: impl fmt::Display) -> Self {
        Self::File { path: path.into(), why: why.to_string() }
    }

    pub(crate) fn inference(why: impl fmt::Display) -> Self {
        Self::Inference(why.to_string())
    }

    /// Fails with [`Self::TooLong`] if `size` is over `limit`.
    pub(crate) fn check_size(size: usize, limit: usize, unit: &'static str) -> Result<()> {
        if size > limit { Err(Self::TooLong { size, limit, unit }) } else { Ok(()) }
    }
}
