//! What all trials of a run share.

use std::{
    collections::BTreeMap,
    io,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use forge_harness_agent::{
    __private::{CacheOwner, CallPurpose, RunContext},
    Spec,
    calls::Scope,
};
use forge_harness_core::lock;
use forge_harness_gate::{Gate, Planned, Side, TrialId};
use forge_harness_store::{
    journal::{Journal, JournalOffset, JournalWriter},
    run::RunFolder,
    trials::{Entry, entries},
};

use crate::{
    base::BaseAgent,
    suite::{Agents, Package, Settings, SuiteCase, registry::AgentRole},
    trial::{Replay, Responder},
};

#[derive(Clone)]
pub(crate) struct RunnerContext {
    pub cases: Arc<[Arc<SuiteCase>]>,
    pub agents: Agents,
    /// Answers the baseline's trials, in place of any `#[baseline]`.
    pub base: Option<Arc<BaseAgent>>,
    /// In a rescoring, the earlier run whose replies stand in for the agents.
    pub replay: Option<Arc<ReplaySource>>,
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

/// An earlier run's journal, and where each trial is in it.
pub(crate) struct ReplaySource {
    journal: Mutex<Journal>,
    offsets: BTreeMap<TrialId, JournalOffset>,
}

impl ReplaySource {
    /// Also returns the run's trials of the cases that `gate` has.
    pub fn of(run: &RunFolder, gate: &Gate) -> io::Result<(Self, Vec<Planned>)> {
        let (mut offsets, mut trials) = (BTreeMap::new(), Vec::new());
        for entry in entries(run.open_journal()?, gate) {
            let Entry { id, offset, trial } = entry?;
            if trial.variant.is_none() {
                offsets.insert(id, offset);
                trials.push(Planned { id, purpose: trial.purpose });
            }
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
            replay: None,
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
        let Some(source) = &self.replay else {
            return Ok(match self.base_on(id.side) {
                Some(base) => Responder::Base(base.conversation()),
                None => Responder::Unbuilt(self.agents.on(id.side).form),
            });
        };
        let offset = *source.offsets.get(&id).ok_or(io::ErrorKind::NotFound)?;
        let trial = lock(&source.journal).trial(offset)?;
        Ok(Responder::Replay(Replay::new(trial)?))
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
