use std::fmt;

use forge_harness_core::{Arguments, Message, ModelCall, ToolCall, Transcript, Usage, reasoning};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Failure, Input, Result};

/// An agent's answer to one turn, and how it got there.
///
/// An agent with a client of its own reports what it did like this:
///
/// ```
/// use forge_harness_agent::Reply;
/// use serde_json::json;
///
/// let reply = Reply::new("It rains in Oslo.")
///     .with_tool_call("weather", json!({"city": "Oslo"}), "rain")
///     .with_usage(120, 14)
///     .with_cost(0.0004);
/// assert_eq!(reply.transcript.tool_calls().count(), 1);
/// assert_eq!(reply.transcript.cost(), Some(0.0004));
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// The answer. A typed answer is JSON.
    pub text: String,
    /// What the agent did in this turn, between the question and the answer, which are not in it.
    pub transcript: Transcript,
    /// The conversation that it answers, the question last. A trial fills it in, for judges.
    pub conversation: Vec<Message>,
}

impl Reply {
    /// An answer with an empty transcript.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Adds the question that it answers, for a reply that is judged outside a trial.
    #[must_use]
    pub fn answering(mut self, question: impl Into<String>) -> Self {
        self.conversation.push(Message::user(question));
        self
    }

    /// The answer. A typed answer is JSON.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The answer as a `T`. The JSON may follow reasoning, or stand in a code fence or in prose. If
    /// it is missing or no `T`, that is the agent's failure.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        forge_harness_core::json::parse(&self.text)
            .map_err(|error| Failure::new(format!("bad JSON: {error}")))
    }

    /// Why the agent's last call was refused, by the model or by the provider's filter. The answer
    /// is then what the model had written so far, which is usually nothing.
    pub fn refusal(&self) -> Option<&str> {
        self.transcript.calls.last()?.refusal.as_deref()
    }

    /// Records a call to a tool and what the tool answered.
    #[must_use]
    pub fn with_tool_call(
        mut self,
        name: impl Into<String>,
        arguments: Value,
        output: impl Into<String>,
    ) -> Self {
        let id = format!("call_{}", self.transcript.messages.len() / 2 + 1);
        let (name, arguments) = (name.into(), Arguments::Json(arguments));
        let call = ToolCall { id: id.clone(), name, arguments, exact_arguments: None };
        self.transcript.messages.extend([
            Message::Assistant { text: String::new(), tool_calls: vec![call], reasoning: None },
            Message::Tool { call_id: id, text: output.into(), failed: false },
        ]);
        self
    }

    /// Records a call to a model and its tokens.
    #[must_use]
    pub fn with_usage(mut self, input: u64, output: u64) -> Self {
        self.transcript.calls.push_mut(ModelCall::default()).usage = Some(Usage { input, output });
        self
    }

    /// Records the cost of the last call to a model, in dollars. If that has a cost already, this
    /// adds a call.
    #[must_use]
    pub fn with_cost(mut self, dollars: f64) -> Self {
        let cost = Some(dollars);
        match self.transcript.calls.last_mut() {
            Some(call) if call.cost.is_none() => call.cost = cost,
            _ => self.transcript.calls.push_mut(ModelCall::default()).cost = cost,
        }
        self
    }

    /// Completes the transcript from what a [`Scope`](crate::calls::Scope) recorded, where the
    /// agent did not report that itself. Reasoning at the start of the text, as in `<think>` tags,
    /// moves to the transcript.
    #[doc(hidden)]
    pub fn fill_in(&mut self, mut seen: Transcript) {
        let inline = reasoning::take(&mut self.text).filter(|it| !it.is_empty());
        let told = &mut self.transcript;
        if seen.calls.len() >= told.calls.len() {
            told.calls = seen.calls;
        }
        if told.reviews.is_empty() {
            told.reviews = seen.reviews;
        }
        if told.messages.is_empty() {
            // The answer is not part of a reply's transcript, but the reasoning behind it is.
            if let Some(Message::Assistant { text, tool_calls, reasoning }) =
                seen.messages.last_mut()
                && tool_calls.is_empty()
                && text.trim() == self.text.trim()
            {
                text.clear();
                if reasoning.is_none() {
                    seen.messages.pop();
                }
            }
            told.messages = seen.messages;
        }
        let thought = inline.map(Message::thought);
        told.messages.extend(thought.filter(|it| told.messages.last() != Some(it)));
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// What an agent function may return: text, a [`Reply`] or any `Serialize` type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an answer",
    note = "an agent returns text, a `Reply` or a `Serialize` type, bare or in a `Result`"
)]
pub trait IntoReply {
    /// Converts the answer.
    fn into_reply(self) -> Result<Reply>;
}

impl IntoReply for Reply {
    fn into_reply(self) -> Result<Reply> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> IntoReply for T {
    fn into_reply(self) -> Result<Reply> {
        Ok(Reply::new(Input::new(&self)?.into_text()))
    }
}
