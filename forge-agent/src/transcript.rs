use std::{borrow::Cow, iter::Sum, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Attachment, json, rules::Review};

/// What was said and spent on the way to an answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transcript {
    /// The messages, in order.
    pub messages: Vec<Message>,
    /// The calls to a model, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ModelCall>,
    /// What a guard withheld or had judged. A withheld message is here, and not in `messages`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reviews: Vec<Review>,
    /// How long the agent took.
    #[serde(rename = "latency_us", with = "micros")]
    pub latency: Duration,
}

impl Transcript {
    /// Every tool call, in order.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.messages.iter().flat_map(|message| match message {
            Message::Assistant { tool_calls, .. } => tool_calls.as_slice(),
            _ => &[],
        })
    }

    /// The tokens of all calls; unknown if there was no call, or one did not say.
    pub fn usage(&self) -> Option<Usage> {
        self.total(|call| call.usage)
    }

    /// The cost of all calls in dollars; unknown if there was no call, or one has no price.
    pub fn cost(&self) -> Option<f64> {
        self.total(|call| call.cost)
    }

    /// Adds what came next.
    pub fn append(&mut self, next: Self) {
        let said = self.messages.iter().filter(|said| matches!(said, Message::Assistant { .. }));
        let shifted = |it: Review| Review { after: it.after + said.clone().count(), ..it };
        self.reviews.extend(next.reviews.into_iter().map(shifted));
        self.messages.extend(next.messages);
        self.calls.extend(next.calls);
        self.latency += next.latency;
    }

    fn total<T: Sum>(&self, of: impl Fn(&ModelCall) -> Option<T>) -> Option<T> {
        self.calls.first()?;
        self.calls.iter().map(of).sum()
    }
}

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
    pub(crate) fn thought(reasoning: String) -> Self {
        Self::Assistant { text: String::new(), tool_calls: Vec::new(), reasoning: Some(reasoning) }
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
        Self {
            id: id.into(),
            name: name.into(),
            arguments,
            exact_arguments: rounded.then(|| written.into()),
        }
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

/// One call to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelCall {
    /// The model's name, or empty if the agent did not say.
    pub model: String,
    /// Its tokens, if known.
    pub usage: Option<Usage>,
    /// Its cost in dollars, if known.
    pub cost: Option<f64>,
    /// How long it took.
    #[serde(rename = "latency_us", with = "micros")]
    pub latency: Duration,
    /// Whether the cache served it. Its cost and latency are then those first recorded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cached: bool,
    /// Whether the reply was cut at the token limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// Why the model or the provider's filter refused, if the provider said that one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// How the request was adjusted to suit the server, and signs that it dropped input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// A count of tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Tokens that the model read.
    pub input: u64,
    /// Tokens that it wrote, reasoning included.
    pub output: u64,
}

impl Usage {
    /// Input and output together.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| Self {
            input: sum.input.saturating_add(next.input),
            output: sum.output.saturating_add(next.output),
        })
    }
}

mod micros {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(time.as_micros().try_into().unwrap_or(u64::MAX))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_micros)
    }
}
