//! One case of a suite.

use std::sync::Arc;

use forge_harness_core::Digest;
use forge_harness_dataset::{Marks, Place, Row};
use forge_harness_gate::CaseInfo;

use super::registry::{TaskBody, TaskFn};
use crate::{Trial, user_code::UserCall};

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
        let TaskFn { critical, must_pass, weight, pass_mark, conditions, .. } = *self.task;
        let row = self.row.as_ref().map(Row::digest).unwrap_or_default();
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
