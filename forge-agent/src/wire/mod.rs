//! Model calls as they go over HTTP.
//!
//! [`Request::send`] is the one way out: it looks in the cache, keeps the budget, waits for the rate
//! limiter, retries, reads the reply and records the call. [`Model`](crate::Model) writes requests
//! for it, and a proxy can hand it those of another program unchanged.

pub(crate) mod adjust;
mod cache;
mod chat;
mod completion;
mod decoder;
mod endpoint;
mod list_price;
mod messages;
mod pipeline;
mod refusal;
mod response;
mod responses;
mod sse;
pub(crate) mod transport;
mod usage;
mod wait;

pub(crate) use adjust::to_json;
pub(crate) use completion::Echo;
pub use completion::{Completion, Finish};
pub use decoder::Decoder;
pub use endpoint::Endpoint;
pub use pipeline::Request;
pub use response::Response;
pub use sse::SseEvent;

/// The format of a request and its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// OpenAI's chat completions, which most servers speak.
    Chat,
    /// OpenAI's responses.
    Responses,
    /// OpenAI's compaction of a conversation of responses.
    Compaction,
    /// OpenAI's embeddings.
    Embeddings,
    /// Anthropic's messages.
    Messages,
}

impl Protocol {
    /// Its path below a base URL such as `https://api.openai.com/v1`.
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
            Self::Compaction => "responses/compact",
            Self::Embeddings => "embeddings",
            Self::Messages => "messages",
        }
    }

    /// The protocol that is spoken at `path`.
    pub fn at(path: &str) -> Option<Self> {
        [Self::Chat, Self::Responses, Self::Compaction, Self::Embeddings, Self::Messages]
            .into_iter()
            .find(|protocol| {
                path.strip_suffix(protocol.path()).is_some_and(|base| base.ends_with('/'))
            })
    }
}

/// A reply as it arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamUpdate<'a> {
    /// An event of a stream, as the server sent it. An error is never passed on.
    Event(&'a SseEvent),
    /// What that means for the text.
    Token(Token<'a>),
}

/// A piece of a streamed answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// The next piece of text.
    Text(&'a str),
    /// Drop what came of this call so far: the stream broke and the call starts again, or that
    /// text has turned out to be no part of the answer.
    Restart,
}

/// Hears of a reply's [`StreamUpdate`].
pub type Listener<'a> = dyn FnMut(StreamUpdate<'_>) + Send + 'a;
