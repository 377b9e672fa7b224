//! Finds the wrong fields of an answer, as far as that can be done without knowing the right one.

use std::collections::{BTreeMap, BTreeSet};

use forge_harness_core::json;
use serde_json::{Value, value::RawValue};

use super::{
    document::Document,
    splice::{FieldEdit, FieldPath, children, field_at, splice},
};
use crate::rules::CompiledSchema;

/// Schema keywords that forbid a field, so that no new value can satisfy them.
const FORBIDDING: [&str; 4] =
    ["additionalProperties", "unevaluatedProperties", "propertyNames", "falseSchema"];

pub struct AnswerChecks<'a> {
    pub schema: Option<CompiledSchema>,
    pub filled: &'a [String],
    pub in_document: &'a [String],
}

pub struct Inspection<'a> {
    text: &'a str,
    pub answer: &'a RawValue,
    /// The wrong fields, each with the reason. A field sorts right before those inside it.
    pub wrong: BTreeMap<FieldPath, String>,
    /// The schema violations that no new value of one field can fix, each with its keyword.
    beyond_repair: BTreeSet<(FieldPath, String)>,
}

impl AnswerChecks<'_> {
    /// `None` if the reply holds no JSON.
    pub fn inspect<'a>(&self, text: &'a str, document: &Document) -> Option<Inspection<'a>> {
        let answer = json::find(text).ok()?;
        let value: Value = serde_json::from_str(answer.get()).ok()?;
        let (mut wrong, mut beyond_repair) = (BTreeMap::new(), BTreeSet::new());

        for violation in self.schema.iter().flat_map(|it| it.violations(&value, usize::MAX)) {
            if violation.steps.is_empty() || FORBIDDING.contains(&&*violation.keyword) {
                beyond_repair.insert((violation.steps, violation.keyword));
            } else {
                wrong.entry(violation.steps).or_insert(violation.why);
            }
        }
        for (path, node) in self.filled.iter().flat_map(|name| named(answer, name)) {
            if node.is_none_or(is_empty) {
                wrong.entry(path).or_insert_with(|| "it is missing".into());
            }
        }
        let fields = self.in_document.iter().flat_map(|name| named(answer, name));
        let mut pending: Vec<_> = fields.filter_map(|(path, node)| Some((path, node?))).collect();
        while let Some((path, node)) = pending.pop() {
            pending.extend(inside(&path, node));
            if document.lacks(node) {
                wrong.entry(path).or_insert_with(|| format!("{node} is not in the document"));
            }
        }
        Some(Inspection { text, answer, wrong, beyond_repair })
    }

    /// The reply with the edits that fix their field. `None` if together they break another field.
    pub fn improve(
        &self,
        before: &Inspection<'_>,
        mut edits: Vec<FieldEdit<'_>>,
        document: &Document,
    ) -> Option<String> {
        // Null passes most checks, but must not replace a true value that is only misformatted.
        let is_fact = |old| !is_empty(old) && !document.lacks(old);
        edits.retain(|(path, new)| {
            *new != "null" || !field_at(before.answer, path).is_some_and(is_fact)
        });

        let with_all = splice(before.text, before.answer, &edits);
        let tried = self.inspect(&with_all, document)?;
        edits.retain(|(path, _)| !tried.has_fault_in(path));

        let text = splice(before.text, before.answer, &edits);
        let after = self.inspect(&text, document)?;
        let better = edits.iter().all(|(path, _)| !after.has_fault_in(path))
            && after.wrong.keys().all(|path| before.wrong.contains_key(path))
            && after.beyond_repair.is_subset(&before.beyond_repair);
        better.then_some(text)
    }
}

impl Inspection<'_> {
    /// Whether anything is wrong at `path` or inside it.
    fn has_fault_in(&self, path: &FieldPath) -> bool {
        let wrong = self.wrong.range(path.clone()..).next().map(|(at, _)| at);
        let other = self.beyond_repair.range((path.clone(), String::new())..).next();
        wrong.into_iter().chain(other.map(|(at, _)| at)).any(|at| at.starts_with(path))
    }
}

/// Whether the value is null, a blank string, or a list or an object with nothing in it.
fn is_empty(json: &RawValue) -> bool {
    match json.get().as_bytes() {
        [b'[' | b'{', inside @ .., _] => inside.trim_ascii().is_empty(),
        [b'"', ..] => serde_json::from_str(json.get()).is_ok_and(|it: String| it.trim().is_empty()),
        literal => literal == b"null",
    }
}

fn inside<'a>(
    path: &FieldPath,
    json: &'a RawValue,
) -> impl Iterator<Item = (FieldPath, &'a RawValue)> {
    children(json).into_iter().map(move |(step, child)| ([&path[..], &[step]].concat(), child))
}

/// The fields that a name such as `lines.price` stands for, present or not. An object that is
/// itself absent has none.
fn named<'a>(answer: &'a RawValue, name: &str) -> Vec<(FieldPath, Option<&'a RawValue>)> {
    let mut found = vec![(FieldPath::new(), Some(answer))];
    for key in name.split('.') {
        let mut pending: Vec<_> = found.drain(..).filter_map(|(at, it)| Some((at, it?))).collect();
        while let Some((mut path, node)) = pending.pop() {
            if node.get().starts_with('[') {
                pending.extend(inside(&path, node));
            } else if node.get().starts_with('{') {
                path.push(key.into());
                found.push((path, children(node).remove(key)));
            }
        }
    }
    found
}
