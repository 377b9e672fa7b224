//! Two runs' candidates side by side. Nothing is run again, so nothing is proven or decided.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::Arc,
};

use forge_harness_gate::{
    Against, CaseResult, Counts, Difference, Finding, Group, Side, Summary, Verdict,
};

use super::{
    AgentReport, CaseMark, CaseReport, Evidence, EvidenceCollector, MAX_CASES_WITH_EVIDENCE, Report,
};
use crate::journal::Journal;

/// Compares the candidate of `after` with that of `before`, over the cases that both have.
///
/// A case that scores lower is suspected, and one that scores higher is improved. `None` if
/// they share no case.
pub fn candidates(before: &Report, after: &Report) -> Option<Report> {
    let earlier: HashMap<_, _> = before.cases.iter().map(|it| (&it.result.id, it)).collect();
    let shared = |new: &CaseReport| Some(pair(earlier.get(&new.result.id)?, new));
    let cases: Vec<_> = after.cases.iter().filter_map(shared).collect();
    cases.first()?;

    let count = |kind| cases.iter().filter(|case| case.result.finding == kind).count();
    let (lower, higher) = (count(Finding::Suspected), count(Finding::Improved));
    let names = [before, after].map(|it| it.run.clone().unwrap_or_else(|| it.suite.clone()));
    let mut notes = vec![
        format!(
            "the baseline is the candidate of {}, the candidate that of {}",
            names[0], names[1]
        ),
        "nothing was run again, so a difference may be noise".into(),
    ];
    for (name, run) in names.iter().zip([before, after]) {
        let only = run.cases.len().saturating_sub(cases.len());
        notes
            .extend((only > 0).then(|| format!("cases left out, as only {name} has them: {only}")));
    }
    let mut tagged: BTreeMap<Arc<str>, Vec<_>> = BTreeMap::new();
    for case in &cases {
        case.tags.iter().for_each(|tag| tagged.entry(tag.clone()).or_default().push(case));
    }
    let held_out: Vec<_> =
        cases.iter().filter(|it| it.marks.contains(&CaseMark::HeldOut)).collect();
    let all: Vec<_> = cases.iter().collect();
    let agent = |run: &Report, side| {
        let Summary { p95_latency, cost, .. } = run.candidate.summary;
        let summary = Summary { p95_latency, cost, ..summary(&all, side) };
        AgentReport { name: run.candidate.name.clone(), summary }
    };
    Some(Report {
        suite: after.suite.clone(),
        verdict: Verdict::Hold,
        reasons: vec![format!("{lower} lower and {higher} higher, of {} cases", cases.len())],
        notes,
        baseline: agent(before, Side::Baseline),
        candidate: agent(after, Side::Candidate),
        difference: difference(&all),
        tags: tagged.into_iter().map(|(tag, cases)| (tag, group(&cases))).collect(),
        held_out: (!held_out.is_empty()).then(|| group(&held_out)),
        compared: Some(names),
        workspace: after.workspace.clone(),
        place: after.place.clone(),
        cases,
        ..Report::default()
    })
}

/// Gives a comparison's lower cases the answers of `side`, from the journal of that side's run.
pub fn add_answers(comparison: &mut Report, side: Side, journal: &mut Journal) -> io::Result<()> {
    let lower = comparison
        .cases
        .iter_mut()
        .filter(|case| case.needs_attention())
        .take(MAX_CASES_WITH_EVIDENCE);
    let mut wanted: HashMap<_, _> =
        lower.map(|case| (case.result.id.clone(), (case, EvidenceCollector::default()))).collect();
    while let Some((offset, mut trial)) = journal.next_of(|case| wanted.contains_key(case))? {
        if let Some((_, collector)) = wanted.get_mut(&trial.case)
            && (trial.side, &trial.variant) == (Side::Candidate, &None)
        {
            trial.side = side;
            collector.offer(&trial, offset);
        }
    }
    for (case, collector) in wanted.into_values() {
        let (found, known) = (collector.read(journal)?, case.evidence.take().unwrap_or_default());
        case.evidence = Some(Box::new(Evidence {
            baseline: found.baseline.or(known.baseline),
            candidate: found.candidate.or(known.candidate),
        }));
    }
    Ok(())
}

