//! OLD names and paths. Delete this file once it has no caller.
#![allow(missing_docs)]

use std::{io, path::Path};

pub use super::{
    BarChange as Departure, CaseMark as Mark, CheckoutQuery as PendingCheckout,
    EvidenceCollector as Exhibits, MAX_CASES_WITH_EVIDENCE as EVIDENCE, PairwiseCase as Comparison,
    PairwiseReport as Pairwise, variables_digest as variables,
};
pub use crate::{
    escape as inert,
    view::{github, html, markdown, table as tables, terminal},
};

pub const PAGE: &str = "report.html";

pub fn git(folder: &Path, words: &str) -> Option<String> {
    let bytes =
        forge_harness_core::git::bytes(&mut forge_harness_core::Git::at(folder).command(words));
    Some(String::from_utf8_lossy(&bytes.ok()?).into())
}

impl super::Report {
    pub fn save(&self, folder: &Path, transcripts: html::Transcripts<'_>) -> io::Result<()> {
        crate::run::RunFolder::at(folder).save_report(self, transcripts)
    }
}
