//! Which trials go into a recording.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use forge_harness_core::Digest;
use forge_harness_gate::{Gate, Side, TrialId};
use forge_harness_store::{
    journal::{Journal, JournalOffset, Outcome},
    recording::{self, RecordedCase, RecordedTrial},
    run::RunFolder,
    trials::{Entry, entries},
};

use super::trial;
use crate::{
    run::{AsideTrials, EarlyStop, Replays},
    session::{
        config::RunConfig,
        recordings::{self, FoundRecording},
        snapshot_trials::Judged,
        state::Session,
    },
};

/// How many trials of a noisy agent's case are kept, where there are as many and it needs no more.
const KEPT_TRIALS: u32 = 4;

pub struct NewRecording<'a> {
    config: &'a RunConfig<'a>,
    judged: &'a Judged,
    earlier: Option<&'a FoundRecording>,
    journal: Journal,
    cases: Vec<CaseTrials>,
    /// The trials that make up for what the run has too few of.
    further: AsideTrials,
}

struct CaseTrials {
    /// The candidate's first trials in the run's journal. None if one of them can't be replayed.
    offsets: Vec<JournalOffset>,
    needed: u32,
}

impl CaseTrials {
    fn of_each_case(run: &RunFolder, gate: &Gate, is_steady: bool) -> Result<Vec<Self>, EarlyStop> {
        let mut scored = vec![BTreeMap::new(); gate.cases().len()];
        for entry in entries(run.open_journal()?, gate) {
            let Entry { id, offset, trial } = entry?;
            if id.side == Side::Candidate && trial.variant.is_none() && trial.score.is_some() {
                let offset = trial.can_be_replayed().then_some(offset);
                scored[id.case].insert(id.number, (offset, trial.outcome == Outcome::Pass));
            }
        }
        let first_trials = |(case, trials): (usize, BTreeMap<_, _>)| {
            let needed = gate.trials_to_replay(case);
            let kept = if is_steady { needed } else { needed.max(KEPT_TRIALS) };
            let mut trials = Vec::from_iter(trials.into_values());
            // Failures alone would replay the same under a change that breaks the case.
            let last = kept as usize - 1;
            if let Some(pass) =
                trials.iter().position(|(_, passed)| *passed).filter(|at| *at > last)
            {
                trials.swap(last, pass);
            }
            let offsets: Option<_> = trials.iter().take(kept as usize).map(|it| it.0).collect();
            Self { offsets: offsets.unwrap_or_default(), needed }
        };
        Ok(scored.into_iter().enumerate().map(first_trials).collect())
    }

    /// The numbers of the further trials.
    fn lacking(&self) -> Range<u32> {
        self.offsets.len() as u32..if self.offsets.is_empty() { 0 } else { self.needed }
    }
}

impl<'a> NewRecording<'a> {
    pub fn of(
        config: &'a RunConfig,
        run: &RunFolder,
        session: &mut Session,
        judged: &'a Judged,
        earlier: Option<&'a FoundRecording>,
    ) -> Result<Self, EarlyStop> {
        session.runner.context().journal.flush()?;
        let snapshot = judged.snapshot.as_ref().or(config.snapshots.bar());
        let is_steady = snapshot.is_some_and(|it| it.steady);
        let cases = CaseTrials::of_each_case(run, &session.gate, is_steady)?;
        let further = run_further_trials(config, session, &cases, earlier)?;
        Ok(Self { config, judged, earlier, journal: run.open_journal()?, cases, further })
    }

    /// How many trials of a case a later run will want to replay.
    pub fn needed(&self, case: usize) -> usize {
        self.cases[case].needed as usize
    }

    /// `None` if the case has no trial that can be replayed.
    pub fn case(&mut self, case: usize) -> Option<RecordedCase> {
        let (id, trials) = (&self.config.request.cases[case].id, &self.cases[case]);
        let own = trials.offsets.iter().map(|&offset| self.journal.trial(offset).ok());
        let further = trials.lacking().map(|number| self.further.get(trial(case, number)).ok()?);
        let trials: Vec<_> = own.chain(further).map_while(|it| RecordedTrial::of(it?)).collect();
        if trials.is_empty() {
            return None;
        }
        let mut recorded = RecordedCase::new(id.clone(), self.bars(id), trials);
        if self.judged.decision.cases[case].not_reached {
            recorded.made = self.earlier?.recording.case(id)?.made;
        }
        Some(recorded)
    }

    /// The bar that a case was judged by, and the one that the run leaves.
    pub fn bars(&self, id: &str) -> [Digest; 2] {
        let (snapshots, new) = (&self.config.snapshots, self.judged.snapshot.as_ref());
        let reviewed = || snapshots.reviewed_line(id).map(|(_, line)| line);
        let left = new.and_then(|new| new.cases.get(id)).or_else(reviewed);
        [snapshots.case(id), left].map(|line| recording::bar(line.map(|line| &line.candidate)))
    }
}

/// A run without a base screens with fewer trials than a later one will replay. The further ones
/// start from the earlier recording, so they cost calls only where the agent has changed.
fn run_further_trials(
    RunConfig { settings, request, snapshots, .. }: &RunConfig,
    Session { runner, gate, .. }: &mut Session,
    cases: &[CaseTrials],
    earlier: Option<&FoundRecording>,
) -> Result<AsideTrials, EarlyStop> {
    let lacking: Vec<_> = (cases.iter().enumerate())
        .flat_map(|(case, it)| it.lacking().map(move |number| trial(case, number)))
        .collect();
    let is_usable = |case: usize| {
        earlier.is_some_and(|it| it.case(&request.cases[case].id, snapshots, settings).is_some())
    };
    // The earlier recording's first trials are its newest.
    let starts: Vec<_> = (cases.iter().enumerate())
        .map(|(case, it)| Some(it.lacking()).filter(|it| !it.is_empty() && is_usable(case)))
        .collect();
    let recorded = earlier.map(|it| recordings::by_number(it.recording.clone(), &request.cases));
    let fed = move |id: TrialId| {
        recorded.as_ref()?(trial(id.case, id.number - starts[id.case].as_ref()?.start))
    };
    let (spend, budget) = (runner.calls().spend(), runner.calls().settings().budget);
    let calls = (lacking.len() as u64 * spend.calls).div_ceil(gate.trials().max(1) as u64);
    let remote = if spend.remote_calls > 0 { calls } else { 0 };
    let pays = settings.run.may_have_base() && budget.admits(&spend, calls, remote).is_ok();
    let may_call = if pays { |_: &_| true } else { |_: &_| false };
    AsideTrials::run(runner, Replays::new(Arc::new(fed), may_call), lacking.into_iter())
}
