//! A field of a row. Its name matches whatever its case and spaces, and its value stays the text
//! that was written until a type asks for something else.

use std::borrow::Cow;

use forge_harness_core::{Digest, json_tree};
use serde_json::json;

use crate::unread::{UnreadValues, ValuePlace};

/// What a field means to the loader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FieldRole {
    Content,
    /// The whole of a row that has no named fields: a string, say, or a tuple.
    Whole,
    Id,
    Critical,
    MustPass,
    HeldOut,
    Tags,
}

impl FieldRole {
    pub fn of(name: &str) -> Self {
        match fold(name).as_str() {
            "id" => Self::Id,
            "critical" => Self::Critical,
            "mustpass" => Self::MustPass,
            "heldout" => Self::HeldOut,
            "tags" => Self::Tags,
            _ => Self::Content,
        }
    }

    /// Whether the loader reads the field itself, so that a type need not declare it.
    pub fn is_reserved(self) -> bool {
        !matches!(self, Self::Content | Self::Whole)
    }
}

/// A key or a column header, with the forms of it that are computed once for all rows.
pub(super) struct FieldName {
    pub written: String,
    /// The key that a map or a flattened struct sees.
    pub key: String,
    pub folded: String,
    pub digest: Digest,
    pub role: FieldRole,
    /// The field of the task's type that it fills.
    pub fills: Option<&'static str>,
}

impl FieldName {
    pub fn key(written: &str, type_fields: &[&'static str]) -> Self {
        let folded = fold(written);
        let mut name = Self {
            written: written.to_owned(),
            key: written.to_owned(),
            digest: Digest::of(&folded),
            folded,
            role: FieldRole::of(written),
            fills: None,
        };
        name.fills = name.among(type_fields);
        name
    }

    /// A map or a flattened struct can't say which names it wants, so it gets `Order ID` as
    /// `order_id`. A header such as `orderId` is already an identifier, and stays.
    pub fn header(written: &str, type_fields: &[&'static str]) -> Self {
        let mut name = Self::key(written, type_fields);
        if !written.starts_with(char::is_lowercase) || written.contains(char::is_whitespace) {
            name.key = written.split_whitespace().collect::<Vec<_>>().join("_").to_lowercase();
        }
        name
    }

    pub fn whole() -> Self {
        Self { role: FieldRole::Whole, ..Self::key("", &[]) }
    }

    /// The one of `fields` that this names, an exact match first.
    pub fn among(&self, fields: &[&'static str]) -> Option<&'static str> {
        let exact = fields.iter().find(|field| **field == self.written);
        exact.or_else(|| fields.iter().find(|field| fold(field) == self.folded)).copied()
    }
}

/// A name without its case, spaces, `_` and `-`. Stored digests are made from this, so it must
/// never change.
pub(super) fn fold(name: &str) -> String {
    let kept = name.chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-'));
    kept.flat_map(char::to_lowercase).collect()
}

/// How a value was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Notation {
    /// A string.
    Text,
    /// A cell of a CSV or TSV file: a string that, when empty, may also mean nothing.
    Cell,
    /// The JSON text of a number, bool, null, list or object.
    Json,
}

#[derive(Clone, Copy)]
pub(super) struct FieldValue<'a> {
    pub kind: Notation,
    pub text: &'a str,
    pub role: FieldRole,
    /// Where to note the values that the type does not read.
    pub unread: Option<&'a UnreadValues>,
    /// Its place, if it is in a struct that does not list its key.
    pub unlisted: Option<ValuePlace>,
}

impl Notation {
    /// The kind and text of a well-formed JSON value. A string loses its quotes and escapes.
    pub fn unquote(json: &str) -> serde_json::Result<(Self, Cow<'_, str>)> {
        Ok(json_tree::string(json)?.map_or((Self::Json, json.into()), |text| (Self::Text, text)))
    }
}

impl<'a> FieldValue<'a> {
    pub fn new(kind: Notation, text: &'a str) -> Self {
        Self { kind, text, role: FieldRole::Content, unread: None, unlisted: None }
    }

    /// Whether it is null, or only white space.
    pub fn is_blank(self) -> bool {
        match self.kind {
            Notation::Json => self.text == "null",
            Notation::Text | Notation::Cell => self.text.trim_start().is_empty(),
        }
    }

    pub fn is_empty_cell(self) -> bool {
        matches!(self.kind, Notation::Cell) && self.text.is_empty()
    }

    pub fn to_json(self) -> Cow<'a, str> {
        match self.kind {
            Notation::Json => self.text.into(),
            Notation::Text | Notation::Cell => json!(self.text).to_string().into(),
        }
    }
}
