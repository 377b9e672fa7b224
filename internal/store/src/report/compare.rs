//! A report that puts two runs' candidates side by side. Nothing is run again, so it has no verdict.

use std::{
    collections::{BTreeMap, HashMap},
    io,
};

use forge_harness_gate::{
    Finding, GroupSummary, Side, Summary, Verdict,
    compare::{self, PairedCases},
};

use super::{
    AgentReport, CaseMark, CaseReport, Evidence, EvidenceCollector, MAX_CASES_WITH_EVIDENCE, Report,
};
use crate::journal::Journal;

/// Compares the candidate of `after` with that of `before`, over the cases that both have. `None` if
/// they share no case.
pub fn candidates(before: &Report, after: &Report) -> Option<Report> {
    let earlier: HashMap<_, _> = before.cases.iter().map(|it| (&it.result.id, it)).collect();
    let shared = |new: &CaseReport| Some(case(earlier.get(&new.result.id)?, new));
    let cases: Vec<_> = after.cases.iter().filter_map(shared).collect();
    cases.first()?;

    let count = |kind| cases.iter().filter(|case| case.result.finding == kind).count();
    let (lower, higher) = (count(Finding::Suspected), count(Finding::Improved));
    let names = [before, after].map(|it| it.run.clone().unwrap_or_else(|| it.suite.clone()));
    let [first, second] = &names;
    let mut notes = vec![
        format!("the baseline is the candidate of {first}, the candidate that of {second}"),
        "nothing was run again, so a difference may be noise".into(),
    ];
    for (name, run) in [(first, before), (second, after)] {
        if let only @ 1.. = run.cases.len().saturating_sub(cases.len()) {
            notes.push(format!("cases left out, as only {name} has them: {only}"));
        }
    }
    let mut tagged: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for case in &cases {
        case.tags.iter().for_each(|tag| tagged.entry(tag.clone()).or_default().push(case));
    }
    let held_out = || cases.iter().filter(|case| case.marks.contains(&CaseMark::HeldOut));
    let all = paired(&cases);
    let GroupSummary { baseline, candidate } = all.summary();
    let agent = |run: &Report, summary| {
        let Summary { p95_latency, cost, .. } = run.candidate.summary;
        let summary = Summary { p95_latency, cost, ..summary };
        AgentReport { name: run.candidate.name.clone(), summary }
    };
    Some(Report {
        suite: after.suite.clone(),
        verdict: Verdict::Hold,
        reasons: vec![format!("{lower} lower and {higher} higher, of {} cases", cases.len())],
        notes,
        baseline: agent(before, baseline.unwrap_or_default()),
        candidate: agent(after, candidate),
        difference: all.difference(),
        tags: tagged.into_iter().map(|(tag, cases)| (tag, paired(cases).summary())).collect(),
        held_out: held_out().next().map(|_| paired(held_out()).summary()),
        compared: Some(names),
        workspace: after.workspace.clone(),
        place: after.place.clone(),
        cases,
        ..Report::default()
    })
}

/// Gives a comparison's lower cases the answers of `side`, from the journal of that side's run.
pub fn add_answers(comparison: &mut Report, side: Side, journal: &mut Journal) -> io::Result<()> {
    let lower = comparison.cases.iter_mut().filter(|case| case.needs_attention());
    let wanted = lower.map(|case| (case.result.id.clone(), (case, EvidenceCollector::default())));
    let mut wanted: HashMap<_, _> = wanted.take(MAX_CASES_WITH_EVIDENCE).collect();
    while let Some((offset, mut trial)) = journal.next_of(|case| wanted.contains_key(case))? {
        if let Some((_, collector)) = wanted.get_mut(&trial.case)
            && (trial.side, &trial.variant) == (Side::Candidate, &None)
        {
            trial.side = side;
            collector.add(&trial, offset);
        }
    }
    for (case, collector) in wanted.into_values() {
        let (found, known) =
            (collector.read(journal, false)?, case.evidence.take().unwrap_or_default());
        case.evidence = Some(Box::new(Evidence {
            baseline: found.baseline.or(known.baseline),
            candidate: found.candidate.or(known.candidate),
            ..Evidence::default()
        }));
    }
    Ok(())
}

fn case(before: &CaseReport, after: &CaseReport) -> CaseReport {
    let excerpt = |case: &CaseReport| case.evidence.as_ref()?.candidate.clone();
    let evidence =
        Evidence { baseline: excerpt(before), candidate: excerpt(after), ..Evidence::default() };
    CaseReport {
        result: compare::case(&before.result, &after.result),
        latency_us: [before.latency_us[1], after.latency_us[1]],
        cost: [before.cost[1], after.cost[1]],
        evidence: (evidence != Evidence::default()).then(|| Box::new(evidence)),
        ..after.clone()
    }
}

fn paired<'a>(cases: impl IntoIterator<Item = &'a CaseReport>) -> PairedCases {
    cases.into_iter().map(|case| (case.weight.unwrap_or(1.0), &case.result)).collect()
}
