//! Keeps API keys and passwords out of all that is stored or shown.

mod pieces;
mod reversible;
mod variables;

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashSet},
    fmt,
    ops::Range,
    sync::{Arc, LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pieces::{PIECE, Pieces};
pub use reversible::{redact_json, restore_json};
pub use variables::names_a_key;

const MASK: &str = "[redacted]";

/// An API key. It does not print, and once it exists [`redact`] removes it from any text.
#[derive(Clone)]
pub struct Secret(Arc<str>);

impl Secret {
    /// Wraps a key, without the whitespace that pasting leaves around it.
    pub fn new(key: &str) -> Self {
        let key = key.trim();
        if !known().keys.contains(key) {
            known_mut().add(key);
        }
        Self(key.into())
    }

    /// The key itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

/// `text` without any key. Pass all that is stored or shown through it.
///
/// A key is one that was given to a builder, the value of a variable with a name such as
/// `OPENAI_API_KEY` or `PGPASSWORD`, or the password of a URL in any variable. Variables in a
/// `.env` file count too. Any 12 consecutive characters of a key are removed, in upper or lower
/// case, so it is also found in text that was clipped or escaped, and in base64.
///
/// Placeholders such as `ollama` or `anything` stay, since they are also ordinary words: values
/// under 8 characters, and those under 12 that are all letters and underscores.
pub fn redact(text: &str) -> Cow<'_, str> {
    known().replace(text, |_| MASK.into())
}

/// Whether [`redact`] would remove anything.
pub fn holds_key(bytes: &[u8]) -> bool {
    !known().pieces.find(bytes).is_empty()
}

/// Overwrites the keys in a file that is not text, and keeps its length.
pub fn overwrite_keys(bytes: &mut [u8]) {
    for key in known().pieces.find(bytes) {
        bytes[key].fill(b'*');
    }
}

/// Learns the keys in variables that the process has set since it started.
pub fn reread_variables() {
    known_mut().read_variables();
}

/// The keys that this process knows, for another that stores what this one's agent says.
pub fn known_keys() -> Vec<String> {
    known().keys.iter().cloned().collect()
}

/// The keys that the process knows.
#[derive(Default)]
struct KnownKeys {
    keys: HashSet<String>,
    pieces: Pieces,
    /// The values of the variables that hold a key, by name.
    variables: BTreeMap<String, String>,
}

static KNOWN: LazyLock<RwLock<KnownKeys>> = LazyLock::new(|| {
    let mut known = KnownKeys::default();
    known.read_variables();
    RwLock::new(known)
});

fn known() -> RwLockReadGuard<'static, KnownKeys> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

fn known_mut() -> RwLockWriteGuard<'static, KnownKeys> {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner)
}

impl KnownKeys {
    fn read_variables(&mut self) {
        for (name, value) in variables::all() {
            let keys = variables::keys_in(&name, &value);
            if !keys.is_empty() {
                keys.iter().for_each(|key| self.add(key));
                self.variables.insert(name, value);
            }
        }
    }

    fn add(&mut self, key: &str) {
        if self.keys.insert(key.into()) && !is_placeholder(key) {
            spellings(key).iter().for_each(|spelling| self.pieces.add(spelling));
        }
    }

    fn replace<'t>(&self, text: &'t str, mask: impl Fn(&str) -> String) -> Cow<'t, str> {
        let (mut safe, mut copied) = (String::new(), 0);
        for Range { start, end } in self.pieces.find(text.as_bytes()) {
            // A match may start or end inside a character, since different characters share bytes.
            let (start, end) = (text.ceil_char_boundary(start), text.floor_char_boundary(end));
            safe.extend([&text[copied..start], &mask(&text[start..end])]);
            copied = end;
        }
        if copied == 0 { text.into() } else { (safe + &text[copied..]).into() }
    }
}

fn is_placeholder(value: &str) -> bool {
    let is_word = value.chars().all(|c| c.is_alphabetic() || c == '_');
    value.len() < if is_word { PIECE } else { pieces::SHORTEST }
}

/// A key as it is, inside a JSON string, inside a URL and inside base64.
fn spellings(key: &str) -> HashSet<String> {
    let quoted = serde_json::Value::from(key).to_string();
    let plain = [
        key.into(),
        quoted[1..quoted.len() - 1].into(),
        utf8_percent_encode(key, NON_ALPHANUMERIC).to_string(),
    ];
    // Base64 encodes three bytes at a time, so a key has one of three forms, by its offset.
    let encoded = (0..3).map(|skipped| {
        let bytes = &key.as_bytes()[skipped..];
        let mut encoded = BASE64_STANDARD_NO_PAD.encode(bytes);
        encoded.truncate(bytes.len() * 4 / 3);
        encoded
    });
    plain.into_iter().chain(encoded).collect()
}

/// The first `chars` characters of `text`, and the bytes left out. A key that the cut would split
/// is redacted first, since its start might be too short to be recognised later.
pub fn cut(text: &str, chars: usize) -> (Cow<'_, str>, usize) {
    let end = |text: &str, chars| text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at);
    let head = &text[..end(text, chars)];
    let around = &text[..end(text, chars + PIECE)];
    if head.len() == text.len() || redact(around) == around {
        return (head.into(), text.len() - head.len());
    }
    let safe = redact(text);
    let (head, rest) = safe.split_at(end(&safe, chars));
    (head.to_owned().into(), rest.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_redacted_and_placeholders_are_not() {
        let keys = ["sk-1234567", " sk-1234567-long\n", "anything", "customer_id"].map(Secret::new);
        assert_eq!(redact("anything but sk-1234567-long"), "anything but [redacted]");
        assert_eq!(redact("by customer_id"), "by customer_id");
        Secret::new(r#"pass"word-1"#);
        assert_eq!(redact(r#"{"text":"pass\"word-1"}"#), r#"{"text":"[redacted]"}"#);
        assert_eq!(format!("{:?}", keys[2]), "[redacted]");
    }

    #[test]
    fn a_key_is_found_in_base64_whatever_comes_before_it() {
        let key = Secret::new("0f3a9b7c51e24d68a0c3");
        for user in ["a:", "ab:", "abc:"] {
            let header = BASE64_STANDARD_NO_PAD.encode(format!("{user}{}", key.expose()));
            assert!(redact(&header).replace(MASK, "").len() <= 9, "{}", redact(&header));
        }
    }
}
