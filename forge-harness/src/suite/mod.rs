//! A test binary's tasks, cases, agents and settings.

mod package;
pub mod registry;
mod settings;

use std::{collections::HashMap, sync::Arc};

use forge_harness_core::Digest;
use forge_harness_dataset::{Marks, Place, Row};
use forge_harness_gate::CaseInfo;
pub use package::{CrateInfo, FileInfo, Package};
pub use registry::{Agents, Invalid};
use registry::{TaskBody, TaskFn};
#[cfg(feature = "http")]
pub use settings::PairwiseSettings;
pub use settings::{Recordings, Settings};

use crate::{
    Trial,
    user_code::{UserCall, catch},
};

/// Every case of a suite, in the order of the source and of the rows.
pub struct Suite {
    pub cases: Vec<Arc<SuiteCase>>,
    /// The `#[ignore]`d tasks. Their rows are not loaded, because the files may be absent.
    pub ignored: Vec<&'static TaskFn>,
}

impl Suite {
    pub fn load(package: &Package, with_ignored: bool) -> Result<Self, Invalid> {
        let tasks = package.items()?.tasks.clone();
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
            let rows = catch(|| load(&package.root)).flatten().map_err(|error| {
                let task =
                    package.compiled.map(|_| format!(" (in the cases of `{id}`, {})", task.source));
                Invalid(format!("{error}{}", task.unwrap_or_default()))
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

/// A task, with one of its rows if it has any.
pub struct SuiteCase {
    /// `module::task::row_id`, or `module::task` without rows.
    pub id: Arc<str>,
    pub task: &'static TaskFn,
    pub row: Option<Row>,
}

impl SuiteCase {
    pub fn new(task: &'static TaskFn, task_id: &str, row: Option<Row>) -> Self {
        let id = match &row {
            Some(row) => [task_id, "::", row.id()].concat().into(),
            None => task_id.into(),
        };
        Self { id, task, row }
    }

    pub fn task_id(&self) -> &str {
        let row = self.row.as_ref().map_or(0, |row| "::".len() + row.id().len());
        &self.id[..self.id.len() - row]
    }

    pub fn call_task(&self, trial: Trial) -> UserCall<'_, ()> {
        match (&self.task.body, &self.row) {
            (TaskBody::Single(run), _) => run(trial),
            (TaskBody::PerRow { run, .. }, Some(row)) => run(trial, row),
            (TaskBody::PerRow { .. }, None) => unreachable!("such a task has a case for each row"),
        }
    }

    /// Its row's file and line, or else its task's.
    pub fn place(&self) -> String {
        match self.row.as_ref().map(Row::place) {
            Some(place @ Place::File { .. }) => place.to_string(),
            _ => self.task.source.to_string(),
        }
    }

    /// A digest of the row and of all that sets how strictly the case counts, so that weakening a
    /// case shows as an edit.
    pub fn digest(&self) -> Digest {
        self.digest_with(Row::digest)
    }

    /// The digest as 0.1.0 made it, with the columns that the row's type does not read.
    pub fn full_digest(&self) -> Digest {
        self.digest_with(Row::full_digest)
    }

    /// Whether a snapshot's line with this digest is of the case as it is now.
    pub fn has_digest(&self, stored: Digest) -> bool {
        stored == self.digest() || stored == self.full_digest()
    }

    pub fn reads_row_id(&self) -> bool {
        self.row.as_ref().is_some_and(Row::reads_written_id)
    }

    fn digest_with(&self, of_row: fn(&Row) -> Digest) -> Digest {
        let TaskFn { critical, must_pass, weight, pass_mark, conditions, .. } = *self.task;
        let row = self.row.as_ref().map(of_row).unwrap_or_default();
        let row = if conditions.is_empty() { row } else { row.and(conditions) };
        row.and([u8::from(critical), u8::from(must_pass)])
            .and(weight.to_le_bytes())
            .and(pass_mark.unwrap_or(0.0).to_le_bytes())
    }

    pub fn is_critical(&self) -> bool {
        self.task.critical || self.row.as_ref().is_some_and(|row| row.marks().critical)
    }

    /// The gate's view of the case, with the marks of its task and its row merged.
    pub fn for_gate(&self) -> CaseInfo {
        let task = self.task;
        let marks = self.row.as_ref().map(Row::marks);
        let marked = |mark: fn(&Marks) -> bool| marks.is_some_and(mark);
        let row_tags = marks.into_iter().flat_map(|marks| &marks.tags).map(String::as_str);
        let mut tags: Vec<Arc<str>> =
            task.tags.iter().copied().chain(row_tags).map(Arc::from).collect();
        tags.sort();
        tags.dedup();
        CaseInfo {
            weight: task.weight,
            critical: self.is_critical(),
            must_pass: task.must_pass || marked(|marks| marks.must_pass),
            held_out: task.held_out || marked(|marks| marks.held_out),
            tags,
            pass_mark: task.pass_mark,
            ..CaseInfo::new(self.id.clone())
        }
    }
}
