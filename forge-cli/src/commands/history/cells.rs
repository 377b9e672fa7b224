//! Formatting that the views share. All text that came from a run is escaped here.

use std::{
    io::{self, Write},
    time::{Duration, SystemTime},
};

use console::Style;
use forge_harness_gate::Verdict;
use forge_harness_store::{
    escape,
    view::{table, table::TextTable},
};
use forge_harness_team::database::{Revision, spend::SpendTotals, suites::SuiteRow};

pub const EMPTY: &str = "no run yet; run a suite first";

/// At most `chars` characters of `text`, on one line.
pub fn text(text: &str, chars: usize) -> String {
    let line = escape::line(text);
    console::truncate_str(&line, chars, "…").into()
}

/// A suite's name, after its package's if that differs.
pub fn suite(suite: &SuiteRow) -> String {
    let (name, package) = (text(&suite.name, 60), text(&suite.package, 60));
    if name == package || package.is_empty() { name } else { format!("{package}/{name}") }
}

/// A commit's short id. It can start a line, so it keeps only letters and digits, which CI can't
/// take for a workflow command.
pub fn commit(id: &str) -> String {
    id.chars().take(8).filter(char::is_ascii_alphanumeric).collect()
}

/// `3f9c2ab1`, or `3f9c2ab1+` with uncommitted changes.
pub fn revision(revision: &Revision) -> String {
    let id = revision.commit.as_deref().map(commit).unwrap_or_default();
    if revision.dirty { id + "+" } else { id }
}

pub fn branch(revision: &Revision) -> String {
    let name = text(revision.branch.as_deref().unwrap_or_default(), 24);
    revision.pull_request.map_or(name.clone(), |number| format!("{name} #{number}"))
}

pub fn subject(revision: &Revision) -> String {
    match &revision.subject {
        _ if revision.dirty => "(uncommitted changes)".into(),
        subject => text(subject.as_deref().unwrap_or_default(), 50),
    }
}

/// `2027-01-02 10:15`, in UTC.
pub fn minute(millis: i64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_millis(millis.unsigned_abs());
    format!("{:.16}", humantime::format_rfc3339(time).to_string().replace('T', " "))
}

pub fn day(millis: i64) -> String {
    format!("{:.10}", minute(millis))
}

/// The dollars, as far as they are known.
pub fn dollars(spent: SpendTotals) -> String {
    match spent {
        SpendTotals { unpriced_calls: 0, dollars: 0.0, .. } => String::new(),
        SpendTotals { unpriced_calls: 0, dollars, .. } => table::dollars(dollars),
        SpendTotals { dollars: 0.0, .. } => "unknown".into(),
        SpendTotals { dollars, .. } => format!("at least {}", table::dollars(dollars)),
    }
}

/// Empty for zero, so that a column of zeros is left out.
pub fn count(count: i64) -> String {
    if count == 0 { String::new() } else { count.to_string() }
}

/// `1 run`, `2 runs`.
pub fn plural(count: i64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Promote => Style::new().green(),
        Verdict::Hold => Style::new(),
        Verdict::Reject => Style::new().red(),
        Verdict::Invalid => Style::new().yellow(),
    }
}

pub fn heading(out: &mut dyn Write, words: &str) -> io::Result<()> {
    writeln!(out, "{}\n", Style::new().bold().apply_to(words))
}

/// Writes a table with a style for each row. Styles show only on a terminal.
pub fn write_table(
    out: &mut dyn Write,
    cells: &TextTable,
    rows: impl Iterator<Item = Style>,
) -> io::Result<()> {
    let mut styles = [Style::new().dim()].into_iter().chain(rows);
    let text = cells.to_string();
    text.lines()
        .try_for_each(|line| writeln!(out, "{}", styles.next().unwrap_or_default().apply_to(line)))
}
