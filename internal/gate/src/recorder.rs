//! The candidate's further trials for a snapshot, and which trials the snapshot keeps.

use crate::{
    Side, StoredCase, Tally,
    design::Design,
    observations::{CaseView, Observations},
};

/// How many identical trials of every case mark an agent as steady.
pub const STEADY_TRIALS: u32 = 3;

/// How many trials a recording may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The policy's `record_trials` a case, or 3 if every case answers the same each time.
    Full,
    /// Up to 3 trials a case, and none after any case has answered differently.
    WhileSteady,
}

#[derive(Clone, Copy, Debug)]
enum RecordingPhase {
    /// Each recorded case has this many trials, run to see whether the agent is steady.
    Probing(u32),
    /// Each has `record_trials` from its start.
    Full,
}

#[derive(Debug)]
pub struct Recorder {
    depth: Depth,
    phase: RecordingPhase,
    /// For each case that is recorded, the number of the first trial that a full recording keeps.
    starts: Vec<Option<u32>>,
}

impl Recorder {
    /// A recorder of no cases.
    pub const IDLE: Self =
        Self { depth: Depth::WhileSteady, phase: RecordingPhase::Probing(1), starts: Vec::new() };

    pub fn new(
        design: &Design,
        observed: &Observations,
        cases: impl Iterator<Item = usize>,
        depth: Depth,
    ) -> Self {
        let mut starts = vec![None; observed.infos().len()];
        for case in cases.map(|index| observed.case(index)) {
            // Trials that passed a comparison are biased upwards, and a lucky snapshot rejects later
            // runs too often. So a full recording keeps only the trials that come after them.
            let compared = design.has_live() || case.stored().is_some();
            starts[case.index] =
                Some(if compared { case.all(Side::Candidate).len() as u32 } else { 0 });
        }
        Self { depth, starts, ..Self::IDLE }
    }

    /// Moves on to the next round of trials. Returns false if the recording is complete.
    pub fn next_round(&mut self, design: &Design, observed: &Observations) -> bool {
        let RecordingPhase::Probing(trials) = self.phase else { return false };
        let most = STEADY_TRIALS.min(design.policy.record_trials);
        self.phase = match (self.may_be_steady(design, observed), self.depth) {
            (true, _) if trials < most => RecordingPhase::Probing(trials + 1),
            (false, Depth::Full) => RecordingPhase::Full,
            _ => return false,
        };
        true
    }

    /// How many trials of the candidate a case needs in all, as of this round.
    pub fn trials_wanted(&self, design: &Design, case: usize) -> u32 {
        match (self.start(case), self.phase) {
            (None, _) => 0,
            (Some(_), RecordingPhase::Probing(trials)) => trials,
            (Some(start), RecordingPhase::Full) => start + design.policy.record_trials,
        }
    }

    pub fn is_steady(&self, design: &Design, observed: &Observations) -> bool {
        let probed =
            |case: CaseView<'_>| case.scored(Side::Candidate).len() as u32 >= STEADY_TRIALS;
        self.may_be_steady(design, observed)
            && observed.cases().all(|case| probed(case) || self.keeps_stored(case))
    }

    fn may_be_steady(&self, design: &Design, observed: &Observations) -> bool {
        let noisy = design.baselines.snapshot.is_some_and(|snapshot| !snapshot.steady);
        !observed
            .cases()
            .any(|case| case.varied(Side::Candidate) || (noisy && self.keeps_stored(case)))
    }

    /// Whether a case keeps the scores that the snapshot has for it.
    fn keeps_stored(&self, case: CaseView<'_>) -> bool {
        case.stored().is_some() && self.start(case.index).is_none()
    }

    fn start(&self, case: usize) -> Option<u32> {
        self.starts.get(case).copied().flatten()
    }

    /// How many trials are kept never depends on the case's own scores. Keeping a suspect's further
    /// trials would pull only the unlucky cases towards their mean, and so inflate the snapshot.
    pub fn stored(
        &self,
        design: &Design,
        observed: &Observations,
        index: usize,
        side: Side,
    ) -> Option<StoredCase> {
        let case = Some(observed.case(index)).filter(|case| case.is_measured())?;
        let wanted = self.trials_wanted(design, index);
        let trials = match (self.start(index).filter(|_| side == Side::Candidate), self.phase) {
            (Some(start), RecordingPhase::Full) => {
                case.first(side, wanted).get(start as usize..)?
            }
            (Some(_), RecordingPhase::Probing(_)) => case.first(side, wanted.max(observed.rounds)),
            (None, _) => case.fresh(side, observed.rounds),
        };
        let total = Tally::of(trials.iter().map(|trial| (trial.score, trial.passed)))?;
        let erred = trials.iter().filter(|trial| trial.erred).count() as u32;
        Some(StoredCase { total: Tally { erred, ..total }, checks: case.tally_checks(trials) })
    }
}
