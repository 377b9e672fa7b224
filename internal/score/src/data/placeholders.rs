//! Puts a row's values into its checks.

use std::sync::LazyLock;

use forge_harness_core::{json_tree, near_miss};
use regex::Regex;
use serde_json::json;

use super::{
    row::{RowValues, text_of},
    table,
};

/// What becomes of a `{{name}}` that is like no column's name.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknown {
    Refuse,
    Keep,
}

/// A check's JSON, with the row's value for each `{{name}}`. `key` is what the value stands under.
pub fn fill(row: &RowValues, json: &str, key: &str, unknown: Unknown) -> Result<String, String> {
    let scorer = table::find(key).map(|(entry, _)| entry.name);
    // Code gets the row itself, as a value that is pasted into it would run.
    if !json.contains("{{") || matches!(scorer, Some("python" | "javascript")) {
        return Ok(json.into());
    }
    if let Ok(Some(text)) = json_tree::string(json) {
        return fill_text(row, &text, scorer == Some("matches"), unknown);
    }
    let join = |parts: Result<Vec<String>, String>| parts.map(|parts| parts.join(","));
    if let Ok(items) = json_tree::items(json) {
        let items = items.iter().map(|item| fill(row, item.get(), "", unknown));
        return Ok(format!("[{}]", join(items.collect())?));
    }
    let entries = json_tree::entries(json).map_err(|error| error.to_string())?;
    let entries = entries.iter().map(|(key, value)| {
        Ok(format!("{}:{}", json!(key), fill(row, value.get(), key, unknown)?))
    });
    Ok(format!("{{{}}}", join(entries.collect())?))
}

/// A text that is one placeholder becomes the value, of whatever type.
fn fill_text(
    row: &RowValues,
    text: &str,
    is_pattern: bool,
    unknown: Unknown,
) -> Result<String, String> {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\{\{ *([^\s{}\x22'][^{}\x22'\n]*?) *\}\}").expect("the pattern is valid")
    });
    let (mut filled, mut copied) = (String::new(), 0);
    for found in PLACEHOLDER.captures_iter(text) {
        let column = found[1].split('.').next().unwrap_or_default();
        let columns = row.0.iter().map(|(name, _)| &**name);
        if unknown == Unknown::Keep && near_miss(column, columns).is_none() {
            continue;
        }
        let (value, place) = (row.value(&found[1])?, found.get_match().range());
        if place.len() == text.len() {
            return Ok(value.into());
        }
        let value = text_of(value).unwrap_or_default();
        filled += &text[copied..place.start];
        filled += &if is_pattern { regex::escape(&value) } else { value };
        copied = place.end;
    }
    Ok(json!(filled + &text[copied..]).to_string())
}
