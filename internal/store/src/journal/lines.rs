//! Reads a journal's lines without parsing them, which is much faster.

use std::{
    fmt::Display,
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use serde::{Deserialize, de::DeserializeOwned};

/// The byte at which a trial's line starts in a journal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JournalOffset(pub(super) u64);

/// A cursor over a journal's lines. Another process may be appending to the file.
#[derive(Debug)]
pub(crate) struct LineCursor {
    path: PathBuf,
    file: BufReader<File>,
    /// Where the current line starts. The file's position is at its end.
    start: u64,
    line: Vec<u8>,
}

impl LineCursor {
    /// Opens the journal at `path`, on its first line.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let file = BufReader::with_capacity(1 << 14, File::open(path)?);
        let mut cursor = Self { path: path.into(), file, start: 0, line: Vec::new() };
        cursor.go_to(JournalOffset(0))?;
        Ok(cursor)
    }

    /// Moves to the next line. A last line that has no line break yet is left for a later call.
    pub fn advance(&mut self) -> io::Result<Option<JournalOffset>> {
        self.start += self.line.len() as u64;
        self.line.clear();
        self.file.read_until(b'\n', &mut self.line)?;
        if self.line.ends_with(b"\n") {
            return Ok(Some(JournalOffset(self.start)));
        }
        self.seek(self.start).map(|()| None)
    }

    /// Moves to the line at `offset`.
    pub fn go_to(&mut self, JournalOffset(offset): JournalOffset) -> io::Result<()> {
        self.seek(offset)?;
        self.advance()?.map(drop).ok_or_else(|| self.damaged("it ends early"))
    }

    fn seek(&mut self, offset: u64) -> io::Result<()> {
        // A relative seek keeps the buffer, if the target is in it.
        self.file.seek_relative(offset as i64 - (self.start + self.line.len() as u64) as i64)?;
        self.start = offset;
        self.line.clear();
        Ok(())
    }

    /// The current line, with its line break.
    pub fn text(&self) -> io::Result<&str> {
        std::str::from_utf8(&self.line).map_err(|why| self.damaged_line(why))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> io::Result<T> {
        serde_json::from_slice(&self.line).map_err(|why| self.damaged_line(why))
    }

    /// The id of the current trial's case. It is written first, so the rest is seldom parsed.
    pub fn case(&self) -> io::Result<String> {
        #[derive(Deserialize)]
        struct CaseField {
            case: String,
        }
        match self.line.strip_prefix(br#"{"case":"#) {
            Some(rest) => String::deserialize(&mut serde_json::Deserializer::from_slice(rest))
                .map_err(|why| self.damaged_line(why)),
            None => self.parse().map(|CaseField { case }| case),
        }
    }

    fn damaged_line(&self, why: impl Display) -> io::Error {
        self.damaged(format_args!("the line at byte {}: {why}", self.start))
    }

    fn damaged(&self, why: impl Display) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, format!("{}: {why}", self.path.display()))
    }
}
