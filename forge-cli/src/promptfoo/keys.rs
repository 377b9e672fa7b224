//! Keeps the keys that a config spells out from being copied. A variable takes the place of each.

use std::sync::LazyLock;

use forge_harness_core::secret::names_a_key;
use regex::{Captures, Regex};

use super::{
    findings::Findings,
    node::{Node, Shape},
    text::pattern,
};

/// Whether a value looks like a key, by its name or by itself.
fn is_key(name: &str, value: &str) -> bool {
    /// A config also runs its words together, as in `sessionkey`.
    static ENDING: LazyLock<Regex> = LazyLock::new(|| {
        pattern("(?i)(auth|authorization|key|cookie|credentials?|token|secret|password)$")
    });
    static OPAQUE: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9A-Za-z]{16,}"));
    let is_mixed =
        |text: &str| text.contains(char::is_numeric) && text.contains(char::is_alphabetic);
    let is_opaque = OPAQUE.find_iter(value).any(|found| is_mixed(found.as_str()));
    let is_named = names_a_key(name) || ENDING.is_match(name);
    !value.is_empty() && !value.contains(['{', '\n']) && (is_named || is_opaque)
}

pub fn without_key(name: &str, value: String, findings: &mut Findings) -> String {
    if !is_key(name, &value) {
        return value;
    }
    let word = name.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    // By that ending the harness knows a variable for a key, and redacts its value.
    let variable = format!("AGENT_{}_KEY", word.trim_end_matches("_KEY"));
    findings.note(format!("the value of `{name}` is not copied; set {variable} to it"));
    format!("${{{variable}}}")
}

pub fn address_without_keys(url: &str, findings: &mut Findings) -> String {
    static PART: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"([?&]([^=&]+)=)([^&#]*)|(://[^/:@]*:)([^/@]*)@"));
    let replace = |found: &Captures| match found.get(2) {
        Some(name) => found[1].to_owned() + &without_key(name.as_str(), found[3].into(), findings),
        None => format!("{}{}@", &found[4], without_key("password", found[5].into(), findings)),
    };
    PART.replace_all(url, replace).into()
}

/// `name` is the key that the node stands under.
pub fn remove_keys(name: &str, node: &mut Node, findings: &mut Findings) {
    match &mut node.shape {
        Shape::Scalar(serde_json::Value::String(text)) => {
            *text = without_key(name, text.clone(), findings);
        }
        Shape::Scalar(_) => {}
        Shape::List(items) => items.iter_mut().for_each(|it| remove_keys(name, it, findings)),
        Shape::Map(fields) => {
            fields.0.iter_mut().for_each(|(name, it)| remove_keys(name, it, findings));
        }
    }
}
