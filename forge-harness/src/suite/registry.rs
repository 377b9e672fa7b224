//! What the attributes register, at link time.

#![expect(missing_docs, reason = "public only for the macros")]

use std::{future::Future, path::Path, pin::Pin, time::Duration};

use forge_harness_agent::{Reply, Turn};
use forge_harness_dataset::Row;

use crate::{
    Trial,
    trial::{AnyAgent, Fault},
};

/// A call into the user's code. It stays on its thread, so nothing in it need be `Send`.
pub type Call<'a, T> = Pin<Box<dyn Future<Output = Result<T, Fault>> + 'a>>;

/// Where an item is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub file: &'static str,
    pub line: u32,
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A `#[task]` function.
pub struct TaskFn {
    pub module: &'static str,
    pub name: &'static str,
    pub source: Source,
    /// The reason of an `#[ignore]`, which may be empty.
    pub ignored: Option<&'static str>,
    pub critical: bool,
    pub must_pass: bool,
    pub held_out: bool,
    pub tags: &'static [&'static str],
    pub weight: f64,
    pub pass_mark: Option<f64>,
    pub timeout: Option<Duration>,
    /// The text of its assertions; empty if it has none.
    pub assertions: &'static str,
    /// The text of what it hands to `ensure` and `custom`, which their checks can't tell.
    pub conditions: &'static str,
    pub body: Body,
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

pub enum Body {
    Single(fn(Trial) -> Call<'static, ()>),
    PerRow {
        load: fn(&Path) -> Result<Vec<Row>, Fault>,
        run: for<'a> fn(Trial, &'a Row) -> Call<'a, ()>,
    },
}

/// What an agent is to the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Baseline,
    Candidate,
    Variant,
}

/// A `#[baseline]`, `#[candidate]` or `#[variant]` function.
pub struct AgentFn {
    pub role: Role,
    pub name: &'static str,
    pub source: Source,
    /// The text of its body.
    pub definition: &'static str,
    pub make: Make,
}

pub enum Make {
    /// The function answers.
    Function(for<'a> fn(&'a Turn) -> Call<'a, Reply>),
    /// The function builds an agent, once a trial.
    Builder(fn() -> Call<'static, Box<dyn AnyAgent>>),
}

/// A `#[setup]` function.
pub struct SetupFn {
    pub name: &'static str,
    pub source: Source,
    pub run: fn() -> Call<'static, ()>,
}

inventory::collect!(TaskFn);
inventory::collect!(AgentFn);
inventory::collect!(SetupFn);

/// All registered items of a kind in the order of the source, as inventory's own is unspecified.
pub fn all<T: inventory::Collect>(source: fn(&T) -> Source) -> Vec<&'static T> {
    let mut items: Vec<_> = inventory::iter::<T>.into_iter().collect();
    items.sort_by_key(|item| source(item));
    items
}
