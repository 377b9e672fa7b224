use std::{collections::BTreeMap, sync::Arc};

use forge_harness_core::Message;
use serde_json::Value;

use crate::{Completion, Tool, wire::ProviderState};

/// What a [`Model`](crate::Model) is asked.
#[derive(Clone, Debug, Default)]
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
    #[must_use]
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.tools.extend(tools);
        self
    }

    /// Asks for JSON that follows a JSON Schema. The model writes its properties in the order of
    /// `required`.
    #[must_use]
    pub fn schema(mut self, schema: impl Into<Arc<Value>>) -> Self {
        self.schema = Some(schema.into());
        self
    }

    /// Asks for the JSON of a `T`.
    #[cfg(feature = "tools")]
    #[must_use]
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
