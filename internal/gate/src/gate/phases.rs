//! Takes a run through its phases, and plans the trials that each test asks for.

use super::Gate;
use crate::{
    Against, Purpose, Sharding,
    case_test::{
        Assessment, DropTests, FixTests, SecondLook,
        reach::{self, Replaying},
        screening::{Screening, screen},
    },
    decide::unmeasurable_reasons,
    drift::{Cause, DriftTest},
    experiment::Reach,
    solid_cases::SolidCasesTest,
    suite_test::SuiteTest,
};

/// In order. A phase ends when none of its trials is pending. The gate goes through them again, with
/// the trials that it has, when the base joins the rounds, after a recording, and when it hears of
/// edited cases.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GatePhase {
    /// Replaying, screening, and confirming each drop as soon as it is seen.
    Drops,
    /// Confirming the rises that may promote by themselves.
    Fixes,
    /// Bringing every case up to this many trials, for the test of the suite.
    Rounds(u32),
    /// Running fresh pairs of the solid cases, if they look worse together.
    SolidCases,
    /// Running fresh rounds of both agents, if the model may be why the score is below the snapshot's.
    Drift,
    /// Running fresh pairs of the suspects that a worse provider may have hidden.
    SecondLook,
    /// Confirming the other rises once the verdict is known, so that the report can name them.
    Naming,
    /// Running the trials for a snapshot. Only [`Gate::record`] enters it.
    Recording,
    Finished,
}

impl Gate {
    /// Enters the results that have come, and starts the next phase whenever none is pending.
    pub(super) fn advance(&mut self) {
        loop {
            if let Some((id, measurement)) = self.queue.take_result() {
                self.experiment.enter(id, &measurement);
                self.follow_up(id.case);
            } else if self.queue.is_drained() && !self.is_finished() {
                self.phase = self.start_next_phase();
            } else {
                return;
            }
        }
    }

    /// Tests a case once all of its planned trials are in.
    fn follow_up(&mut self, index: usize) {
        let case = self.experiment.case(index);
        match self.phase {
            _ if !case.is_idle() => {}
            GatePhase::Drops if case.reach() == Reach::Unknown => self.replay(index),
            GatePhase::Drops if !case.is_screened() => self.screen(index),
            GatePhase::Drops => self.confirm_drop(index),
            GatePhase::Fixes | GatePhase::Naming => self.confirm_fix(index),
            _ => {}
        }
    }

    pub(super) fn replay(&mut self, case: usize) {
        match reach::test(&self.experiment.case(case)) {
            Replaying::Needs(wanted) => {
                self.queue.top_up_replays(&mut self.experiment, case, wanted)
            }
            Replaying::Done(reach, kept) => {
                self.experiment.set_reach(case, reach, kept);
                self.plan_round(case, 1, Purpose::Screen);
                self.follow_up(case);
            }
        }
    }

    fn screen(&mut self, case: usize) {
        match screen(&self.experiment.case(case)) {
            Screening::Needs(wanted) => return self.top_up(case, wanted, Purpose::Confirm),
            Screening::Done(screened) => self.experiment.set_screened(case, Some(screened)),
        }
        let wanted = self.drops.screen(&self.experiment.case(case));
        self.top_up(case, wanted, Purpose::Confirm);
        if self.drops.all_screened() {
            // The number of suspects is final now, and so is the threshold that each must cross.
            let mut idle: Vec<_> = self.drops.suspects().collect();
            idle.retain(|&case| self.experiment.case(case).is_idle());
            idle.into_iter().for_each(|case| self.confirm_drop(case));
        }
    }

    fn confirm_drop(&mut self, case: usize) {
        let wanted = self.drops.retest(&self.experiment.case(case));
        self.top_up(case, wanted, Purpose::Confirm);
    }

    fn confirm_fix(&mut self, case: usize) {
        let wanted = self.fixes.retest(&self.experiment.case(case));
        self.top_up(case, wanted, Purpose::Confirm);
    }