fn pair(old: &CaseReport, new: &CaseReport) -> CaseReport {
    let (baseline, candidate) = (old.result.candidate, new.result.candidate);
    let finding = match baseline.score.zip(candidate.score).map(|(old, new)| new - old) {
        None => Finding::Unmeasured,
        Some(gain) if gain < -1e-4 => Finding::Suspected,
        Some(gain) if gain > 1e-4 => Finding::Improved,
        _ if candidate.passed == candidate.trials => Finding::Passed,
        _ if candidate.passed == 0 => Finding::KnownFailure,
        _ => Finding::Flaky,
    };
    let excerpt = |case: &CaseReport| case.evidence.as_ref()?.candidate.clone();
    let evidence = Evidence { baseline: excerpt(old), candidate: excerpt(new) };
    let (id, baseline) = (new.result.id.clone(), Some(baseline));
    CaseReport {
        result: CaseResult { id, finding, red: false, baseline, snapshot: None, candidate },
        latency_us: [old.latency_us[1], new.latency_us[1]],
        cost: [old.cost[1], new.cost[1]],
        evidence: (evidence != Evidence::default()).then(|| Box::new(evidence)),
        ..new.clone()
    }
}

/// The weight and both sides' counts of each case that both runs measured.
fn measured(cases: &[&CaseReport]) -> impl Iterator<Item = (f64, [Counts; 2])> + Clone {
    let cases = cases.iter().filter(|case| case.result.finding != Finding::Unmeasured);
    cases.map(|CaseReport { weight, result, .. }| {
        (weight.unwrap_or(1.0), [result.baseline.unwrap_or_default(), result.candidate])
    })
}

fn summary(cases: &[&CaseReport], side: Side) -> Summary {
    let (mut summary, mut weights, mut total) = (Summary::default(), 0.0, 0.0);
    for (weight, sides) in measured(cases) {
        let Counts { passed, trials, score, .. } = sides[side as usize];
        summary.cases += 1;
        summary.passed += usize::from(passed * 2 > trials);
        summary.trials += trials as usize;
        weights += weight;
        total += weight * score.unwrap_or(0.0);
    }
    Summary { score: (weights > 0.0).then(|| total / weights), ..summary }
}

fn group(cases: &[&CaseReport]) -> Group {
    let [baseline, candidate] = [Side::Baseline, Side::Candidate].map(|side| summary(cases, side));
    Group { baseline: Some(baseline), candidate }
}

/// The weighted mean of the cases' differences, with the interval that their spread gives.
fn difference(cases: &[&CaseReport]) -> Option<Difference> {
    let gains = measured(cases)
        .map(|(weight, [old, new])| (weight, new.score.unwrap_or(0.0) - old.score.unwrap_or(0.0)));
    let count = Some(gains.clone().count() as f64).filter(|count| *count > 1.0)?;
    let weights: f64 = gains.clone().map(|(weight, _)| weight).sum();
    let estimate = gains.clone().map(|(weight, gain)| weight * gain).sum::<f64>() / weights;
    let squares: f64 = gains.map(|(weight, gain)| (weight * (gain - estimate)).powi(2)).sum();
    let margin = student_t(count - 1.0) * (squares * count / (count - 1.0)).sqrt() / weights;
    Some(Difference {
        against: Against::Live,
        estimate,
        low: (estimate - margin).max(-1.0),
        high: (estimate + margin).min(1.0),
        detectable_drop: 0.0,
    })
}

/// The standard errors on each side of a 95% interval with these degrees of freedom, to within 0.004
/// (Abramowitz and Stegun, 26.7.5).
fn student_t(freedom: f64) -> f64 {
    match freedom {
        ..=1.0 => 12.706,
        ..=2.0 => 4.303,
        _ => [1.59, 2.556, 2.8225, 2.3723, 1.96].iter().fold(0.0, |sum, term| sum / freedom + term),
    }
}
