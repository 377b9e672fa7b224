use std::{borrow::Cow, fmt, fs, io, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json;

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    /// Instructions to the model.
    System {
        /// The instructions.
        text: String,
    },
    /// What the agent was asked.
    User {
        /// The question.
        text: String,
        /// The files and images that went with it.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        attachments: Vec<Attachment>,
    },
    /// What the agent said or did.
    Assistant {
        /// Its words; often empty beside tool calls.
        text: String,
        /// The tools that it called at once.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall>,
        /// Its thinking, which is kept apart and not scored.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reasoning: Option<String>,
    },
    /// What a tool answered.
    Tool {
        /// The [`ToolCall::id`] that this answers.
        call_id: String,
        /// The tool's output, or its error.
        text: String,
        /// Whether the text is an error.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        failed: bool,
    },
}

impl Message {
    /// A question without attachments.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User { text: text.into(), attachments: Vec::new() }
    }

    /// An answer without tool calls.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant { text: text.into(), tool_calls: Vec::new(), reasoning: None }
    }

    /// The reasoning behind an answer, without the answer.
    #[doc(hidden)]
    pub fn thought(reasoning: String) -> Self {
        Self::Assistant { text: String::new(), tool_calls: Vec::new(), reasoning: Some(reasoning) }
    }

    /// Whether it holds only reasoning, which a transcript keeps but a model is never sent.
    #[doc(hidden)]
    pub fn is_thought(&self) -> bool {
        matches!(self, Self::Assistant { text, tool_calls, reasoning: Some(_) }
            if text.is_empty() && tool_calls.is_empty())
    }

    /// The text, whoever wrote it.
    pub fn text(&self) -> &str {
        let (Self::System { text }
        | Self::User { text, .. }
        | Self::Assistant { text, .. }
        | Self::Tool { text, .. }) = self;
        text
    }
}

/// An agent's request to run a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Ties the call to its answer.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// What it was called with.
    #[serde(flatten)]
    pub arguments: Arguments,
    /// The arguments as they were written, if they hold an integer of over 64 bits, which
    /// [`arguments`](Self::arguments) has rounded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exact_arguments: Option<String>,
}

impl ToolCall {
    /// A call with its arguments as a model writes them; see [`Arguments::parse`].
    pub fn new(id: impl Into<String>, name: impl Into<String>, written: &str) -> Self {
        let arguments = Arguments::parse(written);
        let rounded = matches!(arguments, Arguments::Json(_))
            && json::long_integers(written).next().is_some();
        let exact_arguments = rounded.then(|| written.into());
        Self { id: id.into(), name: name.into(), arguments, exact_arguments }
    }

    /// The arguments as text, with every digit.
    pub fn arguments_text(&self) -> Cow<'_, str> {
        match (&self.exact_arguments, &self.arguments) {
            // Unless `arguments` was edited since.
            (Some(text), arguments) if Arguments::parse(text) == *arguments => text.into(),
            (_, Arguments::Json(json)) => json.to_string().into(),
            (_, Arguments::Malformed(text)) => text.into(),
        }
    }
}

/// The arguments of a tool call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arguments {
    /// Well-formed JSON.
    #[serde(rename = "arguments")]
    Json(Value),
    /// Text that is no JSON, as the model wrote it.
    #[serde(rename = "malformed_arguments")]
    Malformed(String),
}

impl Arguments {
    /// Reads arguments as a model writes them. Nothing, or `null`, means no arguments.
    pub fn parse(text: &str) -> Self {
        match json::from_str(text) {
            Ok(Value::Null) => Self::Json(Map::new().into()),
            Err(_) if text.trim().is_empty() => Self::Json(Map::new().into()),
            Ok(json) => Self::Json(json),
            Err(_) => Self::Malformed(text.into()),
        }
    }
}

/// A file or image that goes with a turn.
///
/// A stored transcript keeps its name and type, not its bytes.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    name: String,
    media_type: String,
    #[serde(skip)]
    bytes: Arc<[u8]>,
}

impl Attachment {
    /// An attachment from memory, with a media type such as `image/png`.
    pub fn new(
        name: impl Into<String>,
        media_type: impl Into<String>,
        bytes: impl Into<Arc<[u8]>>,
    ) -> Self {
        Self { name: name.into(), media_type: media_type.into(), bytes: bytes.into() }
    }

    /// Reads a file. Its extension gives the media type.
    pub fn read(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(|error| {
            io::Error::new(error.kind(), format!("can't attach {}: {error}", path.display()))
        })?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self::new(name, media_type(path), bytes))
    }

    /// The file's name, without its folder.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The media type, such as `application/pdf`.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The content.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl fmt::Debug for Attachment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {} bytes)", self.name, self.media_type, self.bytes.len())
    }
}

/// The media type for a file's extension. Only types that models read are listed.
fn media_type(path: &Path) -> &'static str {
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "pdf" => "application/pdf",
        "json" => "application/json",
        "csv" => "text/csv",
        "html" | "htm" => "text/html",
        "md" => "text/markdown",
        "txt" | "log" => "text/plain",
        _ => "application/octet-stream",
    }
}
