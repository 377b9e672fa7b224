//! The row that checks are in, whose values they may read.

use std::borrow::Cow;

use forge_harness_core::{Digest, json::Verbatim, json_tree};
use serde_json::json;

/// The columns that say how a case counts, and not what is right in it.
const MARKS: [&str; 5] = ["id", "tags", "critical", "mustpass", "heldout"];

/// Each column that is no check, with its JSON.
#[derive(Default)]
pub struct RowValues(pub Vec<(String, String)>);

impl RowValues {
    /// The row as an object, and a digest of its content.
    #[cfg_attr(not(feature = "proxy"), expect(dead_code, reason = "only code reads a whole row"))]
    pub fn whole(&self) -> (Verbatim, Digest) {
        let entry = |(name, value): &(String, String)| format!("{}:{value}", json!(name));
        let is_content =
            |(name, value): &&(String, String)| !MARKS.contains(&&*fold(name)) && value != "\"\"";
        let mut content: Vec<_> = (self.0.iter().filter(is_content))
            .map(|(name, value)| {
                let tree = json_tree::JsonTree::parse(value);
                Digest::of(name).and(tree.map_or(value.clone(), |tree| tree.to_string()))
            })
            .collect();
        content.sort();
        let object = format!("{{{}}}", Vec::from_iter(self.0.iter().map(entry)).join(","));
        (Verbatim(object), content.into_iter().fold(Digest::default(), Digest::join))
    }

    /// The JSON of a column, or with dots of a value inside it.
    pub fn value(&self, path: &str) -> Result<&str, String> {
        let column = |name: &str| self.0.iter().find(|(it, _)| fold(it) == fold(name));
        let inside = || {
            let mut steps = path.split('.');
            let first = &*column(steps.next()?)?.1;
            steps
                .try_fold(first, |json, key| Some(json_tree::fields(json).ok()?.remove(key)?.get()))
        };
        let value = column(path).map(|(_, value)| &**value).or_else(inside);
        let is_filled = |json: &&str| text_of(json).is_some_and(|it| !it.trim().is_empty());
        value.filter(is_filled).ok_or_else(|| format!("the row has no value for `{{{{{path}}}}}`"))
    }
}

/// A string's text, or any other JSON as it is written. `None` for null.
pub fn text_of(json: &str) -> Option<String> {
    let text = json_tree::string(json).ok().flatten();
    (json != "null").then(|| text.map_or_else(|| json_tree::compact(json), Cow::into_owned))
}

/// What a value means as a bool, in a file or in a cell.
pub fn flag_of(json: &str) -> Option<bool> {
    forge_harness_core::parse_bool(&text_of(json)?)
}

/// A column's name, however it is spelt.
pub fn fold(name: &str) -> String {
    name.to_lowercase().replace([' ', '_', '-'], "")
}
