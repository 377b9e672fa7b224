//! Finds a model's final answer, and refuses one that it only quoted from the graded text.
//!
//! A server that enforces the schema gives bare JSON. Any other may put prose first, in which the
//! graded text can be quoted, so only the end of the reply counts.

use std::sync::LazyLock;

use forge_harness_core::{json, json_tree, number::Decimal};
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)\bverdict[*_]*\s*:[\s*_"']*([a-z]+)[*_"']*\s*(?:[.,;!]|$)"#)
        .expect("the pattern is valid")
});

static ESCAPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\(?:[nrt]|u([0-9a-fA-F]{4}))").expect("the pattern is valid"));

/// How a model's reply ends.
#[derive(Clone, Copy, Debug)]
pub enum FinalAnswer<'a> {
    /// With this JSON.
    Json(&'a str),
    /// With a line such as `Verdict: yes`.
    Word {
        /// The word after `Verdict:`.
        word: &'a str,
        /// The whole reply.
        reply: &'a str,
    },
}

impl<'a> FinalAnswer<'a> {
    /// The final answer of a reply about `material`. Both the model and the user see the error.
    pub(super) fn of(reply: &'a str, material: &str) -> Result<Self, String> {
        let (answer, source) = match final_json(reply) {
            Some(json) => (Self::Json(json), json),
            None => final_word(reply)?,
        };
        let material = letters(material);
        let is_quoted = |text: &str| material.contains(&letters(text));
        if is_quoted(source) || fields(source).is_some_and(|it| it.iter().all(|it| is_quoted(it))) {
            return Err("its conclusion is a quotation from the material".into());
        }
        Ok(answer)
    }

    /// The answer as a `T`, or what is wrong with it.
    pub fn json<T: DeserializeOwned>(self) -> Result<T, String> {
        match self {
            Self::Json(text) => json::from_str(text).map_err(|error| error.to_string()),
            Self::Word { .. } => Err(NO_JSON.into()),
        }
    }
}

const NO_JSON: &str = "it does not end with a well-formed JSON object";

fn final_json(reply: &str) -> Option<&str> {
    let mut rest = reply;
    loop {
        let found = json::find(rest).ok()?.get();
        let after = &rest[rest.rfind(found)? + found.len()..];
        rest = after.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, '`' | '.'));
        if rest.is_empty() {
            let is_filled = found.starts_with('{') && found.contains(':');
            return is_filled.then_some(found);
        }
    }
}

fn final_word(reply: &str) -> Result<(FinalAnswer<'_>, &str), String> {
    let last_line = reply.trim_end().lines().next_back().unwrap_or_default();
    let mut found = VERDICT.captures_iter(last_line).map(|captures| captures.extract());
    let (source, [word]) = found.next().filter(|_| !last_line.contains('{')).ok_or(NO_JSON)?;
    if found.any(|(_, [other])| !other.eq_ignore_ascii_case(word)) {
        return Err("it gives two verdicts".into());
    }
    Ok((FinalAnswer::Word { word, reply }, source))
}

/// Each key with its value, to be looked for one by one: a quotation may reorder or omit fields.
fn fields(object: &str) -> Option<Vec<String>> {
    let object = json::mended(object);
    let fields = json_tree::fields(&object).ok()?;
    let field = |(key, value): (String, &RawValue)| match Decimal::parse(value.get()) {
        Some(number) => format!("{key} {number}"),
        None => format!("{key} {value}"),
    };
    Some(fields.into_iter().map(field).collect())
}

/// The lowercase letters and digits of a text, which survive a quotation that changes spacing,
/// punctuation, case or escapes.
fn letters(text: &str) -> String {
    let unescaped = ESCAPE.replace_all(text, |escape: &Captures<'_>| {
        let code = escape.get(1).and_then(|hex| u32::from_str_radix(hex.as_str(), 16).ok());
        String::from_iter(code.and_then(char::from_u32))
    });
    unescaped.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Drops zero-width characters, which could hide a word from the patterns here.
pub(super) fn visible(text: &str) -> String {
    text.replace(['\u{200b}', '\u{200c}', '\u{200d}', '\u{2060}', '\u{feff}'], "")
}
