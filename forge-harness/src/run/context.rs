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
use forge_harness_gate::{Side, TrialId};
use forge_harness_store::journal::{Journal, JournalOffset, JournalWriter};

use crate::{
    suite::{Agents, SuiteCase, registry::AgentRole},
    trial::{Replay, Responder},
};

#[derive(Clone)]
pub(crate) struct RunnerContext {
    pub cases: Arc<[Arc<SuiteCase>]>,
    pub agents: Agents,
    /// In a rescoring, the earlier run whose replies stand in for the agents.
    pub recording: Option<Arc<ReplaySource>>,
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
    pub payer: Arc<CacheOwner>,
}

/// An earlier run's journal, and where each trial is in it.
pub(crate) struct ReplaySource {
    journal: Mutex<Journal>,
    offsets: BTreeMap<TrialId, JournalOffset>,
}

impl ReplaySource {
    pub fn new(journal: Journal, offsets: BTreeMap<TrialId, JournalOffset>) -> Self {
        Self { journal: Mutex::new(journal), offsets }
    }
}

impl RunnerContext {
    pub fn responder(&self, id: TrialId) -> io::Result<Responder> {
        let Some(recording) = &self.recording else {
            return Ok(Responder::Unbuilt(self.agents.on(id.side).form));
        };
        let offset = *recording.offsets.get(&id).ok_or(io::ErrorKind::NotFound)?;
        let trial = lock(&recording.journal).trial(offset)?;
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
            Side::Baseline => "baseline",
            Side::Candidate => self.variant().unwrap_or("candidate"),
        }
    }
}
