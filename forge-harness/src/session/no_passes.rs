//! A baseline that passes nothing can't be fallen below, so it would hold any agent for ever.

use crate::{
    gate::Counts,
    report::{Report, inert},
};

/// Whether no agent and no snapshot in a report of the whole suite has one trial that passed.
pub fn in_whole(report: &Report) -> bool {
    let passed = |counts: &Counts| counts.passed > 0;
    let mut results = report.cases.iter().map(|case| &case.result);
    !report.partial
        && !results
            .any(|it| it.baseline.iter().chain(&it.snapshot).chain([&it.candidate]).any(passed))
}

/// Makes the run invalid, and quotes an answer, which usually tells what is broken.
pub fn refuse(report: &mut Report) {
    let mut evidence = report.cases.iter().filter_map(|case| case.evidence.as_ref());
    let answer = evidence.find_map(|it| it.candidate.as_ref()?.answer.as_deref());
    let answer = answer.map(|answer| format!(" (one answer was {:?})", inert::clip(answer, 200)));
    report.invalidate(format!(
        "no case passes{}, and a baseline that passes nothing would hold any agent; \
         mend the agent, or set `allow_no_passes = true`",
        answer.unwrap_or_default()
    ));
}
