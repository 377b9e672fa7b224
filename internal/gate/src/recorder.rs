//! The candidate's further trials for a snapshot, and which trials the snapshot keeps.

use crate::{
    Side, StoredCase, Tally,
    experiment::{CaseData, Experiment},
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
    /// Each has this many trials.
    Full(u32),
}

#[derive(Debug)]
pub struct Recorder {
    depth: Depth,
    phase: RecordingPhase,
    /// For each case, whether it is recorded.
    selected: Vec<bool>,
}

impl Recorder {
    /// A recorder of no cases.
    pub const IDLE: Self =
        Self { depth: Depth::WhileSteady, phase: RecordingPhase::Probing(1), selected: Vec::new() };

    pub fn new(experiment: &Experiment, cases: impl Iterator<Item = usize>, depth: Depth) -> Self {
        let mut selected = vec![false; experiment.infos().len()];
        cases.for_each(|case| selected[case] = true);
        Self { depth, selected, ..Self::IDLE }
    }

    /// Moves on to the next round of trials. Returns false if the recording is complete.
    pub fn next_round(&mut self, experiment: &Experiment) -> bool {
        let RecordingPhase::Probing(trials) = self.phase else { return false };
        let full = experiment.design.policy.record_trials;
        // Three equal answers are too few to overrule a snapshot that saw them differ.
        let steady = self.may_be_steady(experiment) && !experiment.design.is_noisy();
        self.phase = match (steady, self.depth) {
            (true, _) if trials < STEADY_TRIALS.min(full) => RecordingPhase::Probing(trials + 1),
            (false, Depth::Full) => RecordingPhase::Full(full),
            _ => return false,
        };
        true
    }

    /// How many of the candidate's trials are recorded for a case, as of this round.
    pub fn trials(&self, case: usize) -> Option<u32> {
        let (RecordingPhase::Probing(trials) | RecordingPhase::Full(trials)) = self.phase;
        self.selected.get(case)?.then_some(trials)
    }

    pub fn is_steady(&self, experiment: &Experiment) -> bool {
        let probed = |case: &CaseData| case.scored(Side::Candidate).len() as u32 >= STEADY_TRIALS;
        self.may_be_steady(experiment)
            && experiment.cases().all(|case| probed(&case) || self.keeps_stored(&case))
    }

    fn may_be_steady(&self, experiment: &Experiment) -> bool {
        let noisy = experiment.design.is_noisy();
        let keeps_a_line = |case: &CaseData| case.design.policy.partial || self.keeps_stored(case);
        !experiment
            .cases()
            .any(|case| case.varied(Side::Candidate) || (noisy && keeps_a_line(&case)))
    }

    /// Whether a case keeps the scores that the snapshot has for it.
    fn keeps_stored(&self, case: &CaseData) -> bool {
        case.stored().is_some() && self.trials(case.index).is_none()
    }

    /// How many trials are kept never depends on the case's own scores. Keeping a suspect's further
    /// trials would pull only the unlucky cases towards their mean, and so inflate the snapshot.
    pub fn stored(&self, case: &CaseData, side: Side) -> Option<StoredCase> {
        let recorded = self.trials(case.index).filter(|_| side == Side::Candidate);
        let trials = match (recorded, self.phase) {
            _ if !case.is_measured() => return None,
            (Some(trials), RecordingPhase::Full(_)) => case.first(side, trials).into(),
            (Some(trials), RecordingPhase::Probing(_)) => {
                case.first(side, trials.max(case.rounds)).into()
            }
            (None, _) => case.fresh(side),
        };
        let total = Tally::of(trials.iter().map(|trial| (trial.score, trial.passed)))?;
        let erred = trials.iter().filter(|trial| trial.erred).count() as u32;
        Some(StoredCase { total: Tally { erred, ..total }, checks: case.tally_checks(&trials) })
    }
}
