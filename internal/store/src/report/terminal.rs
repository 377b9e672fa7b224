//! The report as a terminal shows it. The verdict and the next command come last.

use std::{
    borrow::Cow,
    fmt::{self, Write},
};

use console::Style;
use forge_harness_gate::{Accept, AcceptStatus, Finding, Verdict};

use super::{CaseReport, Evidence, Exhibit, Report, inert, tables};
use crate::{journal::Outcome, snapshot::Changes};

/// How many ids a list names before it gives a count.
const NAMED: usize = 8;

/// What a case's finding rests on.
pub fn case(case: &CaseReport) -> String {
    let mut out = inert::line(&case.result.to_string()).into_owned();
    if let Some(evidence) = &case.evidence {
        let _ = write_evidence(&mut out, evidence, &case.place);
    }
    out
}

fn write_evidence(out: &mut String, evidence: &Evidence, place: &str) -> fmt::Result {
    let Evidence { baseline, candidate } = evidence;
    for problem in candidate.iter().flat_map(|trial| &trial.problems) {
        write!(out, "\n  - {}", inert::block(problem, 4))?;
    }
    for trial in baseline.iter().filter(|trial| trial.outcome == Outcome::Error) {
        let problem = trial.problems.last().map_or("", String::as_str);
        write!(out, "\n  - baseline {}", inert::block(problem, 4))?;
    }
    if let Some(question) = evidence.question() {
        write!(out, "\n  asked:     {}", inert::block(question, 11))?;
    }
    for (side, trial) in [("baseline:", baseline), ("candidate:", candidate)] {
        if let Some(Exhibit { answer: Some(answer), .. }) = trial {
            let answer = if answer.trim().is_empty() { "(empty)" } else { answer };
            write!(out, "\n  {side:10} {}", inert::block(answer, 11))?;
        }
    }
    if let Some(Exhibit { folder: Some(folder), .. }) = candidate {
        write!(
            out,
            "\n  folder:    {}, beside the report",
            inert::line(&folder.to_string_lossy())
        )?;
    }
    write!(out, "\n  at:        {}", inert::line(place))
}

/// The red cases as libtest lists them, and then the [`summary`].
pub fn render(report: &Report, color: bool) -> String {
    let red = report.cases.iter().filter(|case| case.result.red);
    let listed =
        |red: &CaseReport| format!("---- {} ----\n{}\n\n", inert::line(&red.result.id), case(red));
    red.map(listed).chain([summary(report, color)]).collect()
}

/// All that follows libtest's own last line.
pub fn summary(report: &Report, color: bool) -> String {
    let mut out = String::new();
    let _ = write_summary(&mut out, report, color);
    out
}

fn write_summary(out: &mut String, report: &Report, color: bool) -> fmt::Result {
    // Whoever picks cases by name wants to see why they fail, red or not.
    let quiet = |case: &&CaseReport| {
        let is_wanted = (report.partial && report.shard.is_none())
            || (report.compared.is_some() && case.is_worrying());
        is_wanted && !case.result.red && case.evidence.is_some()
    };
    for quiet in report.cases.iter().filter(quiet).take(NAMED) {
        writeln!(out, "---- {} ----\n{}\n", inert::line(&quiet.result.id), case(quiet))?;
    }
    write_findings(out, report)?;
    write_failures(out, report)?;
    write!(out, "{}{}", tables::groups(report), tables::agents(report))?;
    report.pairwise.iter().try_for_each(|pairwise| writeln!(out, "{pairwise}\n"))?;
    if !report.to_accept.is_empty() {
        writeln!(out, "If this is a deliberate trade-off, add to forge.toml:\n")?;
        for entry in report.to_accept.iter().take(NAMED) {
            writeln!(out, "{}\n", accept(entry))?;
        }
        if report.to_accept.len() > NAMED {
            writeln!(out, "The others are under `to_accept` in the report.\n")?;
        }
    }
    write_verdict(out, report, color)?;
    for step in &report.next {
        writeln!(out, "{:8} {}", format!("{}:", step.label), inert::line(&step.text))?;
    }
    writeln!(out)
}

/// An `[[accept]]` entry to paste.
pub(super) fn accept(entry: &Accept) -> String {
    // A TOML escape, so that the entry is still the same when pasted.
    entry.to_string().trim_end().replace("##[", r"##\u005b")
}

fn write_findings(out: &mut String, report: &Report) -> fmt::Result {
    let lists = lists(report);
    for (title, items) in &lists {
        let named: Vec<_> = items.iter().take(NAMED).map(|item| inert::line(item)).collect();
        match items.len() - named.len() {
            0 => writeln!(out, "{title}: {}", named.join(", "))?,
            more => writeln!(out, "{title}: {} and {more} more", named.join(", "))?,
        }
    }
    if lists.is_empty() { Ok(()) } else { writeln!(out) }
}

