//! A test binary's tasks, cases, agents and settings.

mod agents;
mod case;
mod package;
pub mod registry;
mod settings;

use std::{collections::HashMap, path::Path, sync::Arc};

pub use agents::Agents;
pub use case::SuiteCase;
pub use package::{CrateInfo, Package};
use registry::{TaskBody, TaskFn};
#[cfg(feature = "http")]
pub use settings::PairwiseSettings;
pub use settings::Settings;

use crate::user_code::catch;

/// Why a suite can't be judged: what is wrong, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Every case of a suite, in the order of the source and of the rows.
pub struct Suite {
    pub cases: Vec<Arc<SuiteCase>>,
    /// The `#[ignore]`d tasks. Their rows are not loaded, because the files may be absent.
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
            let id = task.id();
            let TaskBody::PerRow { load, .. } = task.body else {
                cases.push(Arc::new(SuiteCase::new(task, &id, None)));
                continue;
            };
            let rows = catch(|| load(root)).flatten().map_err(|error| {
                Invalid(format!("{error} (in the cases of `{id}`, {})", task.source))
            })?;
            cases
                .extend(rows.into_iter().map(|row| Arc::new(SuiteCase::new(task, &id, Some(row)))));
        }
        // Within one task, the dataset loader has already refused duplicate ids.
        if tasks.len() > 1 {
            refuse_duplicates(&cases)?;
        }
        Ok(Self { cases, ignored })
    }
}

fn refuse_duplicates(cases: &[Arc<SuiteCase>]) -> Result<(), Invalid> {
    let mut seen = HashMap::with_capacity(cases.len());
    for case in cases {
        if let Some(first) = seen.insert(&case.id, case) {
            let (id, first, second) = (&case.id, first.place(), case.place());
            return Err(Invalid(format!("two cases have the id `{id}`: {first} and {second}")));
        }
    }
    Ok(())
}
