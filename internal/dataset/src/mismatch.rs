use std::fmt;

use serde::de;

use super::{DatasetError, json};

/// Why a value does not fit a type, and where in the row it is.
#[derive(Debug)]
pub(super) struct Mismatch {
    /// Such as `items[2].price`.
    pub path: String,
    pub cause: String,
    /// The field whose absence this is about.
    pub missing: Option<&'static str>,
    /// Which of the row's own values was being read.
    pub index: Option<usize>,
}

impl Mismatch {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { path: String::new(), cause: cause.into(), missing: None, index: None }
    }

    /// Moves the place one level down, under a key or an `[index]`.
    pub fn under(mut self, step: &str) -> Self {
        if !step.is_empty() && !self.path.is_empty() && !self.path.starts_with('[') {
            self.path.insert(0, '.');
        }
        self.path.insert_str(0, step);
        self
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Mismatch {}

impl de::Error for Mismatch {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(cause.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self { missing: Some(field), ..Self::new(format!("missing field `{field}`")) }
    }
}

impl From<serde_json::Error> for Mismatch {
    fn from(error: serde_json::Error) -> Self {
        Self::new(json::cause(&error))
    }
}

impl From<Mismatch> for DatasetError {
    fn from(mismatch: Mismatch) -> Self {
        Self::new(mismatch.cause).in_field(&mismatch.path)
    }
}
