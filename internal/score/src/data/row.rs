//! The row that checks are in: the columns that are checks, and the values that checks may read.

use std::sync::LazyLock;

use forge_harness_core::{Digest, json::Verbatim, json_tree, near_miss};
use regex::Regex;
use serde_json::json;

use super::{table, written};

/// The columns that say how a case counts, and not what is right in it.
const MARKS: [&str; 5] = ["id", "tags", "critical", "mustpass", "heldout"];

/// What becomes of a `{{name}}` that is like no column's name.
#[derive(Clone, Copy, PartialEq)]
pub enum Unknown {
    Refuse,
    Keep,
}

/// Each column that is no check, with its JSON.
#[derive(Default)]
pub struct RowValues(Vec<(String, String)>);

impl RowValues {
    /// Splits a row into its values, and its columns that are checks, each with that check's JSON.
    /// Only the `unlisted` ones can be checks.
    pub fn new(row: &str, unlisted: &str) -> Result<(Self, Vec<(String, String)>), String> {
        let entries = |object| json_tree::entries(object).map_err(|error| error.to_string());
        let (mut checks, mut values) = (Vec::new(), entries(row)?);
        for (column, value) in entries(unlisted)? {
            let Some((name, takes_nothing)) = check_named(&column)? else { continue };
            values.retain(|(other, _)| *other != column);
            let text = written::text_of(value.get()).unwrap_or_default();
            let is_off = takes_nothing && written::flag_of(value.get()) == Some(false);
            if !text.trim().is_empty() && !is_off {
                checks.push((column.into(), format!("{{{}:{value}}}", json!(name))));
            }
        }
        // So that the order of the columns makes no difference.
        checks.sort();
        let values = values.into_iter().map(|(name, value)| (name.into(), value.get().into()));
        Ok((Self(values.collect()), checks))
    }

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

    /// A check's JSON, with the row's value for each `{{name}}`.
    pub fn fill(&self, json: &str, unknown: Unknown) -> Result<String, String> {
        self.fill_value(json, "", unknown)
    }

    /// `key` is what the value stands under.
    fn fill_value(&self, json: &str, key: &str, unknown: Unknown) -> Result<String, String> {
        let scorer = table::find(key).map(|(entry, _)| entry.name);
        // Code gets the row itself, as a value that is pasted into it would run.
        if !json.contains("{{") || matches!(scorer, Some("python" | "javascript")) {
            return Ok(json.into());
        }
        if let Ok(Some(text)) = json_tree::string(json) {
            return self.fill_text(&text, scorer == Some("matches"), unknown);
        }
        let join = |parts: Result<Vec<String>, String>| parts.map(|parts| parts.join(","));
        if let Ok(items) = json_tree::items(json) {
            let items = items.iter().map(|item| self.fill_value(item.get(), "", unknown));
            return Ok(format!("[{}]", join(items.collect())?));
        }
        let entries = json_tree::entries(json).map_err(|error| error.to_string())?;
        let entries = entries.iter().map(|(key, value)| {
            Ok(format!("{}:{}", json!(key), self.fill_value(value.get(), key, unknown)?))
        });
        Ok(format!("{{{}}}", join(entries.collect())?))
    }

    /// A text that is one placeholder becomes the value, of whatever type.
    fn fill_text(&self, text: &str, is_pattern: bool, unknown: Unknown) -> Result<String, String> {
        static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\{\{ *([^\s{}\x22'][^{}\x22'\n]*?) *\}\}").expect("the pattern is valid")
        });
        let (mut filled, mut copied) = (String::new(), 0);
        for found in PLACEHOLDER.captures_iter(text) {
            let column = found[1].split('.').next().unwrap_or_default();
            let is_meant = near_miss(column, self.0.iter().map(|(name, _)| &**name)).is_some();
            if !is_meant && unknown == Unknown::Keep {
                continue;
            }
            let (value, place) = (self.value(&found[1])?, found.get_match().range());
            if place.len() == text.len() {
                return Ok(value.into());
            }
            let value = written::text_of(value).unwrap_or_default();
            filled += &text[copied..place.start];
            filled += &if is_pattern { regex::escape(&value) } else { value };
            copied = place.end;
        }
        Ok(json!(filled + &text[copied..]).to_string())
    }

    /// The JSON of a column, or with dots of a value inside it.
    fn value(&self, path: &str) -> Result<&str, String> {
        let column = |name: &str| self.0.iter().find(|(it, _)| fold(it) == fold(name));
        let inside = || {
            let mut steps = path.split('.');
            let first = &*column(steps.next()?)?.1;
            steps
                .try_fold(first, |json, key| Some(json_tree::fields(json).ok()?.remove(key)?.get()))
        };
        let value = column(path).map(|(_, value)| &**value).or_else(inside);
        let is_filled =
            |json: &&str| written::text_of(json).is_some_and(|it| !it.trim().is_empty());
        value.filter(is_filled).ok_or_else(|| format!("the row has no value for `{{{{{path}}}}}`"))
    }
}

/// The check that a column is named for, and whether it takes no argument. A number may follow
/// the name, so that a sheet can have a check twice.
fn check_named(column: &str) -> Result<Option<(String, bool)>, String> {
    let name = column.trim_end_matches(|c: char| c.is_ascii_digit() || " _-.".contains(c));
    if let Some((entry, _)) = table::find(name) {
        return Ok(Some((name.into(), entry.takes == table::Takes::Nothing)));
    }
    let plain = format!(" {} ", name.to_lowercase().replace(['_', '-'], " "));
    let plain =
        [" does ", " must ", " should "].iter().fold(plain, |it, verb| it.replace(verb, " "));
    if let Some(meant) = near_miss(&plain, table::names().iter().map(String::as_str)) {
        return Err(format!(
            "the column `{column}` looks like the check `{meant}`, but has no effect; rename it"
        ));
    }
    let is_of_checks = ["check", "assert", "asserts", "assertions", "ignorecase", "passmark"];
    match is_of_checks.contains(&&*fold(name)) {
        true => {
            Err(format!("`{column}` has no effect here; checks and their options go in `checks`"))
        }
        false => Ok(None),
    }
}

fn fold(name: &str) -> String {
    name.to_lowercase().replace([' ', '_', '-'], "")
}
