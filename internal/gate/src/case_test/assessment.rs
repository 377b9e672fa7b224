//! Applies the accept entries to one case's test results, and gives its finding.

use super::{critical, drops::DropTests, fixes::FixTests, reach};
use crate::{
    Accept, Against, CaseResult, Counts, CriticalFailure, Finding, Regression, Side, StoredCheck,
    TOLERANCE,
    experiment::{CaseData, Reach},
    stats::sequential::TestState,
};

/// All that counts against the candidate in one case. Its [`Finding`] names only the most severe.
#[derive(Default)]
pub struct Assessment {
    /// A critical failure that the policy does not allow.
    pub critical: bool,
    /// A proven regression that no entry accepts.
    pub regression: Option<Regression>,
    /// A proven failure of `must_pass` that no entry accepts.
    pub must_pass_broken: bool,
    /// Whether the regression is against the snapshot alone, and the base has it too.
    pub base_fell_too: bool,
    /// Whether it is below the snapshot only because the model has changed.
    pub has_drifted: bool,
    suspected: bool,
    /// The positions in the policy of the accept entries that covered something.
    pub accepts_used: Vec<usize>,
}

impl Assessment {
    pub fn of(case: &CaseData, drops: &DropTests) -> Self {
        let design = case.design;
        let mut this = Self { critical: critical::rejects(case), ..Self::default() };
        let Some(drops) = drops.results(case) else { return this };
        let find_entry = |fits: &dyn Fn(&Accept) -> bool| accept_covering(case, fits);
        for (against, change) in Against::BOTH.into_iter().zip(&drops.regressions) {
            let shared = || against == Against::Snapshot && base_fell_too(case);
            // What was edited has no stored score any more, so there the base may acquit.
            let is_outdated = case.info.edit.as_ref().is_some_and(|edit| {
                !change.checks.iter().any(|&key| edit.same_checks.contains(case.check_id(key)))
            });
            if change.state != TestState::Proven || (is_outdated && shared()) {
                continue;
            }
            // A bad spell may be over before the base's trials show it, but then the pairs are alike.
            let is_like_base = case.screened().suspect && drops.states()[0] == TestState::Cleared;
            if against == Against::Snapshot
                && (shared() || is_like_base)
                && reach::base_replays(case)
            {
                this.has_drifted = true;
                continue;
            }
            let checks = case.check_names(change.checks.iter().copied());
            let own = find_entry(&|it| it.holds(against, &design.baselines) && it.covers(&checks));
            match own.or_else(|| suite_accept_covering(case, against)) {
                Some(position) => this.accepts_used.push(position),
                None if this.regression.is_some() => {}
                None => {
                    (this.regression, this.base_fell_too) =
                        (Some(Regression { against, checks }), shared());
                }
            }
        }
        if drops.must_pass == TestState::Proven {
            match find_entry(&|entry| !entry.has_lapsed(&design.baselines)) {
                Some(position) => this.accepts_used.push(position),
                None => this.must_pass_broken = true,
            }
        }
        let unsettled = |state: &_| matches!(state, TestState::Suspected | TestState::Open(_));
        Self { suspected: drops.states().iter().any(unsettled), ..this }
    }

