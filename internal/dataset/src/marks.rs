use unicode_normalization::UnicodeNormalization;

use super::{
    json, limits,
    mismatch::Mismatch,
    value::{Kind, Value},
};

/// What a row says about how its case counts. These add to what its task says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Marks {
    /// One failed trial rejects the candidate.
    pub critical: bool,
    /// The case has to work, but may flake.
    pub must_pass: bool,
    /// The case is also reported apart, to speak for unseen ones.
    pub held_out: bool,
    /// In the order written, each once.
    pub tags: Vec<String>,
}

/// A bool as people and spreadsheets write it.
pub(super) fn truth(text: &str) -> Result<bool, Mismatch> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "y" | "x" | "on" | "1" | "1.0" => Ok(true),
        "false" | "no" | "n" | "off" | "0" | "0.0" => Ok(false),
        _ => Err(Mismatch::new(format!(
            "{text:?} is neither true (true, yes, x, 1) nor false (false, no, 0)"
        ))),
    }
}

pub(super) fn flag(value: Value<'_>) -> Result<bool, Mismatch> {
    if value.is_blank() { Ok(false) } else { truth(value.text) }
}

/// A list of tags, or one text with `,`, `;`, `|` or line breaks between them.
pub(super) fn tags(value: Value<'_>) -> Result<Vec<String>, Mismatch> {
    let mut tags = Vec::new();
    let mut add = |tag: &str| {
        // Composed, so that two tags that look the same are the same.
        let tag: String =
            if tag.is_ascii() { tag.trim().into() } else { tag.trim().nfc().collect() };
        if tag.contains(char::is_control) {
            return Err(Mismatch::new(format!("the tag {tag:?} has a control character")));
        }
        if tags.len() == limits::TAGS {
            return Err(Mismatch::new(format!("more than the limit of {} tags", limits::TAGS)));
        }
        if !tag.is_empty() && !tags.contains(&tag) {
            tags.push(tag);
        }
        Ok(())
    };
    let nonsense = || Mismatch::new(format!("{} is not a tag or a list of tags", value.text));
    let text = value.text.trim();
    if text.starts_with('[') {
        for item in json::items(text).map_err(|_| nonsense())? {
            match json::unquote(item.get())? {
                (Kind::Text, tag) => add(&tag)?,
                (_, number) if is_number(&number) => add(&number)?,
                _ => return Err(nonsense()),
            }
        }
    } else if value.is_blank() {
    } else if matches!(value.kind, Kind::Json) && !is_number(text) {
        return Err(nonsense());
    } else {
        text.split([',', ';', '|', '\n']).try_for_each(add)?;
    }
    Ok(tags)
}

fn is_number(json: &str) -> bool {
    json.starts_with(|c: char| c == '-' || c.is_ascii_digit())
}
