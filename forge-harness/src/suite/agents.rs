//! Finds the agents of a suite.

use forge_harness_core::Digest;
use forge_harness_gate::Side;

use super::{
    Invalid,
    registry::{self, AgentFn, AgentRole},
};

/// The two agents that the gate compares.
#[derive(Clone, Copy)]
pub struct Agents {
    pub baseline: Option<&'static AgentFn>,
    pub candidate: &'static AgentFn,
}

impl Agents {
    pub fn find() -> Result<Self, Invalid> {
        let all = registry::all(|agent: &AgentFn| agent.source);
        let only = |role, attribute| {
            let mut agents = all.iter().copied().filter(|agent| agent.role == role);
            match (agents.next(), agents.next()) {
                (Some(a), Some(b)) => Err(Invalid(format!(
                    "a suite has one {attribute}, but both `{}` ({}) and `{}` ({}) are marked so",
                    a.name, a.source, b.name, b.source
                ))),
                (agent, _) => Ok(agent),
            }
        };
        let candidate = only(AgentRole::Candidate, "#[candidate]")?.ok_or_else(|| {
            Invalid("the suite has no candidate; mark the agent under test #[candidate]".into())
        })?;
        Ok(Self { baseline: only(AgentRole::Baseline, "#[baseline]")?, candidate })
    }

    pub fn variants() -> impl Iterator<Item = &'static AgentFn> {
        let mut all = registry::all(|agent: &AgentFn| agent.source);
        // Variants that one macro call generates share a line, so the name breaks the tie.
        all.sort_by_key(|agent| (agent.source, agent.name));
        all.into_iter().filter(|agent| agent.role == AgentRole::Variant)
    }

    pub fn on(&self, side: Side) -> &'static AgentFn {
        self.baseline.filter(|_| side == Side::Baseline).unwrap_or(self.candidate)
    }

    /// The live baseline's name and digest. An `[[accept]]` entry quotes it, and so lapses when the
    /// baseline is replaced.
    pub fn baseline_identity(&self) -> Option<String> {
        self.baseline.map(|agent| format!("{}@{}", agent.name, Digest::of(agent.definition)))
    }
}
