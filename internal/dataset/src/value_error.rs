use std::fmt;

use serde::de;

use crate::{DatasetError, error::json_cause};

pub(super) type ValueResult<T> = Result<T, ValueError>;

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
