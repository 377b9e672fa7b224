use std::fmt::{self, Write as _};

use crate::Place;

pub(super) type Result<T, E = DatasetError> = std::result::Result<T, E>;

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

    /// Whether the fault lies in the row's field `name`, or somewhere inside it.
    pub(super) fn is_under(&self, name: &str) -> bool {
        let rest = self.field.as_deref().and_then(|path| path.strip_prefix(name));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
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
