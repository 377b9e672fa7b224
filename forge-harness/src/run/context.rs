//! What all trials of a run share.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    path::Path,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use forge_harness_agent::{
    __private::{CacheOwner, CallPurpose, RunContext},
    Spec,
    calls::Scope,
};
use forge_harness_core::{Digest, lock};
use forge_harness_gate::{Gate, Planned, Purpose, Side, TrialId};
use forge_harness_store::{
    journal::{Divergence, Journal, JournalOffset, JournalWriter},
    recording::RecordedTrial,
    run::RunFolder,
    trials::{Entry, entries},
};

use crate::{
    base::BaseAgent,
    exchanges::{ExchangeReplay, Masks},
    suite::{Agents, Package, Settings, SuiteCase, registry::AgentRole},
    trial::{EarlierReplies, Responder},
};

#[derive(Clone)]
pub(crate) struct RunnerContext {
    pub cases: Arc<[Arc<SuiteCase>]>,
    pub agents: Agents,
    /// Answers the baseline's trials, in place of any `#[baseline]`.
    pub base: Option<Arc<BaseAgent>>,
    /// In a rescoring, the earlier run whose replies stand in for the agents.
    pub rescored: Option<Arc<RescoredRun>>,
    /// The recorded trials that replays repeat.
    pub replays: Option<Replays>,
    pub masks: Masks,
    pub spec: Option<Spec>,
    /// The budget, the cache and the rate limits of model calls.
    pub calls: RunContext,
    /// The package folder.
    pub root: Arc<Path>,
    /// The run's folder.
    pub folder: Arc<Path>,
    pub journal: Arc<JournalWriter>,
    pub timeout: Duration,
    pub retries: u32,
    /// The setting `reruns`.
    pub reruns: bool,
    /// Marks the cached replies that this run paid for.
    pub cache_owner: Arc<CacheOwner>,
}

/// The recorded trial that the replay with this id repeats, if there is one.
pub(crate) type RecordedTrials = Arc<dyn Fn(TrialId) -> Option<RecordedTrial> + Send + Sync>;

/// What the trials whose purpose is to replay are fed.
#[derive(Clone)]
pub(crate) struct Replays {
    pub trials: RecordedTrials,
    /// Whether a trial's calls go live from where it differs.
    pub may_call: fn(&Planned) -> bool,
    /// The first request of the candidate's that differed.
    pub first_divergence: Arc<OnceLock<Divergence>>,
}

impl Replays {
    pub fn new(trials: RecordedTrials, may_call: fn(&Planned) -> bool) -> Self {
        Self { trials, may_call, first_divergence: Arc::default() }
    }
}

/// An earlier run's journal, and where each trial is in it.
pub(crate) struct RescoredRun {
    journal: Mutex<Journal>,
    offsets: BTreeMap<TrialId, JournalOffset>,
}

impl RescoredRun {
    /// Also returns the run's trials of the cases that `gate` has. The candidate's replays become
    /// ordinary trials, so each agent's trials are numbered anew.
    pub fn of(run: &RunFolder, gate: &Gate) -> io::Result<(Self, Vec<Planned>)> {
        let (mut found, mut replayed) = (BTreeMap::new(), HashSet::new());
        for entry in entries(run.open_journal()?, gate) {
            let Entry { id, offset, trial } = entry?;
            let is_replay = trial.purpose == Purpose::Replay;
            replayed.extend(is_replay.then_some(id.case));
            let counts = !is_replay || (id.side == Side::Candidate && trial.score.is_some());
            if counts && trial.variant.is_none() {
                found.insert(id, (offset, if is_replay { Purpose::Screen } else { trial.purpose }));
            }
        }
        let (mut offsets, mut trials) = (BTreeMap::new(), Vec::<Planned>::new());
        for (mut id, (offset, purpose)) in found {
            if replayed.contains(&id.case) {
                let last =
                    trials.last().filter(|it| (it.id.case, it.id.side) == (id.case, id.side));
                id.number = last.map_or(0, |last| last.id.number + 1);
            }
            offsets.insert(id, offset);
            trials.push(Planned { id, purpose });
        }
        Ok((Self { journal: run.open_journal()?.into(), offsets }, trials))
    }
}

impl RunnerContext {
    /// The context of a new run in `folder`, with no spec and no base.
    pub fn new(
        package: &Package,
        settings: &Settings,
        cases: &[Arc<SuiteCase>],
        agents: Agents,
        calls: RunContext,
        folder: &RunFolder,
        journal: JournalWriter,
    ) -> Self {
        Self {
            cases: cases.into(),
            agents,
            base: None,
            rescored: None,
            replays: None,
            masks: settings.run.mask.clone(),
            spec: None,
            calls,
            root: package.root.as_path().into(),
            folder: folder.path().into(),
            journal: journal.into(),
            timeout: settings.run.timeout,
            retries: settings.run.trial_retries,
            reruns: settings.gate.reruns,
            cache_owner: Arc::new(CacheOwner::new(folder.name(), false)),
        }
    }

    /// The base, if it answers on this side.
    pub fn base_on(&self, side: Side) -> Option<&Arc<BaseAgent>> {
        self.base.as_ref().filter(|_| side == Side::Baseline)
    }

    pub fn responder(&self, id: TrialId) -> io::Result<Responder> {
        let Some(source) = &self.rescored else {
            return Ok(match self.base_on(id.side) {
                Some(base) => Responder::Base(base.conversation(self.root.clone())),
                None => Responder::Unbuilt(self.agents.on(id.side).form),
            });
        };
        let offset = *source.offsets.get(&id).ok_or(io::ErrorKind::NotFound)?;
        let trial = lock(&source.journal).trial(offset)?;
        Ok(Responder::Earlier(EarlierReplies::new(trial)?))
    }

    /// If the trial is a replay, the exchanges that it is to repeat and the digest of their scores.
    pub fn replay(&self, trial: &Planned) -> Option<(ExchangeReplay, Digest)> {
        let replays = self.replays.as_ref().filter(|_| trial.purpose == Purpose::Replay)?;
        // A trial that can't be read back has no exchanges, and so differs from its first request.
        let recorded = (replays.trials)(trial.id).map(|it| (it.exchanges, it.scores));
        let ((exchanges, scores), may_call) =
            (recorded.unwrap_or_default(), (replays.may_call)(trial));
        let watcher = (trial.id.side == Side::Candidate).then(|| replays.first_divergence.clone());
        Some((ExchangeReplay::new(&exchanges, self.masks.clone(), may_call, watcher), scores))
    }

    /// A scope for the model calls of the trial with this number.
    pub fn scope(&self, trial: u32, purpose: CallPurpose) -> Scope {
        Scope::new(&self.calls, trial, purpose).with_spec(self.spec.clone())
    }

    /// The name of the variant that stands in for the candidate.
    pub fn variant(&self) -> Option<&'static str> {
        let agent = self.agents.candidate;
        (agent.role == AgentRole::Variant).then_some(agent.name)
    }

    /// What messages call the agent on this side.
    pub fn label(&self, side: Side) -> &'static str {
        match side {
            Side::Baseline if self.base.is_some() => "base",
            Side::Baseline => "baseline",
            Side::Candidate => self.variant().unwrap_or("candidate"),
        }
    }
}
