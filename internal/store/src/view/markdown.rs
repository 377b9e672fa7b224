//! The report as GitHub's Markdown, the verdict first. It fits in a pull request's comment.

use std::fmt::{self, Write};

use forge_harness_gate::{AcceptStatus, Verdict};

use super::{
    sections::{self, Title},
    table::TextTable,
};
use crate::{
    escape,
    report::{CaseReport, Report, TrialExcerpt},
};

/// GitHub takes a comment of 65,536 characters, and whoever posts it may add some.
const MAX_BYTES: usize = 56_000;
/// How much of that the cases may take.
const CASE_BYTES: usize = 32_000;
/// How many items a list names before it gives a count.
const MAX_LISTED: usize = 20;

/// The whole report, in at most 56,000 bytes.
pub fn render(report: &Report) -> String {
    let mut out = verdict(report);
    let _ = write_rest(&mut out, report);
    if out.len() > MAX_BYTES {
        const CUT: &str = "\n\nThe rest is in `report.html`.\n";
        // No Markdown block contains an empty line, so a cut at one leaves none open.
        let room = &out[..out.floor_char_boundary(MAX_BYTES - CUT.len())];
        out.truncate(room.rfind("\n\n").unwrap_or(0));
        out.push_str(CUT);
    }
    out
}

/// Only the verdict and its reasons.
pub fn verdict(report: &Report) -> String {
    let title = Title::of(report);
    let sign = match title {
        Title::Compared | Title::Shard => "",
        Title::Verdict(Verdict::Promote | Verdict::Hold) => "✅ ",
        Title::Verdict(Verdict::Reject) => "❌ ",
        Title::Verdict(Verdict::Invalid) => "⚠️ ",
    };
    let why = prose(&escape::clip(&sections::headline(report), 2000));
    format!("## {sign}{title}: {}\n\n**Why:** {why}\n\n", code(&report.suite))
}

fn write_rest(out: &mut String, report: &Report) -> fmt::Result {
    if let Some(difference) = report.difference.filter(|_| report.verdict != Verdict::Invalid) {
        writeln!(out, "**Score:** {difference}\n")?;
    }
    write_table(out, sections::agents(report))?;
    write_accepts(out, report)?;
    for note in sections::sensitivity(report).iter().chain(&report.notes).take(MAX_LISTED) {
        writeln!(out, "> **Note:** {}\n", prose(&escape::clip(note, 500)))?;
    }
    write_cases(out, report)?;
    let lists = sections::lists(report);
    for (title, items) in &lists {
        let named: Vec<_> = items.iter().take(MAX_LISTED).map(|item| code(item)).collect();
        write!(out, "- **{}** ({}): {}", prose(title), items.len(), named.join(", "))?;
        writeln!(out, "{}", if items.len() > MAX_LISTED { ", …" } else { "" })?;
    }
    out.push_str(if lists.is_empty() { "" } else { "\n" });
    write_table(out, sections::groups(report))?;
    if let Some(pairwise) = &report.pairwise {
        writeln!(out, "{}\n", prose(&sections::pairwise(pairwise)))?;
    }
    for (label, text) in sections::facts(report) {
        writeln!(out, "**{label}:** {}\n", prose(&text))?;
        write_diff(out, sections::request_diff(report).filter(|_| label == "Replay"))?;
    }
    if !report.to_accept.is_empty() {
        writeln!(out, "If this is a deliberate trade-off, add to `forge.toml`:\n")?;
        // Each line starts with a key, so none can close the fence.
        for entry in report.to_accept.iter().take(3) {
            writeln!(out, "```toml\n{}\n```\n", sections::accept(entry))?;
        }
        if report.to_accept.len() > 3 {
            writeln!(out, "The others are in `report.html`.\n")?;
        }
    }
    let mut steps = report.next.iter();
    steps.try_for_each(|step| writeln!(out, "- **{}:** {}", prose(&step.label), code(&step.text)))
}

fn write_accepts(out: &mut String, report: &Report) -> fmt::Result {
    let used = report.accepts.iter().filter(|accept| accept.status == AcceptStatus::Used);
    for entry in used.map(|accept| &accept.entry).take(MAX_LISTED) {
        let what = entry.case.as_deref().map_or("the suite's score".into(), code);
        let why = prose(&escape::clip(&entry.reason, 500));
        writeln!(out, "> **Accepted:** {what} may fall to {}: {why}\n", entry.down_to)?;
    }
    Ok(())
}