    fn start_next_phase(&mut self) -> GatePhase {
        match self.phase {
            GatePhase::Drops => {
                let measurable = self.is_measurable();
                self.fixes = FixTests::new(&self.experiment, &self.drops, measurable);
                self.fixes.cases().into_iter().for_each(|case| self.confirm_fix(case));
                GatePhase::Fixes
            }
            GatePhase::Fixes => self.end_round(1),
            GatePhase::Rounds(round) => self.end_round(round),
            GatePhase::SolidCases => self.test_solid_cases(),
            GatePhase::Drift => self.test_drift(),
            GatePhase::SecondLook => self.look_again(),
            GatePhase::Recording => self.record_round(),
            GatePhase::Naming | GatePhase::Finished => GatePhase::Finished,
        }
    }

    fn end_round(&mut self, round: u32) -> GatePhase {
        self.experiment.rounds = round;
        let next = Some(self.min_rounds).filter(|&least| round < least).or_else(|| {
            self.suite = SuiteTest::run(&self.experiment, &self.drops, &self.fixes);
            self.suite.needs_round.then_some(round + 1)
        });
        if !self.is_measurable() {
            return GatePhase::Finished;
        }
        if let Some(next) = next {
            let design = &self.experiment.design;
            if self.min_rounds == 1 && design.looks_harder() && !design.defers_base() {
                self.experiment.pair_further_rounds();
            }
            self.plan_rounds(next, Purpose::Extend);
            return GatePhase::Rounds(next);
        }
        // Gains elsewhere may outweigh what the solid cases lost, which only the rounds could tell.
        let looks_higher = self.suite.looks_higher || self.suite.higher;
        if !looks_higher && self.drift.is_none() && !self.is_worse_than_live() {
            self.solid_cases = SolidCasesTest::new(&self.experiment, &self.drops);
        }
        GatePhase::SolidCases
    }

    fn test_solid_cases(&mut self) -> GatePhase {
        let batch = self.solid_cases.next_batch(&self.experiment);
        if !batch.is_empty() {
            self.confirm_all(batch);
            return GatePhase::SolidCases;
        }
        let is_below_snapshot = self.suite.score_drops[Against::Snapshot as usize].is_shown();
        if is_below_snapshot && self.drift.is_none() && !self.is_worse_than_live() {
            self.drift = DriftTest::new(&self.experiment, &self.drops);
            return GatePhase::Drift;
        }
        self.trace_causes()
    }

    fn test_drift(&mut self) -> GatePhase {
        let Some(drift) = &mut self.drift else { return self.trace_causes() };
        let round = drift.next_round(&self.experiment);
        match drift.cause {
            None => {
                self.confirm_all(round);
                GatePhase::Drift
            }
            Some(Cause::Model) => {
                self.experiment.has_drifted = true;
                self.end_round(self.experiment.rounds)
            }
            Some(Cause::Change | Cause::Unknown) => self.trace_causes(),
        }
    }

    fn trace_causes(&mut self) -> GatePhase {
        if self.needs_base_in_rounds() {
            self.experiment.live_in_rounds = true;
            return self.start_over();
        }
        if self.second_look.is_none() && !self.suite.is_lower() && !self.is_worse_than_live() {
            let is_noisier = self.solid_cases.has_run();
            self.second_look = Some(SecondLook::new(&self.experiment, &self.drops, is_noisier));
        }
        GatePhase::SecondLook
    }

    fn look_again(&mut self) -> GatePhase {
        let look = self.second_look.iter().map(|look| look.test(&self.experiment, &mut self.drops));
        let batch: Vec<_> = look.flatten().collect();
        if !batch.is_empty() {
            self.confirm_all(batch);
            return GatePhase::SecondLook;
        }
        if self.should_name_fixes() {
            self.fixes.select_all_rises(&self.experiment);
            self.fixes.cases().into_iter().for_each(|case| self.confirm_fix(case));
        }
        GatePhase::Naming
    }

