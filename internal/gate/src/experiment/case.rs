//! A read-only view of one case and its trials, which is what the tests of the gate work on.

use std::borrow::Cow;

use super::trials::{
    CaseTrials, CheckKey, CheckTable, ObservedTrial, PackedCheck, Reach, Screened, TrialStatus,
};
use crate::{
    Against, CaseInfo, CheckId, Counts, Side, StoredCase, StoredCheck, TOLERANCE, Tally,
    design::Design, stats::stratified::Moments,
};

pub struct CaseData<'a> {
    /// The case's position in the gate's list.
    pub index: usize,
    pub info: &'a CaseInfo,
    pub design: &'a Design,
    pub(super) trials: &'a CaseTrials,
    pub(super) table: &'a CheckTable,
    /// How many whole rounds count.
    pub rounds: u32,
    /// Whether the live baseline takes part in them.
    pub live_in_rounds: bool,
}

impl<'a> CaseData<'a> {
    pub fn stored(&self) -> Option<&'a StoredCase> {
        self.info.stored.as_ref()
    }

    /// The stored scores that screening goes by. Where the base waits for a doubt, an edited case's
    /// old line must not be what clears it.
    pub fn expected(&self) -> Option<&'a StoredCase> {
        self.stored().filter(|_| self.live_in_rounds || self.info.edit.is_none())
    }

    /// See [`Sharding::family`](crate::Sharding::family).
    pub fn family(&self) -> usize {
        self.design.policy.sharding.family(&self.info.id)
    }

    /// Whether none of its trials is pending.
    pub fn is_idle(&self) -> bool {
        self.trials.pending == 0
    }

    pub fn reach(&self) -> Reach {
        self.trials.replays.as_ref().map_or(Reach::Reached, |replays| replays.reach)
    }

    /// A side's replays of the recording, pending ones and errors included.
    pub fn replays(&self, side: Side) -> &'a [ObservedTrial] {
        self.trials.replays.as_ref().map_or(&[], |replays| &replays.sides[side as usize])
    }

    pub fn is_screened(&self) -> bool {
        self.trials.screened.is_some()
    }

    pub fn screened(&self) -> Screened {
        self.trials.screened.unwrap_or_default()
    }

    /// How many trials screening read, by [`Side`]. Those after them are fresh.
    pub fn screening_trials(&self) -> [usize; 2] {
        let replaced = usize::from(self.cached_failure_hides_drop());
        [usize::from(self.live_in_rounds) + replaced, self.screened().trials as usize]
    }

    /// Whether both sides lost points at first, and the baseline's trial came from the cache. That
    /// stale failure could hide a regression, so the baseline's next trial takes its place.
    pub fn cached_failure_hides_drop(&self) -> bool {
        let lost_points = |trial: &ObservedTrial| trial.score < 1.0 - TOLERANCE;
        self.scored(Side::Baseline).first().is_some_and(|it| it.cached && lost_points(it))
            && self.scored(Side::Candidate).first().is_some_and(lost_points)
    }

    /// How many of the candidate's trials were run for a snapshot.
    pub fn recorded(&self) -> u32 {
        self.trials.recorded
    }

    /// Whether an error leaves it unmeasured.
    pub fn has_error(&self) -> bool {
        self.trials.has_error != [self.base_failed(), false]
    }

    /// Whether a trial of the base met an error, so that the snapshot decides this case.
    pub fn base_failed(&self) -> bool {
        self.trials.has_error[Side::Baseline as usize] && self.design.has_base_and_snapshot()
    }

    pub fn is_measured(&self) -> bool {
        self.trials.started && !self.has_error()
    }

    /// The baseline that a fix of this case is measured from.
    pub fn primary(&self) -> Option<Against> {
        self.design.primary(self.live_in_rounds && !self.base_failed())
    }

    /// A side's trials in order, pending ones and errors included.
    pub fn all(&self, side: Side) -> &'a [ObservedTrial] {
        &self.trials.sides[side as usize]
    }

    /// A side's trials up to the first that has no score.
    pub fn scored(&self, side: Side) -> &'a [ObservedTrial] {
        let all = self.all(side);
        if self.trials.pending == 0 && !self.trials.has_error[side as usize] {
            return all;
        }
        &all[..all.iter().take_while(|trial| trial.is_scored()).count()]
    }

    /// At most `count` of the [scored](Self::scored) trials.
    pub fn first(&self, side: Side, count: u32) -> &'a [ObservedTrial] {
        let scored = self.scored(side);
        if scored.len() > count as usize { &scored[..count as usize] } else { scored }
    }

    /// A side's sample for a test of the whole suite: its first trial for each whole round,
    /// whatever that was run for, or all that were recorded. Adding a suspect's further trials would
    /// favour the side that was unlucky in screening.
    pub fn in_rounds(&self, side: Side) -> &'a [ObservedTrial] {
        match side {
            // The two agents are the same here.
            _ if self.reach() == Reach::NotReached => self.first(Side::Candidate, self.rounds),
            Side::Baseline if self.live_in_rounds => self.first(side, self.rounds),
            Side::Baseline => &[],
            Side::Candidate => self.first(side, self.rounds.max(self.recorded())),
        }
    }

    /// A side's sample for comparing scores: the trials [`in_rounds`](Self::in_rounds), less a cached
    /// one once there are fresh ones. Where the rounds were run in pairs, it is those pairs.
    pub fn fresh(&self, side: Side) -> Cow<'a, [ObservedTrial]> {
        if let Some(starts) = self.trials.second_round.filter(|_| self.recorded() == 0) {
            let is_cached = |side| self.all(side).first().is_some_and(|trial| trial.cached);
            let counts = self.rounds == 1 || !Side::BOTH.into_iter().any(is_cached);
            let later = self.scored(side).iter().skip(starts[side as usize] as usize);
            let first = self.first(side, counts.into()).iter();
            return first.chain(later.take(self.rounds as usize - 1)).cloned().collect();
        }
        match self.in_rounds(side) {
            [first, fresh @ ..] if first.cached && !fresh.is_empty() => fresh.into(),
            trials => trials.into(),
        }
    }

    /// How many trials it has in all once this many whole rounds are run, by [`Side`].
    pub fn trials_for(&self, rounds: u32) -> [u32; 2] {
        match self.trials.second_round {
            Some(starts) if rounds > 1 => starts.map(|start| start + rounds - 1),
            _ => [if self.live_in_rounds { rounds } else { 0 }, rounds],
        }
    }

    /// Whether it passed at least 9 in 10 of its stored trials.
    pub fn is_solid(&self) -> bool {
        self.stored().is_some_and(|stored| stored.total.passed * 10 >= stored.total.trials * 9)
    }

    /// The moments of `value` for a baseline and for the candidate, over the fresh trials of the
    /// whole rounds. A snapshot's are those of its scores.
    pub fn moments(
        &self,
        against: Against,
        value: impl Fn(&ObservedTrial) -> f64,
    ) -> Option<[Moments; 2]> {
        let of = |side| Moments::of(self.fresh(side).iter().map(&value));
        let before = match against {
            Against::Live => of(Side::Baseline)?,
            Against::Snapshot => self.stored()?.total.moments(),
        };
        Some([before, of(Side::Candidate)?])
    }

    /// The same against the snapshot, for one check.
    pub fn check_moments(&self, id: &CheckId) -> Option<[Moments; 2]> {
        let before = StoredCheck::find(&self.stored()?.checks, id)?.tally.moments();
        let trials = self.fresh(Side::Candidate);
        let checks = trials.iter().flat_map(|trial| self.checks(trial));
        let own = checks.filter(|check| self.check_id(check.key) == id);
        Some([before, Moments::of(own.map(|check| check.score.into()))?])
    }

    pub fn counts(&self, side: Side) -> Counts {
        let (mut counts, mut sum) = (Counts::default(), 0.0);
        for trial in self.all(side) {
            match trial.status {
                TrialStatus::Pending => {}
                TrialStatus::Error => counts.errors += 1,
                TrialStatus::Scored(_) => counts.trials += 1,
            }
            counts.passed += u32::from(trial.passed);
            sum += trial.score;
        }
        Counts { score: (counts.trials > 0).then(|| sum / f64::from(counts.trials)), ..counts }
    }

    /// Whether a side's answer or score differed between its trials.
    pub fn varied(&self, side: Side) -> bool {
        let [first, rest @ ..] = self.scored(side) else { return false };
        rest.iter().any(|trial| {
            trial.answers != first.answers
                || trial.passed != first.passed
                || (trial.score - first.score).abs() > TOLERANCE
        })
    }

    pub fn checks(&self, trial: &ObservedTrial) -> &'a [PackedCheck] {
        self.table.get(trial.checks)
    }

    pub fn check_id(&self, key: CheckKey) -> &'a CheckId {
        self.table.id(key)
    }

    /// The names of these checks, sorted and each given once.
    pub fn check_names(&self, keys: impl IntoIterator<Item = CheckKey>) -> Vec<String> {
        let mut ids: Vec<_> = keys.into_iter().map(|key| self.check_id(key)).collect();
        ids.sort();
        ids.dedup();
        ids.iter().map(ToString::to_string).collect()
    }

    /// Each check's tally over these trials, sorted by id.
    pub fn tally_checks(&self, trials: &[ObservedTrial]) -> Vec<StoredCheck> {
        let mut checks: Vec<_> = trials.iter().flat_map(|trial| self.checks(trial)).collect();
        checks.sort_by_key(|check| self.check_id(check.key));
        let tally = |results: &[&PackedCheck]| {
            Some(StoredCheck {
                id: self.check_id(results[0].key).clone(),
                weight: results[0].weight.into(),
                critical: results.iter().any(|check| check.critical),
                tally: Tally::of(results.iter().map(|check| (check.score.into(), check.passed)))?,
            })
        };
        checks.chunk_by(|a, b| a.key == b.key).filter_map(tally).collect()
    }
}