fn write_cases(out: &mut String, report: &Report) -> fmt::Result {
    let mut cases: Vec<_> = report.cases.iter().filter(|case| case.needs_attention()).collect();
    cases.sort_by_key(|case| !case.result.red);
    let full = out.len() + CASE_BYTES;
    for (shown, case) in cases.iter().enumerate() {
        if out.len() > full {
            return writeln!(out, "**{} more** are in `report.html`.\n", cases.len() - shown);
        }
        write_case(out, case)?;
    }
    Ok(())
}

fn write_case(out: &mut String, case: &CaseReport) -> fmt::Result {
    let (id, finding) = (code(&case.result.id), prose(&case.result.to_string()));
    writeln!(out, "### {id}\n\n{finding}, at {}\n", code(&case.place))?;
    let Some(evidence) = &case.evidence else { return Ok(()) };
    if let Some(question) = evidence.question() {
        writeln!(out, "**Asked:** {}\n", code(question))?;
    }
    let problems = evidence.candidate.as_ref().map_or(&[][..], |trial| &trial.problems);
    problems.iter().take(5).try_for_each(|problem| writeln!(out, "- {}", code(problem)))?;
    out.push_str(if problems.is_empty() { "" } else { "\n" });
    let answer = |trial: &Option<TrialExcerpt>| {
        let lines = trial.as_ref()?.answer.as_ref()?.lines().filter(|line| !line.trim().is_empty());
        let lines: Vec<_> = lines.map(code).collect();
        Some(if lines.is_empty() { "*empty*".into() } else { lines.join("<br>") })
    };
    let sides = [("baseline", &evidence.baseline), ("candidate", &evidence.candidate)];
    let (names, answers): (Vec<_>, Vec<_>) =
        sides.into_iter().filter_map(|(name, trial)| Some((name.into(), answer(trial)?))).unzip();
    if !names.is_empty() {
        write_row(out, &names)?;
        writeln!(out, "|{}", "---|".repeat(names.len()))?;
        write_row(out, &answers)?;
        writeln!(out)?;
    }
    let Some(divergence) = &evidence.divergence else { return Ok(()) };
    writeln!(out, "**Change:** {}\n", prose(&divergence.to_string()))?;
    write_diff(out, divergence.diff())
}

/// Each line starts with its sign, so none can close the fence.
fn write_diff(out: &mut String, diff: Option<String>) -> fmt::Result {
    let Some(diff) = diff else { return Ok(()) };
    let lines: Vec<_> = diff.lines().map(escape::line).collect();
    writeln!(out, "```diff\n{}\n```\n", lines.join("\n"))
}

fn write_table(out: &mut String, table: TextTable) -> fmt::Result {
    for (index, row) in table.rows().iter().enumerate() {
        write_row(out, &row.iter().map(|cell| prose(cell)).collect::<Vec<_>>())?;
        if index == 0 {
            writeln!(out, "|---|{}", "--:|".repeat(row.len() - 1))?;
        }
    }
    if table.rows().is_empty() { Ok(()) } else { writeln!(out) }
}

fn write_row(out: &mut String, cells: &[String]) -> fmt::Result {
    cells.iter().try_for_each(|cell| write!(out, "| {} ", cell.replace('|', r"\|")))?;
    writeln!(out, "|")
}

/// `text` as a code span, in which GitHub sees no markup, link or mention.
pub fn code(text: &str) -> String {
    let text = escape::line(text);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let pad = if longest > 0 || text.is_empty() { " " } else { "" };
    format!("{0}{pad}{text}{pad}{0}", "`".repeat(longest + 1))
}

/// A sentence on one line, with a code span around each word that GitHub could take for markup.
pub fn prose(text: &str) -> String {
    let is_plain = |word: &str| {
        let figure = word.strip_prefix('$').filter(|rest| rest.parse::<f64>().is_ok());
        let inner = figure.unwrap_or(word).trim_end_matches(':');
        let links = ["www.", "gh-"].iter().any(|start| inner.to_lowercase().contains(start));
        !links && inner.chars().all(|c| c.is_alphanumeric() || ",.;'\"%+-=/()?^…".contains(c))
    };
    let words = text.split_whitespace();
    let words: Vec<_> = words.map(|it| if is_plain(it) { it.into() } else { code(it) }).collect();
    words.join(" ")
}
