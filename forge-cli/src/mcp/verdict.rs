//! A run's verdict, told anew from its visible cases. A report's own reasons, notes and findings
//! name checks and quote errors, so none of its text is taken.

use forge_harness::agent::Spec;
use forge_harness_core::Digest;
use forge_harness_gate::{CaseResult, Counts, Finding, Verdict};
use forge_harness_store::report::Report;
use serde::{Serialize, Serializer};

use super::{
    answers::{Found, Judged, Trials},
    built::Built,
    trouble::Result,
    visible::{CaseId, Visible},
};

const MOST_FINDINGS: usize = 50;

/// One ground for a verdict. A count is of visible cases.
#[derive(Debug, thiserror::Error)]
pub enum Reason {
    #[error("critical failures: {0}")]
    Critical(usize),
    #[error("regressions: {0}")]
    Regressions(usize),
    #[error("must_pass or new cases that mostly fail: {0}")]
    Broken(usize),
    #[error("cases that could not be measured: {0}; `run_agent` shows an error of the agent's own")]
    Unmeasured(usize),
    #[error("there is no baseline agent and no snapshot; ask the user to record one")]
    NoBaseline,
    #[error("the snapshot is out of date; ask the user to review it")]
    OutOfDate,
    #[error("no visible case rejects by itself; the total, a limit or another case does")]
    Elsewhere,
    #[error(
        "it could not be judged, as when the budget has no room for it; `run_agent` shows whether the agent answers, and the run's report shows the user why"
    )]
    Unjudged,
    #[error("the candidate is shown to be better")]
    Better,
    #[error("not shown to be worse, nor better")]
    NoChange,
    #[error("not shown to be worse; only a run of every case can promote")]
    Partial,
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The run with this id, or the last.
pub fn read(built: &Built, id: Option<&str>) -> Result<Judged> {
    let ((report, header), visible) = (built.runs().report(id)?, &built.visible);
    let results = report.cases.iter().map(|case| &case.result);
    let mut cases: Vec<_> = results.filter_map(|it| Some((visible.case(&it.id)?, it))).collect();
    let spec = Spec::read(built.spec()).ok().map(|spec| Digest::of(spec.text()));
    let mut judged = Judged {
        run: header.run,
        verdict: report.verdict,
        reasons: reasons(&report, &cases),
        spec_changed: header.inputs.spec != spec,
        cases: cases.len(),
        score: score(visible, &cases, |it| it.candidate.score),
        baseline_score: score(visible, &cases, |it| it.baseline?.score),
        findings: Vec::new(),
        more_findings: 0,
    };
    cases.retain(|(_, it)| it.finding != Finding::Passed);
    let rank = |it: &CaseResult| (!it.red, it.candidate.score.unwrap_or(0.0));
    cases.sort_by(|(_, a), (_, b)| rank(a).0.cmp(&rank(b).0).then(rank(a).1.total_cmp(&rank(b).1)));
    judged.more_findings = cases.len().saturating_sub(MOST_FINDINGS);
    judged.findings.extend(cases.into_iter().take(MOST_FINDINGS).map(|(case, it)| Found {
        case,
        finding: word(&it.finding),
        candidate: trials(it.candidate),
        baseline: it.baseline.map(trials),
    }));
    Ok(judged)
}

fn reasons(report: &Report, cases: &[(CaseId, &CaseResult)]) -> Vec<Reason> {
    let counted = |reason: fn(usize) -> Reason, is: fn(&CaseResult) -> bool| {
        Some(cases.iter().filter(|(_, it)| is(it)).count()).filter(|&count| count > 0).map(reason)
    };
    let (found, otherwise) = match report.verdict {
        Verdict::Promote => return vec![Reason::Better],
        Verdict::Hold if report.partial => return vec![Reason::Partial],
        Verdict::Hold => return vec![Reason::NoChange],
        Verdict::Reject => (
            [
                counted(Reason::Critical, |it| {
                    it.red && matches!(it.finding, Finding::CriticalFailure(_))
                }),
                counted(Reason::Regressions, |it| it.red && it.finding.is_regression()),
                counted(Reason::Broken, |it| it.finding == Finding::MustPassBroken),
            ],
            Reason::Elsewhere,
        ),
        Verdict::Invalid => {
            let stored = report.cases.iter().any(|case| case.result.baseline.is_some());
            (
                [
                    counted(Reason::Unmeasured, |it| it.finding == Finding::Unmeasured),
                    (report.baseline.name.is_none() && !stored).then_some(Reason::NoBaseline),
                    report.changes.is_out_of_date().then_some(Reason::OutOfDate),
                ],
                Reason::Unjudged,
            )
        }
    };
    let found: Vec<_> = found.into_iter().flatten().collect();
    if found.is_empty() { vec![otherwise] } else { found }
}

fn score(
    visible: &Visible,
    cases: &[(CaseId, &CaseResult)],
    of: fn(&CaseResult) -> Option<f64>,
) -> Option<f64> {
    let scored = cases.iter().filter_map(|(case, it)| Some((visible.weight(case), of(it)?)));
    let (sum, weights) = scored.fold((0.0, 0.0), |all, it| (all.0 + it.0 * it.1, all.1 + it.0));
    (weights > 0.0).then(|| sum / weights)
}

fn trials(counts: Counts) -> Trials {
    let Counts { passed, trials, errors, .. } = counts;
    Trials { passed, failed: trials.saturating_sub(passed), errors }
}

/// Its kind alone, as its `Display` names checks.
fn word(finding: &Finding) -> &'static str {
    match finding {
        Finding::Passed => "passed",
        Finding::KnownFailure => "known_failure",
        Finding::Fixed => "fixed",
        Finding::Improved => "improved",
        Finding::Flaky => "flaky",
        Finding::Suspected => "suspected",
        Finding::Regressed(_) => "regressed",
        Finding::Accepted => "accepted",
        Finding::MustPassBroken => "must_pass_broken",
        Finding::CriticalFailure(_) => "critical_failure",
        Finding::Unmeasured => "unmeasured",
    }
}
