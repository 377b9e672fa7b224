//! The tables that the terminal and Markdown share, and the way that they write figures.

use std::fmt;

use forge_harness_core::Spend;
use forge_harness_gate::{Group, Summary};

use super::{Report, inert};

/// Tags past this many are left to `report.json`.
const TAGS: usize = 20;

/// A header and rows, with names on the left and figures on the right. No column is empty.
pub struct Table {
    rows: Vec<Vec<String>>,
    /// The headers of the columns that hold words, as the first does.
    words: &'static [&'static str],
}

pub(super) fn agents(report: &Report) -> Table {
    let live = report.baseline.name.is_some();
    let sides = [
        (if live { "baseline" } else { "snapshot" }, Some(&report.baseline.summary)),
        ("snapshot", report.snapshot.as_ref()),
        ("candidate", Some(&report.candidate.summary)),
    ];
    let sides = sides.into_iter().filter_map(|(name, summary)| {
        Some((name.to_owned(), summary.filter(|summary| summary.cases > 0)?, String::new()))
    });
    let variants = report.variants.iter().map(|variant| {
        let (higher, lower) = variant.against_candidate(report);
        (
            format!("variant {}", variant.name),
            &variant.summary,
            format!("{higher} up, {lower} down"),
        )
    });
    let header = ["", "score", "passed", "trials", "p95 latency", "cost a case", "vs candidate"];
    let rows = sides.chain(variants).map(|(name, summary, against)| {
        [
            name,
            percent(summary.score),
            format!("{}/{}", summary.passed, summary.cases),
            summary.trials.to_string(),
            summary.p95_latency.map(seconds).unwrap_or_default(),
            summary.cost.map(dollars).unwrap_or_default(),
            against,
        ]
    });
    Table::new(header, rows.collect())
}

/// `12 model calls, 3 from the cache, 4100 tokens, $0.0123`.
pub(super) fn spend(spend: &Spend) -> String {
    let plural = if spend.calls == 1 { "" } else { "s" };
    let mut parts = vec![format!("{} model call{plural}", spend.calls)];
    parts.extend(
        (spend.cached_calls > 0).then(|| format!("{} more from the cache", spend.cached_calls)),
    );
    parts.extend((spend.tokens > 0).then(|| format!("{} tokens", spend.tokens)));
    parts.push(match spend.unpriced_calls {
        0 => dollars(spend.dollars),
        _ if spend.dollars == 0.0 => "cost unknown".into(),
        _ => format!("at least {}", dollars(spend.dollars)),
    });
    parts.join(", ")
}

/// The tags and the held-out cases, and the whole suite where it has repeats to speak of.
pub(super) fn groups(report: &Report) -> Table {
    let repeats = report.candidate.summary.repeats;
    let all = repeats.map(|_| Group {
        baseline: Some(report.baseline.summary.clone()),
        candidate: report.candidate.summary.clone(),
    });
    let tags = report.tags.iter().take(TAGS);
    let groups = (tags.map(|(tag, group)| (format!("tag {}", inert::line(tag)), group)))
        .chain(report.held_out.iter().map(|group| ("held out".into(), group)))
        .chain(all.iter().map(|group| ("all".into(), group)));
    let rows = groups.map(|(name, Group { baseline, candidate })| {
        let Summary { cases, score, repeats, .. } = *candidate;
        [
            name,
            cases.to_string(),
            percent(baseline.as_ref().and_then(|baseline| baseline.score)),
            percent(score),
            repeats.map(|repeats| repeats.k.to_string()).unwrap_or_default(),
            percent(repeats.map(|repeats| repeats.pass_at_k)),
            percent(repeats.map(|repeats| repeats.pass_all_k)),
        ]
    });
    let header = ["", "cases", "baseline", "candidate", "k", "pass@k", "pass^k"];
    Table::new(header, rows.collect())
}

impl Table {
    /// Leaves out the columns in which every row is empty.
    pub fn new<const N: usize>(header: [&str; N], rows: Vec<[String; N]>) -> Self {
        if rows.is_empty() {
            return Self { rows: Vec::new(), words: &[] };
        }
        let is_used = |column: &usize| rows.iter().any(|row| !row[*column].is_empty());
        let used: Vec<_> = (0..N).filter(is_used).collect();
        let rows = [header.map(String::from)].into_iter().chain(rows);
        let rows = rows.map(|row| used.iter().map(|&column| row[column].clone()).collect());
        Self { rows: rows.collect(), words: &[] }
    }

    /// Aligns the columns with these headers to the left.
    #[must_use]
    pub fn with_words(self, words: &'static [&'static str]) -> Self {
        Self { words, ..self }
    }

    /// The header first, or nothing at all.
    pub fn rows(&self) -> &[Vec<String>] {
        &self.rows
    }
}

/// In aligned columns, with an empty line after it.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(header) = self.rows.first() else { return Ok(()) };
        let width = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max();
        let widths: Vec<_> = (0..header.len()).filter_map(width).collect();
        for row in &self.rows {
            let pad = |column: usize| match (&row[column], widths[column]) {
                (cell, width) if self.words.contains(&&*header[column]) => {
                    format!("   {cell:width$}")
                }
                (cell, width) => format!("   {cell:>width$}"),
            };
            let figures: String = (1..row.len()).map(pad).collect();
            writeln!(f, "{}", format!("{:width$}{figures}", row[0], width = widths[0]).trim_end())?;
        }
        writeln!(f)
    }
}

/// `71.2%`, or nothing.
pub fn percent(score: Option<f64>) -> String {
    score.map(|score| format!("{:.1}%", score * 100.0)).unwrap_or_default()
}

/// `1.2 s` or `35 ms`.
pub fn seconds(seconds: f64) -> String {
    match seconds * 1e3 {
        ms if ms < 10.0 => format!("{ms:.2} ms"),
        ms if ms < 1e3 => format!("{ms:.0} ms"),
        _ => format!("{seconds:.1} s"),
    }
}

/// `$0.0021`.
pub fn dollars(dollars: f64) -> String {
    let places = if dollars > 0.0 && dollars < 1e-3 { 6 } else { 4 };
    format!("${dollars:.places$}")
}
