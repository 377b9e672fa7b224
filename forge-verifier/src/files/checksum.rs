//! Tells whether a file is intact.

use std::{
    fmt,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use forge_harness_core::Format;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use serde::{Deserialize, Serialize};

use super::read_json;
use crate::{Error, Result};

/// A file's checksum in lower-case hex, of either kind that the hub announces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Checksum {
    /// What the hub gives for large files.
    Sha256(String),
    /// Git's object id, which it gives for small files.
    GitBlob(String),
}

impl Checksum {
    /// Reads a checksum, bare or as an ETag.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let hex = text.trim_start_matches("W/").trim_matches('"').to_ascii_lowercase();
        match hex.len() {
            _ if !hex.bytes().all(|digit| digit.is_ascii_hexdigit()) => None,
            64 => Some(Self::Sha256(hex)),
            40 => Some(Self::GitBlob(hex)),
            _ => None,
        }
    }

    pub(crate) fn sha256_of_file(path: &Path) -> Result<Self> {
        hash(Context::new(&SHA256), path).map(Self::Sha256).map_err(|e| Error::file(path, e))
    }

    /// Computes a file's checksum with the same algorithm as this one.
    pub(crate) fn of_file(&self, path: &Path) -> Result<Self> {
        let git_blob = || {
            let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
            context.update(format!("blob {}\0", path.metadata()?.len()).as_bytes());
            hash(context, path)
        };
        match self {
            Self::Sha256(_) => Self::sha256_of_file(path),
            Self::GitBlob(_) => git_blob().map(Self::GitBlob).map_err(|e| Error::file(path, e)),
        }
    }

    pub(crate) fn matches(&self, path: &Path) -> bool {
        self.of_file(path).is_ok_and(|actual| actual == *self)
    }
}

fn hash(mut context: Context, path: &Path) -> io::Result<String> {
    let (mut file, mut buffer) = (File::open(path)?, vec![0; 1 << 18]);
    while let read @ 1.. = file.read(&mut buffer)? {
        context.update(&buffer[..read]);
    }
    Ok(context.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Sha256(hex) | Self::GitBlob(hex)) = self;
        f.write_str(hex)
    }
}

/// The origin and checksum of a download, kept beside it so that it can be checked offline.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    pub format: Format<1>,
    pub repo: String,
    pub checksum: String,
}

impl Receipt {
    /// `None` if the receipt is absent or unreadable, in which case the file is downloaded again.
    pub fn beside(file: &Path) -> Option<Self> {
        read_json(&Self::path(file)).ok()
    }

    pub fn path(file: &Path) -> PathBuf {
        file.with_added_extension("receipt")
    }
}
