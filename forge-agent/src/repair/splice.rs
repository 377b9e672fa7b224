//! Finds and replaces the fields of a JSON answer in the reply's own text, so that all the rest
//! keeps its spelling and order.

use std::{collections::BTreeMap, ops::Range};

use forge_harness_core::json_tree::JsonCollection;
use serde_json::{Value, value::RawValue};

/// The keys and indexes that lead to a field.
pub type FieldPath = Vec<String>;

/// A field and its new value, as JSON text.
pub type FieldEdit<'a> = (&'a FieldPath, &'a str);

/// The values directly inside `json`, by key or index.
pub fn children(json: &RawValue) -> BTreeMap<String, &RawValue> {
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

pub fn field_at<'a>(answer: &'a RawValue, path: &[String]) -> Option<&'a RawValue> {
    path.iter().try_fold(answer, |json, step| children(json).remove(step))
}

/// Applies `edits` to `text`, of which `answer` is a slice. No edit may lie inside another. An
/// absent field is added at the end of its object.
pub fn splice(text: &str, answer: &RawValue, edits: &[FieldEdit<'_>]) -> String {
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
