//! Which cases a coding agent may know of.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use forge_harness::plan::Description;
use forge_harness_gate::proposal::hold_out_a_share;
use forge_harness_store::loops::Utterance;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

/// The id of a visible case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
#[schemars(inline)]
pub struct VisibleCaseId(Arc<str>);

/// The cases that the suite has now, and that the improve loop would not hold out. Any other is
/// hidden, whatever an old run says of it: one that is gone may be held out under another id.
pub struct VisibleCases {
    weights: HashMap<Arc<str>, f64>,
    /// The strings that only held-out rows have, in the form that they would have as inputs.
    hidden_inputs: HashSet<Utterance>,
}

impl VisibleCaseId {
    pub fn id(&self) -> &Arc<str> {
        &self.0
    }
}

impl VisibleCases {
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
        let hidden_inputs = hidden.difference(&open).map(|text| Utterance::input(text)).collect();
        Self { weights, hidden_inputs }
    }

    /// This case, if it is visible.
    pub fn case(&self, id: &str) -> Option<VisibleCaseId> {
        self.weights.get_key_value(id).map(|(id, _)| VisibleCaseId(id.clone()))
    }

    /// The case of a past conversation, unless the question has since moved to a held-out row.
    pub fn case_of(&self, id: &str, conversation: &[Utterance]) -> Option<VisibleCaseId> {
        self.case(id)
            .filter(|_| conversation.first().is_none_or(|it| !self.hidden_inputs.contains(it)))
    }

    /// All of these cases, unless one is hidden.
    pub fn all_of(&self, ids: &[String]) -> Option<Vec<VisibleCaseId>> {
        ids.iter().map(|id| self.case(id)).collect()
    }

    /// The cases whose id contains `part`.
    pub fn matching(&self, part: &str) -> HashSet<Arc<str>> {
        self.weights.keys().filter(|id| id.contains(part)).cloned().collect()
    }

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    pub fn weight(&self, case: &VisibleCaseId) -> f64 {
        self.weights[&case.0]
    }
}

/// Collects every string in a value.
fn texts<'a>(value: &'a Value, found: &mut HashSet<&'a str>) {
    match value {
        Value::String(text) => drop(found.insert(text)),
        Value::Array(items) => items.iter().for_each(|item| texts(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| texts(field, found)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
