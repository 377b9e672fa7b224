use std::{iter::Sum, ops::AddAssign, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Message, ToolCall, review::Review};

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
    /// The last question as a suite file's `prompt` put it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub prompt: Option<String>,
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

    /// Appends the transcript of a later turn.
    pub fn append(&mut self, next: Self) {
        let said = self.messages.iter().filter(|said| matches!(said, Message::Assistant { .. }));
        let shifted = |it: Review| Review { after: it.after + said.clone().count(), ..it };
        self.reviews.extend(next.reviews.into_iter().map(shifted));
        self.messages.extend(next.messages);
        self.calls.extend(next.calls);
        self.prompt = next.prompt;
        self.latency += next.latency;
    }

    fn total<T: Sum>(&self, of: impl Fn(&ModelCall) -> Option<T>) -> Option<T> {
        self.calls.first()?;
        self.calls.iter().map(of).sum()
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

/// What a run has spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spend {
    /// Calls that were sent.
    pub calls: u64,
    /// Those of them that went to a host other than loopback.
    pub remote_calls: u64,
    /// Calls that the cache served, which count nowhere else.
    pub cached_calls: u64,
    /// Tokens, as far as they are known.
    pub tokens: u64,
    /// Dollars, as far as they are known.
    pub dollars: f64,
    /// Replies whose cost is unknown.
    pub unpriced_calls: u64,
}

impl AddAssign for Spend {
    fn add_assign(&mut self, more: Self) {
        self.calls += more.calls;
        self.remote_calls += more.remote_calls;
        self.cached_calls += more.cached_calls;
        self.tokens += more.tokens;
        self.dollars += more.dollars;
        self.unpriced_calls += more.unpriced_calls;
    }
}
