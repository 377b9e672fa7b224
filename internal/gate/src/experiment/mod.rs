//! The data of a run: its design, its cases, and every trial that has been planned or observed.
//!
//! Trials are kept by number, and all that the gate concludes is derived from them. That is why the
//! order in which results arrive can't matter.

mod case;
mod trials;

use self::trials::{CaseTrials, CheckTable};
pub use self::{
    case::CaseData,
    trials::{CheckKey, ObservedTrial, Reach, Screened, TrialStatus},
};
use crate::{
    Against, Baselines, CaseInfo, Edit, Measurement, Policy, Purpose, Side, SnapshotInfo,
    StoredCase, TrialId,
    design::{Design, MAX_ROUNDS},
};

#[derive(Debug)]
pub struct Experiment {
    pub design: Design,
    cases: Vec<CaseInfo>,
    /// In the order of `cases`.
    trials: Vec<CaseTrials>,
    table: CheckTable,
    /// How many whole rounds count. Screening is the first.
    pub rounds: u32,
    /// Whether the live baseline takes part in them. A base may run only the cases in doubt.
    pub live_in_rounds: bool,
    /// Whether drift accounts for a score below the snapshot's, where the base replays its recording.
    pub has_drifted: bool,
}

impl Experiment {
    /// Drops stored scores that can't be compared with, and sorts stored checks for lookup.
    pub fn new(mut cases: Vec<CaseInfo>, baselines: Baselines, policy: Policy) -> Self {
        for case in &mut cases {
            case.stored.take_if(|stored| baselines.snapshot.is_none() || stored.total.trials == 0);
            if let Some(stored) = &mut case.stored {
                stored.checks.sort_by(|a, b| a.id.cmp(&b.id));
            }
        }
        let design = Design::new(&cases, baselines, policy);
        let trials = cases.iter().map(CaseTrials::new).collect();
        let live_in_rounds = design.has_live() && !design.defers_base();
        let table = CheckTable::default();
        Self { design, cases, trials, table, rounds: 1, live_in_rounds, has_drifted: false }
    }

    pub fn infos(&self) -> &[CaseInfo] {
        &self.cases
    }

    pub fn case(&self, index: usize) -> CaseData<'_> {
        let (info, trials) = (&self.cases[index], &self.trials[index]);
        let Self { ref design, ref table, rounds, live_in_rounds, .. } = *self;
        CaseData { index, info, design, trials, table, rounds, live_in_rounds }
    }

    pub fn cases(&self) -> impl Iterator<Item = CaseData<'_>> + Clone {
        (0..self.cases.len()).map(|index| self.case(index))
    }

    /// The cases that have their first trials, and met no error.
    pub fn measured(&self) -> impl Iterator<Item = CaseData<'_>> {
        self.cases().filter(|case| case.is_measured())
    }

    /// Those of them that the change may reach. Only these can differ from a baseline.
    pub fn reached(&self) -> impl Iterator<Item = CaseData<'_>> {
        self.measured().filter(|case| case.reach() == Reach::Reached)
    }

    /// The baseline that a promotion is measured from.
    pub fn primary(&self) -> Option<Against> {
        self.design.primary(self.live_in_rounds && !self.cases().any(|case| case.base_failed()))
    }

    /// Whether the rounds can be compared with this baseline.
    pub fn compares_rounds(&self, against: Against) -> bool {
        match against {
            Against::Live => self.live_in_rounds,
            Against::Snapshot => self.design.stored_by_family.iter().any(|&cases| cases > 0),
        }
    }

    /// Whether the policy allows no further round.
    pub fn is_last_round(&self) -> bool {
        self.rounds >= self.design.policy.fixed_rounds().unwrap_or(MAX_ROUNDS)
    }

    /// `None` for a trial that was never planned.
    pub fn status(&self, id: TrialId) -> Option<TrialStatus> {
        Some(self.trials.get(id.case)?.get(id, &self.cases[id.case])?.status)
    }

    pub fn add_pending(&mut self, case: usize, side: Side, purpose: Purpose) -> TrialId {
        let number = self.trials[case].add_pending(side, purpose, &self.cases[case]);
        TrialId { case, side, number }
    }

    /// Enters the result of a pending trial.
    pub fn enter(&mut self, id: TrialId, result: &Measurement) {
        self.trials[id.case].enter(id, result, &self.cases[id.case], &mut self.table);
    }

    /// `kept` are the replays that count as the candidate's first trials.
    pub fn set_reach(&mut self, case: usize, reach: Reach, kept: Vec<ObservedTrial>) {
        self.trials[case].set_reach(reach, kept, &self.cases[case], &mut self.table);
    }

    /// Has the rounds after the first run as new pairs. The candidate's trials from screening ran
    /// before the baseline's would, so a bad spell of the provider could have met them alone.
    pub fn pair_further_rounds(&mut self) {
        for case in self.trials.iter_mut().filter(|case| !case.sides[0].is_empty()) {
            case.second_round.get_or_insert(case.sides.each_ref().map(|all| all.len() as u32));
        }
    }

    pub fn set_screened(&mut self, case: usize, screened: Option<Screened>) {
        self.trials[case].screened = screened;
    }

    pub fn set_recorded(&mut self, case: usize, trials: u32) {
        self.trials[case].recorded = trials;
    }

    pub fn set_snapshot(
        &mut self,
        snapshot: SnapshotInfo,
        lines: impl IntoIterator<Item = Option<StoredCase>>,
    ) {
        self.design.baselines.snapshot = Some(snapshot);
        self.cases.iter_mut().zip(lines).for_each(|(case, line)| case.stored = line);
    }

    /// Returns whether that changed any case.
    pub fn set_edits(&mut self, edits: impl IntoIterator<Item = (usize, Edit)>) -> bool {
        let before: Vec<_> = self.cases.iter_mut().map(|case| case.edit.take()).collect();
        edits.into_iter().for_each(|(case, edit)| self.cases[case].edit = Some(edit.into()));
        self.cases.iter().map(|case| &case.edit).ne(&before)
    }
}
