use forge_harness_core::{Message, ModelCall, ToolCall};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{cache::Slot, usage::Tokens};
use crate::{ProviderError, ProviderErrorKind as Kind, Reply, Result, reasoning};

pub(super) const MODEL_REFUSED: &str = "the model refused";

/// What a model said in one call.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Completion {
    /// Its words.
    pub text: String,
    /// The tools that it called, also if it then reached the token limit.
    pub tool_calls: Vec<ToolCall>,
    /// Its thinking, which is no part of the answer.
    pub reasoning: Option<String>,
    /// Why it stopped.
    pub finish: Finish,
    /// The call's tokens, cost and latency.
    pub call: ModelCall,
    pub(crate) echo: Echo,
    pub(super) tokens: Option<Tokens>,
    pub(super) slot: Option<Slot>,
}

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finish {
    /// It was done, or gave no known reason.
    #[default]
    Stop,
    /// It called tools.
    ToolCalls,
    /// It reached the token limit.
    Length,
    /// It refused, or the provider's filter stopped it.
    Refusal,
}

/// The state that a provider wants back unchanged, with the message that it came in.
#[derive(Clone, Debug, Default)]
pub(crate) struct Echo {
    /// Fields of a chat message.
    pub fields: Map<String, Value>,
    /// The `extra_content` of each tool call.
    pub tool_calls: Vec<Option<Value>>,
    /// Anthropic's content blocks, signed thinking among them.
    pub blocks: Vec<Value>,
    /// The output items of a response, encrypted reasoning among them.
    pub items: Vec<Value>,
}

impl Completion {
    /// Keeps it out of the call cache, so that asking again gets a new reply.
    pub fn discard(&self) {
        if let Some(slot) = &self.slot {
            slot.discard();
        }
    }

    /// The text, unless it was refused, or cut at the token limit. Then it is
    /// [discarded](Self::discard).
    pub fn whole_text(&self) -> Result<&str> {
        let why = match (&self.call.refusal, self.finish) {
            (Some(why), _) => format!("was refused: {why}"),
            (None, Finish::Length) => "was cut at the token limit; raise `max_tokens`".into(),
            (None, _) => return Ok(&self.text),
        };
        self.discard();
        Err(format!("the reply of {} {why}", self.call.model).into())
    }

    /// The [whole text](Self::whole_text) as a `T`. A reply that is none is discarded. The error is
    /// no [`Failure`](crate::Failure): a judge's bad JSON is not the agent's fault.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Reply::new(self.whole_text()?).json().map_err(|failure| {
            self.discard();
            let why = crate::Failure::find(&failure).unwrap_or_default();
            format!("the reply of {} can't be used: {why}", self.call.model).into()
        })
    }

    /// It as a message of a transcript.
    pub fn message(&self) -> Message {
        Message::Assistant {
            text: self.text.clone(),
            tool_calls: self.tool_calls.clone(),
            reasoning: self.reasoning.clone(),
        }
    }

    /// What a filter stopped halfway must not be carried out.
    pub(crate) fn drop_refused_calls(&mut self) {
        if self.finish == Finish::Refusal {
            (self.tool_calls, self.echo) = Default::default();
        }
    }

    /// Takes in why the model stopped, as any protocol words it. Fails if what it wrote can't be used.
    pub(super) fn stop(&mut self, reason: &str) -> Result<(), ProviderError> {
        // Gemini adds its own reason after a colon.
        match reason.split(':').next().unwrap_or_default() {
            "length"
            | "max_tokens"
            | "max_output_tokens"
            | "model_length"
            | "max_messages"
            | "incomplete"
            | "model_context_window_exceeded"
            | "reasoning_deadline_exceeded" => {
                self.finish = Finish::Length;
            }
            "content_filter" | "guardrail_intervened" | "sensitive" => {
                self.refuse("a content filter stopped the reply");
            }
            "refusal" => self.refuse(MODEL_REFUSED),
            "schema_enforcement_failed" => {
                let message = "the model's output did not match its schema";
                return Err(ProviderError::new(Kind::Generation, message));
            }
            "error"
            | "failed"
            | "abort"
            | "aborted"
            | "cancelled"
            | "network_error"
            | "server_timeout"
            | "insufficient_system_resource" => {
                let message = format!("the reply ended in an error (`{reason}`)");
                return Err(ProviderError::new(Kind::Server, message));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn refuse(&mut self, why: &str) {
        (self.finish, self.call.refusal) = (Finish::Refusal, Some(why.into()));
    }

    pub(super) fn think(&mut self, more: &str) {
        if !more.is_empty() {
            self.reasoning.get_or_insert_default().push_str(more);
        }
    }

    pub(super) fn call_tool(&mut self, id: String, name: String, arguments: &str) {
        self.tool_calls.push(ToolCall::new(id, name, arguments));
    }

    /// Moves reasoning that was written into the text to where it belongs.
    pub(super) fn separate_reasoning(&mut self) {
        // A model that interleaves thinking with tool calls wants its text back as it was.
        let written = (!self.tool_calls.is_empty()).then(|| self.text.clone());
        if let Some(inline) = reasoning::take(&mut self.text) {
            self.think(&inline);
            self.echo.fields.extend(written.map(|text| ("content".into(), text.into())));
        }
    }
}
