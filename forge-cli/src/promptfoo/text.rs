//! Names for cases and agents, and lists that are written as one text.

use std::{collections::HashSet, sync::LazyLock};

use forge_harness_core::Digest;
use regex::Regex;

/// The most characters of a name that is made from a text.
const NAME_LENGTH: usize = 40;

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Gives out names, each only once.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    /// The first words of `text`. Where those are taken, a digest of `content` follows them.
    pub fn give(&mut self, text: &str, content: &str) -> String {
        let text = text.to_lowercase().replace(['\'', '’'], "");
        let mut name = String::new();
        for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            if name.is_empty() {
                name.extend(word.chars().take(NAME_LENGTH));
            } else if name.chars().count() + word.chars().count() < NAME_LENGTH {
                name.extend(["_", word]);
            } else {
                break;
            }
        }
        if name.is_empty() || self.0.contains(&name) {
            let digest = Digest::of(content).to_string();
            name = format!("{name}_{digest:.6}").trim_start_matches('_').into();
        }
        let mut numbered = (2..).map(|number| format!("{name}_{number}"));
        let free = self.0.contains(&name).then(|| numbered.find(|it| !self.0.contains(it)));
        let name = free.flatten().unwrap_or(name);
        self.0.insert(name.clone());
        name
    }
}

/// The values of `a, "b, c"`.
pub fn comma_separated(text: &str) -> Vec<String> {
    static VALUE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\s*"((?:[^"\\]|\\.|"")*)"\s*(?:,|$)|([^,]+)"#));
    let value = |found: regex::Captures| match found.get(1) {
        Some(quoted) => quoted.as_str().replace("\"\"", "\"").replace("\\\"", "\""),
        None => found[2].trim().to_owned(),
    };
    VALUE.captures_iter(text).map(value).filter(|it| !it.is_empty()).collect()
}
