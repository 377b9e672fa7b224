//! Finds the wrong fields of an answer, as far as that can be done without knowing the right one,
//! and replaces them in the reply's own text, so that all the rest keeps its spelling and order.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use forge_harness_core::{json, json_tree::JsonCollection};
use serde_json::{Value, value::RawValue};

use super::document::Document;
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

/// The keys and indexes that lead to a field.
pub type FieldPath = Vec<String>;

/// A field and its new value, as JSON text.
pub type FieldEdit<'a> = (&'a FieldPath, &'a str);

/// The values directly inside `json`, by key or index.
fn children(json: &RawValue) -> BTreeMap<String, &RawValue> {
    match serde_json::from_str(json.get()) {
        Ok(JsonCollection::List(items)) => {
            (0..).map(|at: usize| at.to_string()).zip(items).collect()
        }
        Ok(JsonCollection::Object(entries)) => {
            entries.into_iter().map(|(key, value)| (key.into_owned(), value)).collect()
        }
        Err(_) => BTreeMap::new(),
    }
}

fn field_at<'a>(answer: &'a RawValue, path: &[String]) -> Option<&'a RawValue> {
    path.iter().try_fold(answer, |json, step| children(json).remove(step))
}

/// Applies `edits` to `text`, of which `answer` is a slice. No edit may lie inside another. An
/// absent field is added at the end of its object.
fn splice(text: &str, answer: &RawValue, edits: &[FieldEdit<'_>]) -> String {
    let start = |json: &str| json.as_ptr().addr() - text.as_ptr().addr();
    let locate = |(path, new): &FieldEdit<'_>| -> Option<(Range<usize>, String)> {
        let (key, parent) = path.split_last()?;
        let parent = field_at(answer, parent)?;
        if let Some(old) = children(parent).remove(key).map(RawValue::get) {
            return Some((start(old)..start(old) + old.len(), (*new).into()));
        }
        let end = start(parent.get()) + parent.get().strip_suffix('}')?.trim_end().len();
        Some((end..end, format!(", {}: {new}", Value::from(key.as_str()))))
    };
    let mut edits: Vec<_> = edits.iter().filter_map(locate).collect();
    edits.sort_by_key(|(span, _)| span.start);

    let (mut spliced, mut done) = (String::new(), 0);
    for (span, json) in edits {
        spliced.push_str(&text[done..span.start]);
        let first_field = span.is_empty() && spliced.ends_with('{');
        spliced.push_str(if first_field { json.trim_start_matches(", ") } else { &json });
        done = span.end;
    }
    spliced + &text[done..]
}
