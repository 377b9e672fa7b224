//! One value of a row. It stays the text that was written until a type asks for something else.

use std::borrow::Cow;

use forge_harness_core::json_tree;
use serde_json::json;

use crate::name::FieldRole;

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
}

impl Notation {
    /// The kind and text of a well-formed JSON value. A string loses its quotes and escapes.
    pub fn unquote(json: &str) -> serde_json::Result<(Self, Cow<'_, str>)> {
        Ok(json_tree::string(json)?.map_or((Self::Json, json.into()), |text| (Self::Text, text)))
    }
}

impl<'a> FieldValue<'a> {
    pub fn new(kind: Notation, text: &'a str) -> Self {
        Self { kind, text, role: FieldRole::Content }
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
