use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use forge_harness_core::{Attachment, Message};
use serde_json::Value;

use crate::{Completion, Result, Tool, wire::ProviderState};

/// What a [`Model`](crate::Model) is asked.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Prompt {
    pub(super) messages: Vec<Message>,
    pub(super) tools: Vec<Tool>,
    pub(super) schema: Option<Arc<Value>>,
    /// The state that the provider needs back, by the index of its message.
    pub(super) provider_states: BTreeMap<usize, ProviderState>,
}

impl Prompt {
    /// A conversation to go on with.
    pub fn new(messages: impl IntoIterator<Item = Message>) -> Self {
        Self { messages: messages.into_iter().collect(), ..Self::default() }
    }

    /// Offers tools. The model only asks for them; it runs none.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Asks for JSON that follows a JSON Schema. The model writes its properties in the order of
    /// `required`.
    pub fn schema(mut self, schema: impl Into<Arc<Value>>) -> Self {
        self.schema = Some(schema.into());
        self
    }

    /// Asks for the JSON of a `T`.
    #[cfg(feature = "tools")]
    pub fn output<T: schemars::JsonSchema + 'static>(self) -> Self {
        self.schema(crate::schema::of_output::<T>())
    }

    /// Adds a message.
    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

    /// Adds what the model said, with the signatures and reasoning that its provider wants back.
    pub fn push_completion(&mut self, completion: &Completion) {
        self.provider_states.insert(self.messages.len(), completion.provider_state.clone());
        self.push(completion.message());
    }

    /// The messages so far.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }
}

impl From<&str> for Prompt {
    fn from(question: &str) -> Self {
        Self::new([Message::user(question)])
    }
}

/// An attachment, in one of the three forms that models read.
pub(super) enum AttachmentPart {
    /// In base64, as is a PDF.
    Image(String),
    Pdf(String),
    Text(String),
}

impl AttachmentPart {
    pub fn new(attachment: &Attachment) -> Result<Self> {
        let (name, bytes) = (attachment.name(), attachment.bytes());
        match (attachment.media_type(), str::from_utf8(bytes)) {
            (image, _) if image.starts_with("image/") => Ok(Self::Image(STANDARD.encode(bytes))),
            ("application/pdf", _) => Ok(Self::Pdf(STANDARD.encode(bytes))),
            (_, Ok(text)) => {
                // git changes line endings between platforms, which must not change the request.
                let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
                Ok(Self::Text(format!("File {name}:\n{text}")))
            }
            (other, Err(_)) => Err(format!(
                "can't send {name} ({other}): a model reads images, PDFs and UTF-8 text"
            )
            .into()),
        }
    }
}
