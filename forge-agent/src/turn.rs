use std::{path::Path, sync::Arc};

use forge_harness_core::{Attachment, Message};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Spec, Tool, folder::TrialFolder};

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

/// One question to an agent, with all that it may use to answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Turn {
    /// The question.
    pub input: Input,
    /// The files and images that go with it.
    pub attachments: Vec<Attachment>,
    /// The conversation so far, without this question.
    pub history: Vec<Message>,
    /// The tools that the trial offers, besides the agent's own.
    pub tools: Vec<Tool>,
    /// The instructions under test, if the package has any.
    pub spec: Option<Spec>,
    /// The trial's folder; see [`dir`](Self::dir).
    pub folder: Option<Arc<TrialFolder>>,
}

impl Turn {
    /// A first turn that holds nothing but its input.
    pub fn new(input: impl Into<Input>) -> Self {
        Self {
            input: input.into(),
            attachments: Vec::new(),
            history: Vec::new(),
            tools: Vec::new(),
            spec: None,
            folder: None,
        }
    }

    /// Adds a file or an image.
    #[must_use]
    pub fn attach(mut self, attachment: Attachment) -> Self {
        self.attachments.push(attachment);
        self
    }

    /// The question as text; a typed one is JSON.
    pub fn text(&self) -> &str {
        self.input.text()
    }

    /// The folder to work in: the trial's own, or outside a trial the current one.
    pub fn dir(&self) -> &Path {
        self.folder.as_deref().map_or(Path::new("."), TrialFolder::path)
    }

    /// The trial's tool of that name.
    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name() == name)
    }
}

impl<T: Into<String>> From<T> for Input {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl<T: Into<Input>> From<T> for Turn {
    fn from(input: T) -> Self {
        Self::new(input)
    }
}

impl From<&Self> for Turn {
    fn from(turn: &Self) -> Self {
        turn.clone()
    }
}
