//! A test binary's tasks, cases, agents and settings.

mod base;
mod case;
mod package;
#[cfg(feature = "http")]
mod pairwise;
pub mod registry;
mod settings;
mod variables;

use std::{collections::HashMap, path::Path, sync::Arc};

pub use case::Case;
pub use package::{Crate, Package};
#[cfg(feature = "http")]
pub use pairwise::PairwiseSettings;
use registry::{AgentFn, Body, Role, TaskFn};
pub use settings::Settings;

use crate::trial::catch;
use forge_harness_core::Digest;
use forge_harness_gate::Side;

/// Why a suite can't be judged: what is wrong, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Every case of a suite, in the order of the source and of the rows.
pub struct Suite {
    pub cases: Vec<Arc<Case>>,
    /// The `#[ignore]`d tasks whose rows were not loaded, as their files may not be here.
    pub ignored: Vec<&'static TaskFn>,
}

impl Suite {
    pub fn load(root: &Path, with_ignored: bool) -> Result<Self, Invalid> {
        let tasks = registry::all(|task: &TaskFn| task.source);
        if tasks.is_empty() {
            return Err(Invalid("the suite has no task; mark a function with #[task]".into()));
        }
        let (tasks, ignored): (Vec<_>, _) =
            tasks.into_iter().partition(|task| with_ignored || task.ignored.is_none());
        let mut cases = Vec::new();
        for &task in &tasks {
            let Body::PerRow { load, .. } = task.body else {
                cases.push(Arc::new(Case::new(task, &task.id(), None)));
                continue;
            };
            let id = task.id();
            let rows = catch(|| load(root)).flatten().map_err(|fault| {
                Invalid(format!("{fault} (in the cases of `{id}`, {})", task.source))
            })?;
            cases.extend(rows.into_iter().map(|row| Arc::new(Case::new(task, &id, Some(row)))));
        }
        // The loader has compared the rows of each task with one another.
        if tasks.len() > 1 {
            refuse_duplicates(&cases)?;
        }
        Ok(Self { cases, ignored })
    }
}

fn refuse_duplicates(cases: &[Arc<Case>]) -> Result<(), Invalid> {
    let mut seen = HashMap::with_capacity(cases.len());
    for case in cases {
        if let Some(first) = seen.insert(&case.id, case) {
            let (id, first, second) = (&case.id, first.place(), case.place());
            return Err(Invalid(format!("two cases have the id `{id}`: {first} and {second}")));
        }
    }
    Ok(())
}

/// The agents of a suite.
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
        let candidate = only(Role::Candidate, "#[candidate]")?.ok_or_else(|| {
            Invalid("the suite has no candidate; mark the agent under test #[candidate]".into())
        })?;
        Ok(Self { baseline: only(Role::Baseline, "#[baseline]")?, candidate })
    }

    pub fn variants() -> impl Iterator<Item = &'static AgentFn> {
        let mut all = registry::all(|agent: &AgentFn| agent.source);
        // Those that one macro makes share a line.
        all.sort_by_key(|agent| (agent.source, agent.name));
        all.into_iter().filter(|agent| agent.role == Role::Variant)
    }

    pub fn on(&self, side: Side) -> &'static AgentFn {
        self.baseline.filter(|_| side == Side::Baseline).unwrap_or(self.candidate)
    }

    /// What an `[[accept]]` entry quotes, so that it lapses when the baseline is replaced.
    pub fn baseline_identity(&self) -> Option<String> {
        self.baseline.map(|agent| format!("{}@{}", agent.name, Digest::of(agent.definition)))
    }
}
