//! Tells a baseline that passes nothing. No agent can score below one, so it would pass them all.

use forge_harness_gate::Counts;

use crate::{
    journal::{Outcome, TrialRecord},
    report::Report,
    snapshot::Snapshot,
};

/// How the names of the checks start that an error message passes as well as a good answer does.
const ONLY_FORBID: [&str; 4] = ["not_", "never_", "no_calls", "max_"];

/// How an agent did on the trials that require something of it, rather than only forbid something.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Requirements {
    #[default]
    None,
    Unmet,
    /// At least one such trial passed.
    Met,
}

impl Requirements {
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
pub fn snapshot_passes_nothing(snapshot: &Snapshot) -> bool {
    snapshot.cases.values().all(|case| case.candidate.passed == 0)
        || Requirements::of_snapshot(snapshot) == Requirements::Unmet
}

impl Report {
    /// Whether it covers the whole suite, and no trial of any agent or of the snapshot passed.
    #[doc(hidden)]
    pub fn has_no_pass(&self) -> bool {
        let passed = |counts: &Counts| counts.passed > 0;
        let mut results = self.cases.iter().map(|case| &case.result);
        !self.partial
            && !results
                .any(|it| it.baseline.iter().chain(&it.snapshot).chain([&it.candidate]).any(passed))
    }
}
