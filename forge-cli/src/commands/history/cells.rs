//! How the views write what they share. All text that came from a run goes through here.

use std::{
    io::{self, Write},
    time::{Duration, SystemTime},
};

use console::Style;
use forge_harness_cli::store::{Revision, Spent, Suite};
use forge_harness_gate::Verdict;
use forge_harness_store::report::{
    inert,
    tables::{self, Table},
};

pub const EMPTY: &str = "no run yet; `cargo test` makes one";

/// At most `chars` characters of `text`, on one line.
pub fn text(text: &str, chars: usize) -> String {
    let line = inert::line(text);
    console::truncate_str(&line, chars, "…").into()
}

/// `support`, with its package where that has another name.
pub fn suite(suite: &Suite) -> String {
    let (name, package) = (text(&suite.name, 60), text(&suite.package, 60));
    if name == package || package.is_empty() { name } else { format!("{package}/{name}") }
}

/// A commit's short id. It starts lines, where only letters and digits are sure to be no command.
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
pub fn dollars(spent: Spent) -> String {
    match spent {
        Spent { unpriced_calls: 0, dollars: 0.0, .. } => String::new(),
        Spent { unpriced_calls: 0, dollars, .. } => tables::dollars(dollars),
        Spent { dollars: 0.0, .. } => "unknown".into(),
        Spent { dollars, .. } => format!("at least {}", tables::dollars(dollars)),
    }
}

/// Nothing for none, so that a column of noughts is left out.
pub fn count(count: i64) -> String {
    if count == 0 { String::new() } else { count.to_string() }
}

/// `1 run`, `2 runs`.
pub fn some(count: i64, noun: &str) -> String {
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

/// A table with a style for each row, which shows only on a terminal.
pub fn table(
    out: &mut dyn Write,
    table: &Table,
    rows: impl Iterator<Item = Style>,
) -> io::Result<()> {
    let mut styles = [Style::new().dim()].into_iter().chain(rows);
    let text = table.to_string();
    text.lines()
        .try_for_each(|line| writeln!(out, "{}", styles.next().unwrap_or_default().apply_to(line)))
}
