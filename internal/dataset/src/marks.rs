use forge_harness_core::{Digest, json_tree};
use unicode_normalization::UnicodeNormalization;

use crate::{
    error::{ValueError, ValueResult},
    field::{FieldValue, Notation},
    limits,
};

/// What a row says about how its case counts. These add to what its task says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Marks {
    /// One failed trial rejects the candidate.
    pub critical: bool,
    /// The case has to work, but may flake.
    pub must_pass: bool,
    /// The case is also reported apart, as an estimate of how unseen cases would do.
    pub held_out: bool,
    /// In the order written, each once.
    pub tags: Vec<String>,
}

impl Marks {
    /// Adds to the digest of a row's content the marks that say how strictly it counts.
    pub(super) fn add_to(&self, content: Digest) -> Digest {
        let digest = if self.critical { content.and("critical") } else { content };
        if self.must_pass { digest.and("must_pass") } else { digest }
    }
}

pub(super) fn parse_bool(text: &str) -> ValueResult<bool> {
    forge_harness_core::parse_bool(text).ok_or_else(|| {
        ValueError::new(format!(
            "{text:?} is neither true (true, yes, x, 1) nor false (false, no, 0)"
        ))
    })
}

/// Parses a mark such as `critical`. A blank one is false.
pub(super) fn flag(value: FieldValue<'_>) -> ValueResult<bool> {
    if value.is_blank() { Ok(false) } else { parse_bool(value.text) }
}

/// A list of tags, or one text with `,`, `;`, `|` or line breaks between them.
pub(super) fn tags(value: FieldValue<'_>) -> ValueResult<Vec<String>> {
    let mut tags = Vec::new();
    let mut add = |tag: &str| {
        // In NFC, so that two tags that look the same are equal.
        let tag: String =
            if tag.is_ascii() { tag.trim().into() } else { tag.trim().nfc().collect() };
        if tag.contains(char::is_control) {
            return Err(ValueError::new(format!("the tag {tag:?} has a control character")));
        }
        if tags.len() == limits::TAGS {
            return Err(ValueError::new(format!("more than the limit of {} tags", limits::TAGS)));
        }
        if !tag.is_empty() && !tags.contains(&tag) {
            tags.push(tag);
        }
        Ok(())
    };
    let nonsense = || ValueError::new(format!("{} is not a tag or a list of tags", value.text));
    let text = value.text.trim();
    if text.starts_with('[') {
        for item in json_tree::items(text).map_err(|_| nonsense())? {
            match Notation::unquote(item.get())? {
                (Notation::Text, tag) => add(&tag)?,
                (_, number) if is_number(&number) => add(&number)?,
                _ => return Err(nonsense()),
            }
        }
    } else if value.is_blank() {
    } else if matches!(value.kind, Notation::Json) && !is_number(text) {
        return Err(nonsense());
    } else {
        text.split([',', ';', '|', '\n']).try_for_each(add)?;
    }
    Ok(tags)
}

fn is_number(json: &str) -> bool {
    json.starts_with(|c: char| c == '-' || c.is_ascii_digit())
}
