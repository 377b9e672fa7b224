//! A baseline that passes nothing can't be fallen below, so it would hold any agent for ever.

use forge_harness_gate::Counts;
use forge_harness_store::{
    journal::{Outcome, TrialRecord},
    report::{Report, inert},
    snapshot::Snapshot,
};

/// How the names of the checks start that an error message passes as well as a good answer does.
const ONLY_FORBID: [&str; 4] = ["not_", "never_", "no_calls", "max_"];

/// How an agent did on the trials that ask something of it, rather than only forbid something.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Demands {
    #[default]
    None,
    Unmet,
    /// At least one such trial passed.
    Met,
}

impl Demands {
    pub fn of_trial(trial: &TrialRecord) -> Self {
        Self::of(trial.checks.iter().map(|(_, check)| &*check.name), trial.outcome == Outcome::Pass)
    }

    pub fn of_snapshot(snapshot: &Snapshot) -> Self {
        let cases = snapshot.cases.values().map(|case| {
            Self::of(case.checks.iter().map(|it| &*it.stored.id.name), case.candidate.passed > 0)
        });
        cases.max().unwrap_or_default()
    }

    fn of<'a>(mut checks: impl Iterator<Item = &'a str>, passed: bool) -> Self {
        if checks.all(|name| ONLY_FORBID.iter().any(|start| name.starts_with(start))) {
            Self::None
        } else if passed {
            Self::Met
        } else {
            Self::Unmet
        }
    }
}

/// Whether a snapshot has no pass, or none that an error message would not have earned.
pub fn in_snapshot(snapshot: &Snapshot) -> bool {
    snapshot.cases.values().all(|case| case.candidate.passed == 0)
        || Demands::of_snapshot(snapshot) == Demands::Unmet
}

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
        "no case passes that an error message would not pass too{}, so no later agent could do \
         worse; mend the agent, or set `allow_no_passes = true`",
        answer.unwrap_or_default()
    ));
}
