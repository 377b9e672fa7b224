use std::{io, path::Path};

use super::{JournalHeader, JournalOffset, TrialRecord, lines::LineCursor};

/// Reads a journal, one trial at a time.
///
/// An unfinished last line is left out. The iterator is not fused: after `None`, it goes on with
/// whatever has been appended since.
#[derive(Debug)]
pub struct Journal {
    /// The journal's first line.
    pub header: JournalHeader,
    pub(crate) lines: LineCursor,
}

impl Journal {
    /// Opens the journal at `path`. One in a newer format is refused.
    pub fn open(path: &Path) -> io::Result<Self> {
        let lines = LineCursor::open(path)?;
        Ok(Self { header: lines.parse()?, lines })
    }

    /// The trial at `offset`.
    pub fn trial(&mut self, offset: JournalOffset) -> io::Result<TrialRecord> {
        self.lines.go_to(offset)?;
        self.lines.parse()
    }

    /// The next trial of a case whose id is `wanted`. Other trials are skipped without being parsed.
    pub fn next_of(
        &mut self,
        wanted: impl Fn(&str) -> bool,
    ) -> io::Result<Option<(JournalOffset, TrialRecord)>> {
        while let Some(offset) = self.lines.advance()? {
            if wanted(&self.lines.case()?) {
                return Ok(Some((offset, self.lines.parse()?)));
            }
        }
        Ok(None)
    }
}

impl Iterator for Journal {
    type Item = io::Result<(JournalOffset, TrialRecord)>;

    fn next(&mut self) -> Option<Self::Item> {
        let offset = self.lines.advance().transpose()?;
        Some(offset.and_then(|offset| Ok((offset, self.lines.parse()?))))
    }
}
