use std::{
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Checksum, read_json};

const FORMAT: u32 = 1;

/// Kept beside each download, so that it can be checked again without the hub.
#[derive(Serialize, Deserialize)]
pub(super) struct Receipt {
    format: u32,
    pub repo: String,
    pub checksum: String,
}

impl Receipt {
    pub fn new(repo: &str, checksum: &Checksum) -> Self {
        Self { format: FORMAT, repo: repo.into(), checksum: checksum.to_string() }
    }

    /// Without a receipt that this version can read, a file is downloaded again.
    pub fn beside(file: &Path) -> Option<Self> {
        read_json(&path(file)).ok().filter(|receipt: &Self| receipt.format == FORMAT)
    }

    pub fn write_beside(&self, file: &Path) -> io::Result<()> {
        forge_harness_core::whole_file::write(path(file), serde_json::to_vec(self)?)
    }
}

fn path(file: &Path) -> PathBuf {
    file.with_added_extension("receipt")
}