    /// The case's result. It is red only if it fails the run whatever the other cases did.
    pub fn result(&self, case: &CaseData, fixes: &FixTests) -> CaseResult {
        let stored = case.stored().map(|stored| Counts::from(&stored.total));
        let ran_live = !case.scored(Side::Baseline).is_empty();
        let (candidate, not_reached) =
            (case.counts(Side::Candidate), case.reach() == Reach::NotReached);
        let (baseline, snapshot) = if not_reached {
            (Some(candidate), stored)
        } else if case.primary() == Some(Against::Live) || ran_live {
            (Some(case.counts(Side::Baseline)), stored)
        } else {
            (stored, None)
        };
        let mixed = |counts: Counts| counts.passed > 0 && counts.passed < counts.trials;
        let finding = if self.critical {
            Finding::CriticalFailure(Box::new(CriticalFailure {
                failed: critical::failures(case, Side::Candidate),
                checks: case.check_names(critical::failed_checks(case, Side::Candidate)),
                regressed: self.regression.is_some(),
            }))
        } else if let Some(regression) = &self.regression {
            Finding::Regressed(Box::new(regression.clone()))
        } else if self.must_pass_broken {
            Finding::MustPassBroken
        } else if !case.is_measured() {
            Finding::Unmeasured
        } else if !self.accepts_used.is_empty() {
            Finding::Accepted
        } else if self.suspected {
            Finding::Suspected
        } else if fixes.is_proven(case.index) && candidate.passed > 0 {
            Finding::Fixed
        } else if mixed(candidate) || baseline.is_some_and(mixed) {
            Finding::Flaky
        } else if candidate.passed == 0 {
            Finding::KnownFailure
        } else if baseline.is_some_and(|it| it.passed == 0 && it.score < candidate.score) {
            Finding::Improved
        } else {
            Finding::Passed
        };
        let red = self.critical || self.must_pass_broken || critical::is_unchecked(case);
        let id = case.info.id.clone();
        CaseResult { id, finding, red, baseline, snapshot, candidate, not_reached }
    }
}

/// Whether the base's score is nearer to the candidate's than to the snapshot's.
fn base_fell_too(case: &CaseData) -> bool {
    let score = |side| case.counts(side).score;
    let scores = score(Side::Baseline).zip(score(Side::Candidate)).zip(case.stored());
    case.design.baselines.base.is_some()
        && scores.is_some_and(|((base, candidate), it)| base * 2.0 <= candidate + it.total.mean)
}

/// The position of an accept entry for this case that `fits`, and that allows its scores.
///
/// An entry's `down_to` is the worst trial of the run that it was written for. Noise will give a
/// worse one some day, so the entry applies until every trial is worse.
pub fn accept_covering(case: &CaseData, fits: impl Fn(&Accept) -> bool) -> Option<usize> {
    let best = || case.scored(Side::Candidate).iter().map(|it| it.score).fold(0.0, f64::max);
    let mut entries = case.design.case_accepts(case.index);
    entries.find(|(_, it)| best() >= it.down_to - TOLERANCE && fits(it)).map(|found| found.0)
}

/// The position of an accept entry for the suite's score that also covers this case's regression.
///
/// A drop spread over the suite consists of cases that flake more, and chance picks which of them a
/// run proves. So the entry covers a case that matches its baseline in a quarter of its trials.
pub fn suite_accept_covering(case: &CaseData, against: Against) -> Option<usize> {
    let (position, _) = case.design.suite_accepts(against).next()?;
    let before = match against {
        Against::Live => case.counts(Side::Baseline).score?,
        Against::Snapshot => case.stored()?.total.mean,
    };
    let trials = case.scored(Side::Candidate);
    let matching = trials.iter().filter(|trial| trial.score >= before - TOLERANCE).count();
    (matching * 4 >= trials.len() && matching < trials.len()).then_some(position)
}

/// The entry that would accept a case as it is now. It lists every check that lost any points,
/// since chance picks which of them a run proves.
pub fn proposed_accept(case: &CaseData) -> Accept {
    let trials = case.scored(Side::Candidate);
    let worst = trials.iter().map(|trial| trial.score).fold(1.0, f64::min);
    let live = case.tally_checks(case.scored(Side::Baseline));
    let baselines = [&live[..], case.stored().map_or(&[][..], |stored| &stored.checks)];
    let lower = trials.iter().flat_map(|trial| case.checks(trial)).filter(|check| {
        let mut before =
            baselines.iter().flat_map(|it| StoredCheck::find(it, case.check_id(check.key)));
        before.any(|before| before.tally.max - f64::from(check.score) > TOLERANCE)
    });
    let checks = case.check_names(lower.map(|check| check.key));
    Accept { checks, ..Accept::propose(Some(&case.info.id), worst, &case.design.baselines) }
}
