//! What is wrong with a dataset, and where.

use std::fmt::{self, Write as _};

use forge_harness_core::json_tree::JsonCollection;
use serde::de;
use serde_json::value::RawValue;

pub(super) type Result<T, E = DatasetError> = std::result::Result<T, E>;
pub(super) type ValueResult<T> = Result<T, ValueError>;

/// Why a dataset could not be loaded. It names the file, line and field where there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DatasetError {
    file: Option<String>,
    /// A line of the file, or without a file an index in the list.
    position: Option<usize>,
    field: Option<String>,
    cause: String,
}

/// How much of a message is shown. It may quote a value that is megabytes long.
const SHOWN_CHARS: usize = 500;

impl DatasetError {
    pub(super) fn new(cause: impl fmt::Display) -> Self {
        Self { file: None, position: None, field: None, cause: cause.to_string() }
    }

    pub(super) fn in_file(self, file: &str) -> Self {
        Self { file: Some(file.to_owned()), ..self }
    }

    pub(super) fn at(self, position: usize) -> Self {
        Self { position: Some(position), ..self }
    }

    pub(super) fn in_field(self, field: &str) -> Self {
        Self { field: (!field.is_empty()).then(|| field.to_owned()), ..self }
    }

    /// The value in `json` that is at fault, as far as the field's path leads into it.
    pub(super) fn value_in<'a>(&self, json: &'a str) -> &'a str {
        let (mut value, mut path) = (json, self.field.as_deref().unwrap_or_default());
        while let Some((inner, rest)) = step_into(value, path) {
            (value, path) = (inner.get(), rest.strip_prefix('.').unwrap_or(rest));
        }
        value
    }
}

/// The item or entry of `json` that `path` starts with, and the rest of the path.
fn step_into<'a, 'p>(json: &'a str, path: &'p str) -> Option<(&'a RawValue, &'p str)> {
    match serde_json::from_str(json).ok().filter(|_| !path.is_empty())? {
        JsonCollection::List(items) => {
            let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
            Some((items.get(index.parse::<usize>().ok()?)?, rest))
        }
        JsonCollection::Object(entries) => entries.iter().rev().find_map(|(key, value)| {
            let rest = path.strip_prefix(&**key)?;
            (rest.is_empty() || rest.starts_with(['.', '['])).then_some((*value, rest))
        }),
    }
}

impl fmt::Display for DatasetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.file.as_deref(), self.position) {
            (Some(file), Some(line)) => write!(f, "{}: ", Place::File { file, line })?,
            (None, Some(index)) => write!(f, "{}: ", Place::List { index })?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, None) => {}
        }
        if let Some(field) = &self.field {
            f.write_str("field `")?;
            write_plainly(f, field)?;
            f.write_str("`: ")?;
        }
        write_plainly(f, &self.cause)
    }
}

impl std::error::Error for DatasetError {}

/// Writes text from a dataset on one line, with no terminal escapes and its middle cut if long.
fn write_plainly(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    let cut = SHOWN_CHARS / 2..text.chars().count().saturating_sub(SHOWN_CHARS / 2);
    for (index, c) in text.chars().enumerate() {
        match c {
            _ if cut.contains(&index) && index == cut.start => f.write_char('…')?,
            _ if cut.contains(&index) => {}
            c if c.is_control() => write!(f, "{}", c.escape_default())?,
            c => f.write_char(c)?,
        }
    }
    Ok(())
}

/// A JSON error's message, without a position that is relative to one value and not to the file.
pub(super) fn json_cause(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    let cause = text.strip_suffix(&position).unwrap_or(&text);
    if error.is_data() { cause.to_owned() } else { format!("not valid JSON: {cause}") }
}

/// Why a value does not fit a type, and where in the row it is.
#[derive(Debug)]
pub(super) struct ValueError {
    /// Such as `items[2].price`.
    pub path: String,
    pub cause: String,
    /// The missing field, if that is the error.
    pub missing: Option<&'static str>,
    /// The index of the top-level field that was being read.
    pub index: Option<usize>,
}

impl ValueError {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { path: String::new(), cause: cause.into(), missing: None, index: None }
    }

    /// Puts a key or an `[index]` in front of the path.
    pub fn under(mut self, step: &str) -> Self {
        if !step.is_empty() && !self.path.is_empty() && !self.path.starts_with('[') {
            self.path.insert(0, '.');
        }
        self.path.insert_str(0, step);
        self
    }
}

impl fmt::Display for ValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for ValueError {}

impl de::Error for ValueError {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(cause.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self { missing: Some(field), ..Self::new(format!("missing field `{field}`")) }
    }
}

impl From<serde_json::Error> for ValueError {
    fn from(error: serde_json::Error) -> Self {
        Self::new(json_cause(&error))
    }
}

impl From<ValueError> for DatasetError {
    fn from(error: ValueError) -> Self {
        Self::new(error.cause).in_field(&error.path)
    }
}

/// Where a row was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Place<'a> {
    /// A file's path from the package, with `/` between its parts, and the row's first line, from 1.
    File { file: &'a str, line: usize },
    /// A position from 0 in an inline list, or among what a function returned.
    List { index: usize },
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { file, line } => write!(f, "{file}:{line}"),
            Self::List { index } => write!(f, "cases[{index}]"),
        }
    }
}
