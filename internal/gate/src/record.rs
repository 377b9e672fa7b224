//! Recording: the trials that go into a snapshot.

use super::{
    Gate, Purpose, Side, StoredCase, StoredCheck, TOLERANCE, Tally,
    ledger::{Entry, Mark},
    schedule::Stage,
};

/// How many identical trials of every case mark an agent as steady.
pub(super) const STEADY_TRIALS: u32 = 3;

/// How much a recording may cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Depth {
    /// The policy's `record_trials` a case, or 3 where every case answers the same each time.
    Full,
    /// Up to 3 trials a case, for as long as no case has answered differently.
    #[default]
    WhileSteady,
}

#[derive(Debug, Default)]
pub(super) struct Recording {
    depth: Depth,
    /// For each case being recorded, the number of its first trial that a full recording keeps.
    starts: Vec<Option<u32>>,
    progress: Progress,
}

#[derive(Clone, Copy, Debug)]
enum Progress {
    /// Each case has this many trials, run to see whether the agent is steady.
    Probed(u32),
    Full,
}

impl Default for Progress {
    fn default() -> Self {
        Self::Probed(1)
    }
}

impl Gate {
    /// Plans the candidate's trials for a snapshot of these cases. Run them like any others: their
    /// errors and critical failures count in the decision.
    ///
    /// Does nothing before the gate is finished, or with `reruns` off.
    pub fn record(&mut self, cases: impl IntoIterator<Item = usize>, depth: Depth) {
        if !self.is_finished() || !self.policy.reruns {
            return;
        }
        let mut starts = vec![None; self.cases.len()];
        for case in cases {
            // Trials that won a comparison were likely lucky, and a lucky snapshot cries wolf.
            let compared = self.baselines.live.is_some() || self.cases[case].stored.is_some();
            let judged = self.ledger.all(case, Side::Candidate).len() as u32;
            starts[case] = Some(if compared { judged } else { 0 });
        }
        self.recording = Recording { depth, starts, progress: Progress::default() };
        self.stage = Stage::Recording;
        self.advance();
    }

    pub(super) fn record_more(&mut self) -> Stage {
        let Progress::Probed(probed) = self.recording.progress else { return Stage::Finished };
        let most = STEADY_TRIALS.min(self.policy.record_trials);
        self.recording.progress = match (self.may_be_steady(), self.recording.depth) {
            (true, _) if probed < most => Progress::Probed(probed + 1),
            (false, Depth::Full) => Progress::Full,
            _ => return Stage::Finished,
        };
        for case in 0..self.cases.len() {
            if let Some(start) = self.recording.starts[case] {
                let trials = match self.recording.progress {
                    Progress::Probed(trials) => trials,
                    Progress::Full => start + self.policy.record_trials,
                };
                self.top_up(case, [0, trials], Purpose::Record);
            }
        }
        Stage::Recording
    }

    /// Whether the candidate answered the same each time, in at least 3 trials of every case or,
    /// where a steady snapshot vouches for the others, of every recorded case.
    pub fn is_steady(&self) -> bool {
        let tried = |case| self.ledger.scored(case, Side::Candidate).len() as u32 >= STEADY_TRIALS;
        self.may_be_steady() && (0..self.cases.len()).all(|case| tried(case) || self.is_kept(case))
    }

    fn may_be_steady(&self) -> bool {
        let noisy = self.baselines.snapshot.is_some_and(|snapshot| !snapshot.steady);
        !(0..self.cases.len())
            .any(|case| self.varied(case, Side::Candidate) || (noisy && self.is_kept(case)))
    }

    /// Whether a case keeps the scores that the snapshot has.
    fn is_kept(&self, case: usize) -> bool {
        self.cases[case].stored.is_some() && self.start(case).is_none()
    }

    fn start(&self, case: usize) -> Option<u32> {
        self.recording.starts.get(case).copied().flatten()
    }

    /// Whether a side's answer or score differed between trials of a case.
    pub(super) fn varied(&self, case: usize, side: Side) -> bool {
        let [first, rest @ ..] = self.ledger.scored(case, side) else { return false };
        rest.iter().any(|trial| {
            trial.answers != first.answers
                || trial.passed != first.passed
                || (trial.score - first.score).abs() > TOLERANCE
        })
    }

    /// What a snapshot should hold for a case and side. `None` if it was not measured.
    ///
    /// How many trials count never depends on the case's own scores. A suspect's extra trials
    /// would pull only the unlucky cases towards their mean, and so inflate the snapshot.
    pub fn stored(&self, case: usize, side: Side) -> Option<StoredCase> {
        if !self.is_measured(case) {
            return None;
        }
        let start = self.start(case).filter(|_| side == Side::Candidate);
        let trials = match (start, self.recording.progress) {
            (Some(start), Progress::Full) => {
                let end = start + self.policy.record_trials;
                self.ledger.first(case, side, end).get(start as usize..)?
            }
            (Some(_), Progress::Probed(probed)) => {
                self.ledger.first(case, side, self.rounds.max(probed))
            }
            (None, _) => self.round_trials(case, side, self.rounds),
        };
        let total = Tally::of(trials.iter().map(|trial| (trial.score, trial.passed)))?;
        let erred = trials.iter().filter(|trial| trial.erred).count() as u32;
        Some(StoredCase { total: Tally { erred, ..total }, checks: self.stored_checks(trials) })
    }

    /// Each check's tally over some trials, sorted by id.
    pub(super) fn stored_checks<'a>(
        &self,
        trials: impl IntoIterator<Item = &'a Entry>,
    ) -> Vec<StoredCheck> {
        let mut marks: Vec<&Mark> = trials.into_iter().flat_map(|t| self.ledger.marks(t)).collect();
        marks.sort_by_key(|mark| self.ledger.id(mark.check));
        let check = |marks: &[&Mark]| {
            Some(StoredCheck {
                id: self.ledger.id(marks[0].check).clone(),
                weight: marks[0].weight.into(),
                critical: marks.iter().any(|mark| mark.critical),
                tally: Tally::of(marks.iter().map(|mark| (mark.score.into(), mark.passed)))?,
            })
        };
        marks.chunk_by(|a, b| a.check == b.check).filter_map(check).collect()
    }
}
