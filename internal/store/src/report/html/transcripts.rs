//! Chooses the trials that a page has room for.
//!
//! A journal can be gigabytes, and parsing is slow in a debug build. So one pass reads only the id
//! that starts each line, and the chosen lines are then copied as they are.

use std::{
    borrow::Cow,
    collections::HashMap,
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    path::Path,
};

use forge_harness_gate::{Finding, Side};
use serde_json::Value;

use crate::{
    journal::Journal,
    report::{CaseReport, Report, inert},
};

const MOST_CASES: usize = 10_000;
/// Nobody reads more of these, and they would make every large suite's page a slow one.
const MOST_PASSED: usize = 1000;
const PAGE_BYTES: usize = 16 << 20;
const CASE_BYTES: usize = 1 << 20;
/// A trial of up to this many bytes is whole. In a longer one, each text is clipped.
const WHOLE_BYTES: usize = 16_000;
const TEXT_CHARS: usize = 6_000;

/// The journals that a page takes its transcripts from.
#[derive(Clone, Copy, Debug)]
pub enum Transcripts<'a> {
    /// There is none, so the page shows the report's evidence.
    None,
    /// The journal of the report's own run.
    Of(&'a Path),
    /// Those of two runs whose candidates are compared, the baseline first.
    Compared([Option<&'a Path>; 2]),
    /// The lines that [`select`](Self::select) chose earlier.
    Chosen(&'a [(usize, String)]),
}

/// One journal, and where the wanted cases' lines are in it.
struct Index<'a> {
    path: &'a Path,
    file: File,
    /// The side that its candidate takes in a comparison.
    side: Option<Side>,
    /// The start and the length of each line, for each wanted case.
    lines: Vec<Vec<(u64, usize)>>,
}

impl Transcripts<'_> {
    /// Gives each chosen trial as a line of JSON, with its case's position in the report.
    pub fn select(
        self,
        report: &Report,
        mut take: impl FnMut(usize, &str) -> io::Result<()>,
    ) -> io::Result<()> {
        let journals = match self {
            Self::None => return Ok(()),
            Self::Chosen(lines) => return lines.iter().try_for_each(|(case, it)| take(*case, it)),
            Self::Of(path) => [(Some(path), None), (None, None)],
            Self::Compared([a, b]) => [(a, Some(Side::Baseline)), (b, Some(Side::Candidate))],
        };
        let wanted = by_interest(&report.cases);
        let ranks = wanted.iter().map(|&case| &*report.cases[case].result.id).zip(0..).collect();
        let journals = journals.into_iter().filter_map(|(path, side)| Some((path?, side)));
        let indexes = journals.map(|(path, side)| Index::scan(path, side, &ranks, wanted.len()));
        let mut indexes = indexes.collect::<io::Result<Vec<_>>>()?;

        let mut used = 0;
        for (rank, &case) in wanted.iter().enumerate() {
            for index in &mut indexes {
                let full = used + CASE_BYTES;
                for line in std::mem::take(&mut index.lines[rank]) {
                    let Some(trial) = index.read(line)? else { continue };
                    if used + trial.len() > full {
                        break;
                    }
                    used += trial.len();
                    take(case, &trial)?;
                }
            }
            if used >= PAGE_BYTES {
                break;
            }
        }
        Ok(())
    }
}

/// The positions of the cases that a reviewer opens first.
fn by_interest(cases: &[CaseReport]) -> Vec<usize> {
    let mut ranks: [Vec<usize>; 5] = Default::default();
    for (position, case) in cases.iter().enumerate() {
        let rank = match case.result.finding {
            _ if case.result.red => 0,
            Finding::Passed => 4,
            Finding::KnownFailure => 3,
            _ if case.is_worrying() => 1,
            _ => 2,
        };
        ranks[rank].push(position);
    }
    ranks[4].truncate(MOST_PASSED);
    ranks.into_iter().flatten().take(MOST_CASES).collect()
}

impl<'a> Index<'a> {
    fn scan(
        path: &'a Path,
        side: Option<Side>,
        ranks: &HashMap<&str, usize>,
        cases: usize,
    ) -> io::Result<Self> {
        // This refuses a newer format.
        Journal::open(path)?;
        let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
        let mut start = file.skip_until(b'\n')? as u64;
        let (mut lines, mut line) = (vec![Vec::new(); cases], Vec::new());
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let id = Journal::case_of(&line).map_err(|error| damaged(path, start, error))?;
            if let Some(&rank) = ranks.get(&*id) {
                lines[rank].push((start, line.len()));
            }
            start += line.len() as u64;
            line.clear();
        }
        Ok(Self { path, file: file.into_inner(), side, lines })
    }

    /// The trial, unless a comparison has no use for it.
    fn read(&mut self, (start, length): (u64, usize)) -> io::Result<Option<String>> {
        let mut line = vec![0; length];
        self.file.seek(SeekFrom::Start(start))?;
        self.file.read_exact(&mut line)?;
        let line = String::from_utf8(line).map_err(|error| damaged(self.path, start, error))?;
        if length <= WHOLE_BYTES && self.side.is_none() {
            return Ok(Some(line));
        }
        let mut trial: Value =
            serde_json::from_str(&line).map_err(|error| damaged(self.path, start, error))?;
        if let Some(side) = self.side {
            if trial["side"] != "candidate" || !trial["variant"].is_null() {
                return Ok(None);
            }
            trial["side"] = side.to_string().into();
        }
        if length > WHOLE_BYTES && clip(&mut trial) {
            trial["clipped"] = true.into();
        }
        Ok(Some(format!("{trial}\n")))
    }
}

/// Clips each long text, and says whether there was one.
fn clip(json: &mut Value) -> bool {
    match json {
        Value::String(text) => match inert::clip(text, TEXT_CHARS) {
            Cow::Owned(clipped) => {
                *text = clipped;
                true
            }
            Cow::Borrowed(_) => false,
        },
        Value::Array(items) => items.iter_mut().fold(false, |any, item| any | clip(item)),
        Value::Object(fields) => fields.values_mut().fold(false, |any, field| any | clip(field)),
        _ => false,
    }
}

fn damaged(path: &Path, start: u64, why: impl std::fmt::Display) -> io::Error {
    let message = format!("{}: the line at byte {start}: {why}", path.display());
    io::Error::new(io::ErrorKind::InvalidData, message)
}
