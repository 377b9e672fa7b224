//! What all trials of a run share.

use std::{
    collections::BTreeMap,
    io,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use forge_harness_agent::{
    Spec,
    calls::{Payer, Purpose, Run, Scope},
};
use forge_harness_core::{lock, secret::restore_json};
use forge_harness_gate::{Side, TrialId};
use forge_harness_store::journal::{Journal, Offset, TurnEnd, Writer};

use crate::{
    suite::{Agents, Case, registry::Role},
    trial::{Player, Replay},
};

#[derive(Clone)]
pub(crate) struct Stage {
    pub cases: Arc<[Arc<Case>]>,
    pub agents: Agents,
    /// Answers in place of the agents.
    pub recording: Option<Arc<Recording>>,
    pub spec: Option<Spec>,
    /// The budget, the cache and the rate limits of model calls.
    pub calls: Run,
    /// The package folder.
    pub root: Arc<Path>,
    /// The run's folder.
    pub folder: Arc<Path>,
    pub journal: Arc<Writer>,
    pub timeout: Duration,
    pub retries: u32,
    /// Whether further trials settle what screening finds.
    pub reruns: bool,
    pub payer: Arc<Payer>,
}

/// The trials of an earlier run.
pub(crate) struct Recording {
    journal: Mutex<Journal>,
    offsets: BTreeMap<TrialId, Offset>,
}

impl Recording {
    pub fn new(journal: Journal, offsets: BTreeMap<TrialId, Offset>) -> Self {
        Self { journal: Mutex::new(journal), offsets }
    }
}

impl Stage {
    pub fn player(&self, id: TrialId) -> io::Result<Player> {
        let Some(recording) = &self.recording else {
            return Ok(Player::Unbuilt(&self.agents.on(id.side).make));
        };
        let offset = *recording.offsets.get(&id).ok_or(io::ErrorKind::NotFound)?;
        let trial = lock(&recording.journal).trial(offset)?;
        let turns = trial.turns.unwrap_or_else(|| vec![TurnEnd::of(&trial.transcript)]);
        let stored = serde_json::to_string(&trial.transcript)?;
        Ok(Player::Replay(match restore_json(&stored) {
            Ok(said) => Replay::new(&serde_json::from_str(&said)?, &turns, trial.stop),
            Err(why) => Replay::impossible(format!("this trial can't be rescored: {why}")),
        }))
    }

    /// A scope for the model calls of the trial with this number.
    pub fn scope(&self, trial: u32, purpose: Purpose) -> Scope {
        Scope::new(&self.calls, trial, purpose).with_spec(self.spec.clone())
    }

    /// The name of the variant that stands in for the candidate.
    pub fn variant(&self) -> Option<&'static str> {
        let agent = self.agents.candidate;
        (agent.role == Role::Variant).then_some(agent.name)
    }

    pub fn label(&self, side: Side) -> &'static str {
        match side {
            Side::Baseline => "baseline",
            Side::Candidate => self.variant().unwrap_or("candidate"),
        }
    }
}
