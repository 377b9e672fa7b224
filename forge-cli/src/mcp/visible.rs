//! Which cases a coding agent may know of.

use std::{collections::HashMap, collections::HashSet, sync::Arc};

use forge_harness::plan::Description;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::improve::{Said, referee::hold_out_a_share};

/// The id of a visible case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct CaseId(Arc<str>);

/// The cases that the suite has now, and that the improve loop would not hold out. Any other is
/// hidden, whatever an old run says of it: one that is gone may be held out under another id.
pub struct Visible {
    weights: HashMap<Arc<str>, f64>,
    /// The texts that only held-out rows have, as the inputs that they would be.
    hidden_inputs: HashSet<Said>,
}

impl CaseId {
    pub fn id(&self) -> &Arc<str> {
        &self.0
    }
}

impl Visible {
    pub fn of(suite: &Description) -> Self {
        let mut cases = suite.cases.clone();
        hold_out_a_share(&mut cases);
        let (mut weights, mut open, mut hidden) = (HashMap::new(), HashSet::new(), HashSet::new());
        for (case, row) in cases.into_iter().zip(&suite.rows) {
            texts(row, if case.held_out { &mut hidden } else { &mut open });
            if !case.held_out {
                weights.insert(case.id, case.weight);
            }
        }
        let hidden_inputs = hidden.difference(&open).map(|text| Said::input(text)).collect();
        Self { weights, hidden_inputs }
    }

    /// This case, if it is visible.
    pub fn case(&self, id: &str) -> Option<CaseId> {
        self.weights.get_key_value(id).map(|(id, _)| CaseId(id.clone()))
    }

    /// The case of a past conversation, unless the question has since moved to a held-out row.
    pub fn case_of(&self, id: &str, conversation: &[Said]) -> Option<CaseId> {
        self.case(id)
            .filter(|_| conversation.first().is_none_or(|it| !self.hidden_inputs.contains(it)))
    }

    /// All of these cases, unless one is hidden.
    pub fn all_of(&self, ids: &[String]) -> Option<Vec<CaseId>> {
        ids.iter().map(|id| self.case(id)).collect()
    }

    /// Those whose id contains `part`.
    pub fn matching(&self, part: &str) -> HashSet<Arc<str>> {
        self.weights.keys().filter(|id| id.contains(part)).cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    pub fn weight(&self, case: &CaseId) -> f64 {
        self.weights[&case.0]
    }
}

fn texts<'a>(value: &'a Value, found: &mut HashSet<&'a str>) {
    match value {
        Value::String(text) => drop(found.insert(text)),
        Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| texts(field, found)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
