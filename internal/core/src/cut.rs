//! Shortens a text for display.

use std::borrow::Cow;

use crate::{redact, secret::PIECE};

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