    fn record_round(&mut self) -> GatePhase {
        let (goes_on, mut has_news) = (self.recorder.next_round(&self.experiment), false);
        for case in 0..self.cases().len() {
            let trials = self.recorder.trials(case).unwrap_or(0);
            if goes_on {
                self.top_up(case, [0, trials], Purpose::Record);
            } else if trials > self.experiment.case(case).recorded() {
                has_news |= trials > self.experiment.rounds;
                self.experiment.set_recorded(case, trials);
            }
        }
        match goes_on {
            true => GatePhase::Recording,
            false if has_news && self.experiment.primary().is_some() => self.start_over(),
            false => GatePhase::Finished,
        }
    }

    /// Runs every test again. They read the trials that there are before they ask for more.
    pub(super) fn start_over(&mut self) -> GatePhase {
        self.min_rounds = std::mem::replace(&mut self.experiment.rounds, 1);
        self.drops = DropTests::new(&self.experiment);
        (self.phase, self.solid_cases) = (GatePhase::Drops, SolidCasesTest::default());
        (0..self.cases().len()).for_each(|case| self.experiment.set_screened(case, None));
        self.plan_rounds(1, Purpose::Extend);
        (0..self.cases().len()).for_each(|case| self.follow_up(case));
        GatePhase::Drops
    }

    /// Whether the suite's score differs from the snapshot's, and only the base can tell if the change
    /// did that. A weakened check raises both, and a model that a variable picks lowers both.
    fn needs_base_in_rounds(&self) -> bool {
        let (experiment, policy) = (&self.experiment, self.policy());
        let rose = self.suite.higher && !policy.partial;
        let waiting = experiment.design.has_live() && !experiment.live_in_rounds;
        let moved = (rose || self.suite.is_lower()) && !self.is_worse_than_live();
        waiting && moved && policy.reruns && policy.traces_causes && self.is_measurable()
    }

    /// Whether trials of the live baseline have already rejected the candidate.
    fn is_worse_than_live(&self) -> bool {
        let regressed = |case: &usize| {
            let regression = Assessment::of(&self.experiment.case(*case), &self.drops).regression;
            regression.is_some_and(|it| it.against == Against::Live)
        };
        self.solid_cases.shown.is_some()
            || self.drift.as_ref().is_some_and(|drift| drift.cause == Some(Cause::Change))
            || self.suite.score_drops[Against::Live as usize].is_shown()
            || self.drops.suspects().filter(regressed).count() > self.policy().allow_regressions
    }

    /// Naming fixes costs calls, so it needs a proven change, which one shard can't know of.
    fn should_name_fixes(&self) -> bool {
        let policy = self.policy();
        let found_change = (self.suite.higher || self.drops.any_proven()) && !self.suite.is_lower();
        let wanted = policy.traces_causes && policy.sharding == Sharding::Off;
        wanted && found_change && self.fixes.cases().is_empty() && self.is_measurable()
    }

    /// Whether more trials could still give a valid verdict.
    fn is_measurable(&self) -> bool {
        unmeasurable_reasons(&self.experiment).is_empty()
    }

    fn plan_rounds(&mut self, rounds: u32, purpose: Purpose) {
        (0..self.cases().len()).for_each(|case| self.plan_round(case, rounds, purpose));
    }

    pub(super) fn plan_round(&mut self, case: usize, rounds: u32, purpose: Purpose) {
        self.top_up(case, self.experiment.case(case).trials_for(rounds), purpose);
    }

    fn confirm_all(&mut self, wanted: Vec<(usize, [u32; 2])>) {
        wanted.into_iter().for_each(|(case, wanted)| self.top_up(case, wanted, Purpose::Confirm));
    }

    fn top_up(&mut self, case: usize, wanted: [u32; 2], purpose: Purpose) {
        self.queue.top_up(&mut self.experiment, case, wanted, purpose);
    }
}
