//! The report as a terminal shows it. The verdict and the next command come last.

use std::fmt::{self, Write};

use console::Style;
use forge_harness_gate::Verdict;

pub use super::sections::headline;
use super::sections::{self, Title};
use crate::{
    escape,
    journal::Outcome,
    report::{CaseReport, Evidence, Report, TrialExcerpt},
};

/// How many ids a list names before it gives a count.
const MAX_LISTED: usize = 8;

/// A case's finding, with its evidence.
pub fn case(case: &CaseReport) -> String {
    let mut out = escape::line(&case.result.to_string()).into_owned();
    if let Some(evidence) = &case.evidence {
        let _ = write_evidence(&mut out, evidence, &case.place);
    }
    out
}

fn write_evidence(out: &mut String, evidence: &Evidence, place: &str) -> fmt::Result {
    let Evidence { baseline, candidate, divergence, .. } = evidence;
    for problem in candidate.iter().flat_map(|trial| &trial.problems) {
        write!(out, "\n  - {}", escape::block(problem, 4))?;
    }
    for trial in baseline.iter().filter(|trial| trial.outcome == Outcome::Error) {
        let problem = trial.problems.last().map_or("", String::as_str);
        write!(out, "\n  - baseline {}", escape::block(problem, 4))?;
    }
    if let Some(question) = evidence.question() {
        write!(out, "\n  asked:     {}", escape::block(question, 11))?;
    }
    for (side, trial) in [("baseline:", baseline), ("candidate:", candidate)] {
        if let Some(TrialExcerpt { answer: Some(answer), .. }) = trial {
            let answer = if answer.trim().is_empty() { "(empty)" } else { answer };
            write!(out, "\n  {side:10} {}", escape::block(answer, 11))?;
        }
    }
    if let Some(divergence) = divergence {
        write!(out, "\n  change:    {}", escape::block(&divergence.with_diff(), 11))?;
    }
    if let Some(TrialExcerpt { folder: Some(folder), .. }) = candidate {
        let folder = folder.to_string_lossy();
        write!(out, "\n  folder:    {}, beside the report", escape::line(&folder))?;
    }
    write!(out, "\n  at:        {}", escape::line(place))
}

/// The red cases as libtest lists them, and then the [`summary`].
pub fn render(report: &Report, color: bool) -> String {
    let red = report.cases.iter().filter(|case| case.result.red);
    let listed =
        |red: &CaseReport| format!("---- {} ----\n{}\n\n", escape::line(&red.result.id), case(red));
    red.map(listed).chain([summary(report, color)]).collect()
}

/// The part of the report that follows libtest's `test result` line.
pub fn summary(report: &Report, color: bool) -> String {
    let mut out = String::new();
    let _ = write_summary(&mut out, report, color);
    out
}

fn write_summary(out: &mut String, report: &Report, color: bool) -> fmt::Result {
    // A user who selects cases by name wants to see why they fail, even those that are not red.
    let is_shown = |case: &&CaseReport| {
        let is_wanted = (report.partial && report.shard.is_none())
            || (report.compared.is_some() && case.needs_attention());
        is_wanted && !case.result.red && case.evidence.is_some()
    };
    for shown in report.cases.iter().filter(is_shown).take(MAX_LISTED) {
        writeln!(out, "---- {} ----\n{}\n", escape::line(&shown.result.id), case(shown))?;
    }
    write_findings(out, report)?;
    write_failures(out, report)?;
    write!(out, "{}{}", sections::groups(report), sections::agents(report))?;
    report.pairwise.iter().try_for_each(|it| writeln!(out, "{}\n", sections::pairwise(it)))?;
    if !report.to_accept.is_empty() {
        writeln!(out, "If this is a deliberate trade-off, add to forge.toml:\n")?;
        for entry in report.to_accept.iter().take(MAX_LISTED) {
            writeln!(out, "{}\n", sections::accept(entry))?;
        }
        if report.to_accept.len() > MAX_LISTED {
            writeln!(out, "The others are under `to_accept` in the report.\n")?;
        }
    }
    write_verdict(out, report, color)?;
    report.next.iter().try_for_each(|step| write_labelled(out, &step.label, &step.text))?;
    writeln!(out)
}

fn write_findings(out: &mut String, report: &Report) -> fmt::Result {
    let lists = sections::lists(report);
    for (title, items) in &lists {
        let named: Vec<_> = items.iter().take(MAX_LISTED).map(|item| escape::line(item)).collect();
        match items.len() - named.len() {
            0 => writeln!(out, "{title}: {}", named.join(", "))?,
            more => writeln!(out, "{title}: {} and {more} more", named.join(", "))?,
        }
    }
    if lists.is_empty() { Ok(()) } else { writeln!(out) }
}

fn write_failures(out: &mut String, report: &Report) -> fmt::Result {
    if report.failures.is_empty() {
        return Ok(());
    }
    writeln!(out, "the candidate's failures, by category:")?;
    for group in &report.failures {
        let hint = escape::line(group.hint.as_str());
        writeln!(out, "{:5}  {:18} {hint}", group.cases.len(), group.category)?;
    }
    writeln!(out)
}

fn write_verdict(out: &mut String, report: &Report, color: bool) -> fmt::Result {
    let title = Title::of(report);
    let style = match title {
        Title::Compared | Title::Shard => Style::new(),
        Title::Verdict(Verdict::Promote | Verdict::Hold) => Style::new().green(),
        Title::Verdict(Verdict::Reject) => Style::new().red(),
        Title::Verdict(Verdict::Invalid) => Style::new().yellow(),
    };
    let word = style.bold().force_styling(color).apply_to(format!("{title:7}"));
    writeln!(out, "{word}  {}", escape::block(&headline(report), 7))?;
    if let Some(difference) = report.difference.filter(|_| report.verdict != Verdict::Invalid) {
        writeln!(out, "         {difference}")?;
    }
    if let Some(catches) = sections::sensitivity(report) {
        writeln!(out, "         {catches}")?;
    }
    for (label, text) in sections::facts(report) {
        write_labelled(out, &label.to_lowercase(), &text)?;
        if let Some(diff) = sections::request_diff(report).filter(|_| label == "Replay") {
            writeln!(out, "         {}", escape::block(&diff, 7))?;
        }
    }
    report.notes.iter().try_for_each(|note| write_labelled(out, "note", note))
}

fn write_labelled(out: &mut String, label: &str, text: &str) -> fmt::Result {
    writeln!(out, "{:8} {}", format!("{label}:"), escape::line(text))
}
