use std::{
    io,
    path::{Path, PathBuf},
};

use forge_harness_core::{Format, whole_file};
use serde::{Deserialize, Serialize};

use super::{Checksum, read_json};

/// The origin and checksum of a download, kept beside it so that it can be checked offline.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    format: Format<1>,
    pub repo: String,
    pub checksum: String,
}

impl Receipt {
    pub fn new(repo: &str, checksum: &Checksum) -> Self {
        Self { format: Format, repo: repo.into(), checksum: checksum.to_string() }
    }

    /// `None` if the receipt is absent or unreadable, in which case the file is downloaded again.
    pub fn beside(file: &Path) -> Option<Self> {
        read_json(&path(file)).ok()
    }

    pub fn write_beside(&self, file: &Path) -> io::Result<()> {
        whole_file::write_json(path(file), self)
    }
}

fn path(file: &Path) -> PathBuf {
    file.with_added_extension("receipt")
}
