//! The files that a run leaves in its folder.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    panic,
    path::Path,
    thread,
};

use forge_harness_core::whole_file;

use super::{
    Report,
    html::{self, Transcripts},
    markdown,
};
use crate::runs::REPORT;

/// The name of the page in a run's folder.
pub const PAGE: &str = "report.html";

impl Report {
    /// Writes every format into `folder`, with the transcripts that `transcripts` names.
    pub fn save(&self, folder: &Path, transcripts: Transcripts<'_>) -> io::Result<()> {
        let unfinished = folder.join(REPORT).with_extension("unfinished");
        thread::scope(|scope| {
            // This is most of the work, so it goes on beside the rest, and the page copies it.
            let json = scope.spawn(|| self.write(&unfinished));
            whole_file::write(folder.join("report.md"), markdown::render(self))?;
            #[cfg(feature = "junit")]
            whole_file::write_with(folder.join("junit.xml"), |file| {
                super::junit::write(self, file)
            })?;
            whole_file::write_with(folder.join(PAGE), |page| {
                html::write_with(self, transcripts, page, |out| {
                    json.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
                    io::copy(&mut File::open(&unfinished)?, out).map(drop)
                })
            })
        })?;
        // Last, since it is what makes a run a finished one.
        fs::rename(unfinished, folder.join(REPORT))
    }
}

pub(super) fn buffered<W: Write>(out: W) -> BufWriter<W> {
    BufWriter::with_capacity(1 << 16, out)
}
