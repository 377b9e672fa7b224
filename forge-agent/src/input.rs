use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

/// What an agent is asked: text, or a typed value as JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// Plain text.
    Text(String),
    /// The JSON text of a value that is not a string.
    Json(String),
}

impl Input {
    /// Text stays as it is, and any other value becomes JSON.
    pub fn new<T: Serialize + ?Sized>(value: &T) -> serde_json::Result<Self> {
        // `to_value` copies a string without escaping it; `to_string` keeps the order of fields.
        match serde_json::to_value(value) {
            Ok(Value::String(text)) => Ok(Self::Text(text)),
            _ => serde_json::to_string(value).map(Self::Json),
        }
    }

    /// The text, or the JSON of a typed value.
    pub fn text(&self) -> &str {
        let (Self::Text(text) | Self::Json(text)) = self;
        text
    }

    /// Like [`text`](Self::text), without a copy.
    pub fn into_text(self) -> String {
        let (Self::Text(text) | Self::Json(text)) = self;
        text
    }

    /// The input as a `T`. Text that is no `T` as it stands is read as JSON.
    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        match self {
            Self::Json(json) => serde_json::from_str(json),
            Self::Text(text) => {
                T::deserialize(Value::from(text.as_str())).or_else(|_| serde_json::from_str(text))
            }
        }
    }
}

impl<T: Into<String>> From<T> for Input {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}
