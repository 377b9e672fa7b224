//! The tasks, agents and set-up functions that the attributes register at link time.

#![expect(missing_docs, reason = "public only for the macros")]

use std::{fmt, path::Path, time::Duration};

use forge_harness_core::Digest;
use forge_harness_dataset::Row;
use forge_harness_gate::Side;

use crate::{
    Trial,
    trial::AgentForm,
    user_code::{UserCall, UserCodeError},
};

/// Why a suite can't be judged: what is wrong, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Where an item is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceLocation {
    pub file: &'static str,
    pub line: u32,
}

impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A `#[task]` function.
pub struct TaskFn {
    pub module: &'static str,
    pub name: &'static str,
    pub source: SourceLocation,
    /// The reason of an `#[ignore]`, which may be empty.
    pub ignored: Option<&'static str>,
    pub critical: bool,
    pub must_pass: bool,
    pub held_out: bool,
    pub tags: &'static [&'static str],
    pub weight: f64,
    pub pass_mark: Option<f64>,
    pub timeout: Option<Duration>,
    /// The source text of its `assert!`s; empty if it has none.
    pub assertions: &'static str,
    /// The source text of its arguments to `ensure` and `custom`, so that an edit is detected.
    pub conditions: &'static str,
    pub body: TaskBody,
}

impl TaskFn {
    /// Its path as libtest would name it, without the crate.
    pub fn id(&self) -> String {
        match self.module.split_once("::") {
            Some((_, module)) => format!("{}::{}", module.replace("r#", ""), self.name),
            None => self.name.to_owned(),
        }
    }
}

pub enum TaskBody {
    Single(fn(Trial) -> UserCall<'static, ()>),
    PerRow {
        load: &'static (dyn Fn(&Path) -> Result<Vec<Row>, UserCodeError> + Sync),
        run: &'static (dyn for<'a> Fn(Trial, &'a Row) -> UserCall<'a, ()> + Sync),
    },
}

/// What an agent is to the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AgentRole {
    Baseline,
    Candidate,
    Variant,
}

/// A `#[baseline]`, `#[candidate]` or `#[variant]` function.
pub struct AgentFn {
    pub role: AgentRole,
    pub name: &'static str,
    pub source: SourceLocation,
    /// The source text of its body, so that an edit there is detected.
    pub definition: &'static str,
    pub form: AgentForm,
}

/// A `#[setup]` function.
pub struct SetupFn {
    pub name: &'static str,
    pub source: SourceLocation,
    pub run: fn() -> UserCall<'static, ()>,
}

inventory::collect!(TaskFn);
inventory::collect!(AgentFn);
inventory::collect!(SetupFn);

/// All registered items of a kind in source order, because inventory's own order is unspecified.
pub fn all<T: inventory::Collect>(source: fn(&T) -> SourceLocation) -> Vec<&'static T> {
    let mut items: Vec<_> = inventory::iter::<T>.into_iter().collect();
    items.sort_by_key(|item| source(item));
    items
}

/// A suite's tasks and agents, in the order of its source.
pub struct Items {
    pub tasks: Vec<&'static TaskFn>,
    pub agents: Vec<&'static AgentFn>,
}

impl Items {
    pub(crate) fn linked() -> Self {
        let mut agents = all(|agent: &AgentFn| agent.source);
        // Variants that one macro call generates share a line, so the name breaks the tie.
        agents.sort_by_key(|agent| (agent.source, agent.name));
        Self { tasks: all(|task: &TaskFn| task.source), agents }
    }

    pub(crate) fn variants(&self) -> impl Iterator<Item = &'static AgentFn> {
        self.agents.iter().copied().filter(|agent| agent.role == AgentRole::Variant)
    }
}

/// The two agents that the gate compares.
#[derive(Clone, Copy)]
pub struct Agents {
    pub baseline: Option<&'static AgentFn>,
    pub candidate: &'static AgentFn,
}

impl Agents {
    pub fn among(items: &Items) -> Result<Self, Invalid> {
        let only = |role, attribute| {
            let mut agents = items.agents.iter().copied().filter(|agent| agent.role == role);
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

    pub fn on(&self, side: Side) -> &'static AgentFn {
        self.baseline.filter(|_| side == Side::Baseline).unwrap_or(self.candidate)
    }

    /// The live baseline's name and digest. An `[[accept]]` entry quotes it, and so lapses when the
    /// baseline is replaced.
    pub fn baseline_identity(&self) -> Option<String> {
        self.baseline.map(|agent| format!("{}@{}", agent.name, Digest::of(agent.definition)))
    }
}
