//! Chooses the trials that a page has room for.
//!
//! A journal can be gigabytes, and parsing is slow in a debug build. So one pass reads only the id
//! that starts each line, and the chosen lines are then copied as they are.

use std::{borrow::Cow, collections::HashMap, io, path::Path};

use forge_harness_gate::{Finding, Side};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{
    escape,
    journal::{Journal, JournalOffset},
    report::{CaseReport, Report},
};

const MAX_CASES: usize = 10_000;
/// Nobody reads more passed cases than this, and they would slow down every large suite's page.
const MAX_PASSED: usize = 1000;
const PAGE_BYTES: usize = 16 << 20;
const CASE_BYTES: usize = 1 << 20;
/// A trial of up to this many bytes is embedded whole. In a longer one, each text is clipped.
const WHOLE_BYTES: usize = 16_000;
const TEXT_CHARS: usize = 6_000;

/// The journals that a page takes its transcripts from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Transcripts<'a> {
    /// No journal. The page shows only the report's evidence.
    None,
    /// The journal of the report's own run.
    Of(&'a Path),
    /// The journals of two runs whose candidates are compared, the baseline first.
    Compared([Option<&'a Path>; 2]),
    /// Trials that were chosen earlier, as lines of JSON, each with its case's position in the report.
    #[doc(hidden)]
    Chosen(&'a [(usize, String)]),
}

/// One journal, and where the wanted cases' lines are in it.
struct JournalIndex {
    journal: Journal,
    /// In a comparison, the side that this journal's candidate takes.
    side: Option<Side>,
    /// For each wanted case, where its trials are.
    offsets: Vec<Vec<JournalOffset>>,
}

impl Transcripts<'_> {
    /// Calls `take` with each chosen trial's case, as a position in the report, and its line of JSON.
    #[doc(hidden)]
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
        let indexes =
            journals.map(|(path, side)| JournalIndex::scan(path, side, &ranks, wanted.len()));
        let mut indexes = indexes.collect::<io::Result<Vec<_>>>()?;

        let mut used = 0;
        for (rank, &case) in wanted.iter().enumerate() {
            for index in &mut indexes {
                let full = used + CASE_BYTES;
                for offset in std::mem::take(&mut index.offsets[rank]) {
                    let Some(trial) = index.read(offset)? else { continue };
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

/// The positions of the cases to embed, in the order in which a reviewer would open them.
fn by_interest(cases: &[CaseReport]) -> Vec<usize> {
    let mut ranks: [Vec<usize>; 5] = Default::default();
    for (position, case) in cases.iter().enumerate() {
        let rank = match case.result.finding {
            _ if case.result.red => 0,
            Finding::Passed => 4,
            Finding::KnownFailure => 3,
            _ if case.needs_attention() => 1,
            _ => 2,
        };
        ranks[rank].push(position);
    }
    ranks[4].truncate(MAX_PASSED);
    ranks.into_iter().flatten().take(MAX_CASES).collect()
}

impl JournalIndex {
    fn scan(
        path: &Path,
        side: Option<Side>,
        ranks: &HashMap<&str, usize>,
        cases: usize,
    ) -> io::Result<Self> {
        let (mut journal, mut offsets) = (Journal::open(path)?, vec![Vec::new(); cases]);
        while let Some(offset) = journal.lines.advance()? {
            if let Some(&rank) = ranks.get(&*journal.lines.case()?) {
                offsets[rank].push(offset);
            }
        }
        Ok(Self { journal, side, offsets })
    }

    /// The trial's line, unless this is a comparison and the trial is not the candidate's.
    fn read(&mut self, offset: JournalOffset) -> io::Result<Option<String>> {
        self.journal.lines.go_to(offset)?;
        let line = without_exchanges(self.journal.lines.text()?);
        if line.len() <= WHOLE_BYTES && self.side.is_none() {
            return Ok(Some(line));
        }
        let mut trial: Value = serde_json::from_str(&line)?;
        if let Some(side) = self.side {
            if trial["side"] != "candidate" || !trial["variant"].is_null() {
                return Ok(None);
            }
            trial["side"] = side.to_string().into();
        }
        if line.len() > WHOLE_BYTES && clip(&mut trial) {
            trial["clipped"] = true.into();
        }
        Ok(Some(format!("{trial}\n")))
    }
}

/// A trial's line without its last field, the raw requests and replies.
fn without_exchanges(line: &str) -> String {
    // Tool arguments can have a field of that name too, but then the rest is not one value.
    let is_last = |rest: &str| {
        let value = rest.trim_end().strip_suffix('}');
        value.is_some_and(|value| serde_json::from_str::<IgnoredAny>(value).is_ok())
    };
    match line.rsplit_once(r#","exchanges":"#).filter(|(_, rest)| is_last(rest)) {
        Some((fields, _)) => format!("{fields}}}\n"),
        None => line.into(),
    }
}

/// Clips each long text, and says whether there was one.
fn clip(json: &mut Value) -> bool {
    match json {
        Value::String(text) => match escape::clip(text, TEXT_CHARS) {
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