/// The cases that are not red by what was found, and how the suite has changed. No list is empty.
pub(super) fn lists(report: &Report) -> Vec<(&'static str, Vec<Cow<'_, str>>)> {
    let results = report.cases.iter().map(|case| &case.result);
    let notable: Vec<_> =
        results.filter(|case| !case.red && !matches!(case.finding, Finding::Passed)).collect();
    let found = |is: &dyn Fn(&Finding) -> bool| -> Vec<_> {
        notable.iter().filter(|case| is(&case.finding)).map(|case| Cow::from(&*case.id)).collect()
    };
    let kind = |kind| found(&|finding| *finding == kind);
    let allowed =
        |finding: &Finding| matches!(finding, Finding::Regressed(_) | Finding::CriticalFailure(_));
    let Changes { added, removed, edited } = &report.changes;
    let edited = edited.iter().map(|(id, edit)| format!("{id} ({edit})").into());
    let lapsed = report.accepts.iter().filter(|accept| accept.status == AcceptStatus::Lapsed);
    let lapsed = lapsed.map(|accept| accept.entry.case.as_deref().unwrap_or("the suite's score"));
    let departures = report.departures.iter().flatten().map(|it| it.to_string().into());
    let mut lists: Vec<(_, Vec<_>)> = vec![
        ("fixed", kind(Finding::Fixed)),
        // In a run, this is mostly noise that the gate has declined to spend trials on.
        (
            "improved, not proven",
            report.compared.iter().flat_map(|_| kind(Finding::Improved)).collect(),
        ),
        ("known failures", kind(Finding::KnownFailure)),
        ("flaky", kind(Finding::Flaky)),
        ("suspected, not proven", kind(Finding::Suspected)),
        ("accepted", kind(Finding::Accepted)),
        ("allowed by policy", found(&allowed)),
        ("unmeasured", kind(Finding::Unmeasured)),
        ("not in the snapshot, so must_pass", added.iter().map(|id| Cow::from(&**id)).collect()),
        ("removed since the snapshot", removed.iter().map(|id| Cow::from(&**id)).collect()),
        ("edited since the snapshot", edited.collect()),
        ("against the base branch, this change", departures.collect()),
        ("lapsed [[accept]] entries", lapsed.map(Cow::from).collect()),
    ];
    lists.retain(|(_, items)| !items.is_empty());
    lists
}

fn write_failures(out: &mut String, report: &Report) -> fmt::Result {
    if report.failures.is_empty() {
        return Ok(());
    }
    writeln!(out, "the candidate's failures, by category:")?;
    for group in &report.failures {
        let hint = inert::line(group.hint.as_str());
        writeln!(out, "{:5}  {:18} {hint}", group.cases.len(), group.category)?;
    }
    writeln!(out)
}

fn write_verdict(out: &mut String, report: &Report, color: bool) -> fmt::Result {
    let style = match report.verdict {
        _ if report.compared.is_some() || report.awaits_merge() => Style::new(),
        Verdict::Promote | Verdict::Hold => Style::new().green(),
        Verdict::Reject => Style::new().red(),
        Verdict::Invalid => Style::new().yellow(),
    };
    let word = report.title();
    let word = style.bold().force_styling(color).apply_to(format!("{word:7}"));
    writeln!(out, "{word}  {}", inert::block(&headline(report), 7))?;
    if let Some(difference) = report.difference.filter(|_| report.verdict != Verdict::Invalid) {
        writeln!(out, "         {difference}")?;
    }
    blind_spot(report).iter().try_for_each(|missed| writeln!(out, "         {missed}"))?;
    if let Some(spend) = &report.spend {
        writeln!(out, "spent:   {}", tables::spend(spend))?;
    }
    report.notes.iter().try_for_each(|note| writeln!(out, "note:    {}", inert::line(note)))
}

/// What a green run could have missed.
pub(super) fn blind_spot(report: &Report) -> Option<String> {
    let drop = report.difference?.detectable_drop * 100.0;
    (report.verdict.exit_code() == 0 && drop > 0.0).then(|| match drop < 100.0 {
        true => format!("new flakiness that costs under {drop:.1} points could have been missed"),
        false => "so few cases show a break, but new flakiness could have been missed".into(),
    })
}

/// The reasons, and the counts that put them in proportion.
pub fn headline(report: &Report) -> String {
    let flaky = report.cases.iter().filter(|case| case.result.finding == Finding::Flaky).count();
    let counts = [(report.fixed.len(), "fixed"), (flaky, "flaky (not counted)")];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let mut parts = report.reasons.clone();
    parts.extend(counts.map(|(count, what)| format!("{count} {what}")));
    parts.join("; ")
}
