//! The parts of a report that the terminal and Markdown both show, as plain text and tables.

use std::{borrow::Cow, fmt};

use forge_harness_core::Spend;
use forge_harness_gate::{Accept, AcceptStatus, Finding, GroupSummary, Summary, Verdict};

use super::table::{TextTable, dollars, percent, seconds};
use crate::{
    escape,
    report::{PairwiseReport, Report},
    snapshot::SnapshotChanges,
};

/// Tags past this many are only in `report.json`.
const MAX_TAGS: usize = 20;

/// What heads a report.
#[derive(Clone, Copy, PartialEq)]
pub enum Title {
    Verdict(Verdict),
    /// A comparison, which has no verdict.
    Compared,
    /// A shard that found nothing wrong. That is not a pass until the shards are merged.
    Shard,
}

impl Title {
    pub fn of(report: &Report) -> Self {
        match report.verdict {
            _ if report.compared.is_some() => Self::Compared,
            Verdict::Hold if report.shard.is_some() => Self::Shard,
            verdict => Self::Verdict(verdict),
        }
    }
}

impl fmt::Display for Title {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Verdict(verdict) => f.pad(&verdict.to_string().to_uppercase()),
            Self::Compared => f.pad("COMPARED"),
            Self::Shard => f.pad("SHARD"),
        }
    }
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

/// What a run like this one catches, in plain words.
pub fn sensitivity(report: &Report) -> Option<String> {
    let difference = report.difference.filter(|_| report.verdict != Verdict::Invalid)?;
    let halved = difference.halved_case_caught.map(|chance| match (chance * 10.0).round() {
        0.0 => "rarely (that takes a base or a live baseline)".to_owned(),
        times => format!("{times} times in 10"),
    });
    let halved =
        halved.map(|how_often| format!("a case that starts failing half the time {how_often}"));
    let points = Some(difference.detectable_drop * 100.0).filter(|&it| it > 0.0 && it < 100.0);
    let spread =
        points.map(|it| format!("a drop of {it:.1} points spread over the suite 8 times in 10"));
    let caught: Vec<_> = spread.into_iter().chain(halved).collect();
    (!caught.is_empty()).then(|| format!("such a run catches {}", caught.join(", and ")))
}

/// Single facts about the run, each after its label. A fact that a run lacks is left out.
pub fn facts(report: &Report) -> impl Iterator<Item = (&'static str, String)> {
    let facts = [
        ("Base", report.base.as_ref().map(ToString::to_string)),
        ("Replay", report.replay.as_ref().map(|replay| replay.describe(report))),
        ("Spent", report.spend.as_ref().map(spend)),
    ];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?)))
}

/// How the candidate's requests differ from the recording's in most cases, as a diff.
pub fn request_diff(report: &Report) -> Option<String> {
    report.replay.as_ref()?.divergence.as_ref()?.diff()
}

/// `12 model calls, 3 more from the cache, 4100 tokens, $0.0123`.
pub fn spend(spend: &Spend) -> String {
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

/// Titled lists of the cases that are not red, by finding, and of changes to the suite. None is empty.
pub fn lists(report: &Report) -> Vec<(&'static str, Vec<Cow<'_, str>>)> {
    let results = report.cases.iter().map(|case| &case.result);
    let notable: Vec<_> =
        results.filter(|case| !case.red && !matches!(case.finding, Finding::Passed)).collect();
    let found = |is: &dyn Fn(&Finding) -> bool| -> Vec<_> {
        notable.iter().filter(|case| is(&case.finding)).map(|case| Cow::from(&*case.id)).collect()
    };
    let kind = |kind| found(&|finding| *finding == kind);
    let allowed =
        |finding: &Finding| matches!(finding, Finding::Regressed(_) | Finding::CriticalFailure(_));
    let SnapshotChanges { added, removed, edited, renamed } = &report.changes;
    let renamed = renamed.iter().map(|(former, id)| format!("{id} (was {former})").into());
    let edited = edited.iter().map(|(id, edit)| format!("{id} ({edit})").into());
    let lapsed = report.accepts.iter().filter(|accept| accept.status == AcceptStatus::Lapsed);
    let lapsed = lapsed.map(|accept| accept.entry.case.as_deref().unwrap_or("the suite's score"));
    let departures = report.departures.iter().flatten().map(|it| it.to_string().into());
    // In a run these are mostly noise, which the gate did not rerun.
    let improved = if report.compared.is_some() { kind(Finding::Improved) } else { Vec::new() };
    let mut lists: Vec<(_, Vec<_>)> = vec![
        ("fixed", kind(Finding::Fixed)),
        ("improved, not proven", improved),
        ("drifted with the model", report.drifted.iter().map(|id| Cow::from(&**id)).collect()),
        ("known failures", kind(Finding::KnownFailure)),
        ("flaky", kind(Finding::Flaky)),
        ("suspected, not proven", kind(Finding::Suspected)),
        ("accepted", kind(Finding::Accepted)),
        ("allowed by policy", found(&allowed)),
        ("unmeasured", kind(Finding::Unmeasured)),
        ("not in the snapshot, so must_pass", added.iter().map(|id| Cow::from(&**id)).collect()),
        ("removed since the snapshot", removed.iter().map(|id| Cow::from(&**id)).collect()),
        ("edited since the snapshot", edited.collect()),
        ("renamed since the snapshot", renamed.collect()),
        ("against the base branch, this change", departures.collect()),
        ("lapsed [[accept]] entries", lapsed.map(Cow::from).collect()),
    ];
    lists.retain(|(_, items)| !items.is_empty());
    lists
}

/// An `[[accept]]` entry to paste.
pub fn accept(entry: &Accept) -> String {
    // `##[` would start a command to a CI runner. TOML reads the escape as the same text.
    entry.to_string().trim_end().replace("##[", r"##\u005b")
}

pub fn pairwise(pairwise: &PairwiseReport) -> String {
    let PairwiseReport { judge, candidate, baseline, ties, unjudged, .. } = pairwise;
    let mut text = format!("pairwise, by {} (no part of the verdict):\n", escape::line(judge));
    text += &format!("  candidate {candidate}, baseline {baseline}, ties {ties}");
    text.extend((*unjudged > 0).then(|| format!(", not judged {unjudged}")));
    text.extend(pairwise.flip_rate.map(|rate| format!("; flip rate {:.0}%", rate * 100.0)));
    text.extend(pairwise.error.iter().map(|error| format!("\n  error: {}", escape::line(error))));
    text
}

/// A row for each agent.
pub fn agents(report: &Report) -> TextTable {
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
        let (higher, lower) = variant.against_candidate(&report.cases);
        let against = format!("{higher} up, {lower} down");
        (format!("variant {}", variant.name), &variant.summary, against)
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
    TextTable::new(header, rows.collect())
}

/// A row for each tag, for the held-out cases and, if every case was repeated, for the whole suite.
pub fn groups(report: &Report) -> TextTable {
    let repeats = report.candidate.summary.repeats;
    let all = repeats.map(|_| GroupSummary {
        baseline: Some(report.baseline.summary.clone()),
        candidate: report.candidate.summary.clone(),
    });
    let tags = report.tags.iter().take(MAX_TAGS);
    let groups = (tags.map(|(tag, group)| (format!("tag {}", escape::line(tag)), group)))
        .chain(report.held_out.iter().map(|group| ("held out".into(), group)))
        .chain(all.iter().map(|group| ("all".into(), group)));
    let rows = groups.map(|(name, GroupSummary { baseline, candidate })| {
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
    TextTable::new(header, rows.collect())
}
