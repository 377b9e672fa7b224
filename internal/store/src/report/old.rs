//! OLD names and paths. Delete this file once it has no caller.
#![allow(missing_docs)]

use std::{io, path::Path};

pub use super::CaseMark as Mark;
pub use crate::{
    escape as inert,
    view::{github, html, markdown, terminal},
};

impl super::Report {
    pub fn save(&self, folder: &Path, transcripts: html::Transcripts<'_>) -> io::Result<()> {
        crate::run::RunFolder::at(folder).save_report(self, transcripts)
    }
}
