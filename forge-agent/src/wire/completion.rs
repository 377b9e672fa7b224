use forge_harness_core::{Message, ModelCall, ToolCall, Usage, reasoning};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{
    cache::CacheEntry,
    usage::{TokenCounts, UsageReport},
};
use crate::{ProviderError, ProviderErrorKind as Kind, Reply, Result};

pub(super) const MODEL_REFUSED: &str = "the model refused";

/// What a model said in one call.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Completion {
    /// The text of its answer.
    pub text: String,
    /// The tools that it called, also if it then reached the token limit.
    pub tool_calls: Vec<ToolCall>,
    /// Its thinking, which is no part of the answer.
    pub reasoning: Option<String>,
    /// Why it stopped.
    pub finish: Finish,
    /// The call's tokens, cost and latency.
    pub call: ModelCall,
    pub(crate) provider_state: ProviderState,
    pub(super) tokens: Option<TokenCounts>,
    pub(super) cache_entry: Option<CacheEntry>,
}

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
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

/// Opaque parts of a reply, such as signed reasoning, that the provider needs back unchanged in the
/// next request.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProviderState {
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
        if let Some(cache_entry) = &self.cache_entry {
            cache_entry.discard();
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

    /// The [whole text](Self::whole_text) as a `T`. A reply that is no `T` is discarded. The error
    /// is no [`Failure`](crate::Failure): a judge's bad JSON is not the agent's fault.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        Reply::new(self.whole_text()?).json().map_err(|failure| {
            self.discard();
            let why = crate::Failure::find(&failure).unwrap_or_default();
            format!("the reply of {} can't be used: {why}", self.call.model).into()
        })
    }

    /// The completion as a message of a transcript.
    pub fn message(&self) -> Message {
        Message::Assistant {
            text: self.text.clone(),
            tool_calls: self.tool_calls.clone(),
            reasoning: self.reasoning.clone(),
        }
    }

    /// Drops the tool calls of a refused reply, which may be incomplete and must not be run.
    pub(crate) fn drop_refused_calls(&mut self) {
        if self.finish == Finish::Refusal {
            (self.tool_calls, self.provider_state) = Default::default();
        }
    }

    /// Records a stop reason of any protocol. Fails if it means that the reply can't be used.
    pub(super) fn set_stop_reason(&mut self, reason: &str) -> Result<(), ProviderError> {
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

    pub(super) fn add_usage(&mut self, report: Option<UsageReport>) {
        let Some(report) = report else { return };
        self.call.cost = report.cost().or(self.call.cost);
        if let Some(tokens) = report.update(self.tokens.unwrap_or_default()) {
            self.tokens = Some(tokens);
            self.call.usage = Some(Usage { input: tokens.input(), output: tokens.output });
        }
    }

    pub(super) fn refuse(&mut self, why: &str) {
        (self.finish, self.call.refusal) = (Finish::Refusal, Some(why.into()));
    }

    pub(super) fn add_reasoning(&mut self, more: &str) {
        if !more.is_empty() {
            self.reasoning.get_or_insert_default().push_str(more);
        }
    }

    /// Moves inline reasoning, as in `<think>` tags, from `text` to `reasoning`.
    pub(super) fn separate_reasoning(&mut self) {
        // A model that interleaves thinking with tool calls wants its text back as it was.
        let written = (!self.tool_calls.is_empty()).then(|| self.text.clone());
        if let Some(inline) = reasoning::take(&mut self.text) {
            self.add_reasoning(&inline);
            self.provider_state.fields.extend(written.map(|text| ("content".into(), text.into())));
        }
    }
}
