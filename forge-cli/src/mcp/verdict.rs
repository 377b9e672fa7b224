//! Restates a run's verdict from its visible cases. No text is taken from the report, whose reasons,
//! notes and findings name checks and quote errors.

use forge_harness_agent::Spec;
use forge_harness_core::Digest;
use forge_harness_gate::{CaseResult, Counts, Finding, Verdict, weighted_mean};
use forge_harness_store::report::Report;

use super::{
    answers::{CaseFinding, RunVerdict, TrialOutcomes, VisibleReason},
    call::Result,
    suite::BuiltSuite,
    visible::VisibleCaseId,
};

const MAX_FINDINGS: usize = 50;

/// The verdict of the run whose id starts with `id`, or of the last run.
pub fn read(built: &BuiltSuite, id: Option<&str>) -> Result<RunVerdict> {
    let ((report, header), visible) = (built.runs().report(id)?, &built.visible);
    let results = report.cases.iter().map(|case| &case.result);
    let mut cases: Vec<_> = results.filter_map(|it| Some((visible.case(&it.id)?, it))).collect();
    let spec = Spec::read(built.spec()).ok().map(|spec| Digest::of(spec.text()));
    let score = |of: fn(&CaseResult) -> Option<f64>| {
        weighted_mean(cases.iter().filter_map(|(case, it)| Some((visible.weight(case), of(it)?))))
    };
    let mut judged = RunVerdict {
        run: header.run,
        verdict: report.verdict,
        reasons: reasons(&report, &cases),
        spec_changed: header.inputs.spec != spec,
        cases: cases.len(),
        score: score(|it| it.candidate.score),
        baseline_score: score(|it| it.baseline?.score),
        findings: Vec::new(),
        more_findings: 0,
    };
    cases.retain(|(_, it)| it.finding != Finding::Passed);
    let rank = |it: &CaseResult| (!it.red, it.candidate.score.unwrap_or(0.0));
    cases.sort_by(|(_, a), (_, b)| rank(a).0.cmp(&rank(b).0).then(rank(a).1.total_cmp(&rank(b).1)));
    judged.more_findings = cases.len().saturating_sub(MAX_FINDINGS);
    judged.findings.extend(cases.into_iter().take(MAX_FINDINGS).map(|(case, it)| CaseFinding {
        case,
        finding: it.finding.kind(),
        candidate: trials(it.candidate),
        baseline: it.baseline.map(trials),
    }));
    Ok(judged)
}

fn reasons(report: &Report, cases: &[(VisibleCaseId, &CaseResult)]) -> Vec<VisibleReason> {
    use VisibleReason::*;
    let count = |is: fn(&CaseResult) -> bool| {
        Some(cases.iter().filter(|(_, it)| is(it)).count()).filter(|&count| count > 0)
    };
    let mut reasons = Vec::new();
    let otherwise = match report.verdict {
        Verdict::Promote => Better,
        Verdict::Hold if report.partial => Partial,
        Verdict::Hold => NoChange,
        Verdict::Reject => {
            let critical = count(|it| it.red && matches!(it.finding, Finding::CriticalFailure(_)));
            reasons.extend(critical.map(Critical));
            reasons.extend(count(|it| it.red && it.finding.is_regression()).map(Regressions));
            reasons.extend(count(|it| it.finding == Finding::MustPassBroken).map(Broken));
            Elsewhere
        }
        Verdict::Invalid => {
            let stored = report.cases.iter().any(|case| case.result.baseline.is_some());
            reasons.extend(count(|it| it.finding == Finding::Unmeasured).map(Unmeasured));
            reasons.extend((report.baseline.name.is_none() && !stored).then_some(NoBaseline));
            reasons.extend(report.changes.is_out_of_date().then_some(OutOfDate));
            Unjudged
        }
    };
    if reasons.is_empty() { vec![otherwise] } else { reasons }
}

fn trials(counts: Counts) -> TrialOutcomes {
    let Counts { passed, trials, errors, .. } = counts;
    TrialOutcomes { passed, failed: trials.saturating_sub(passed), errors }
}
