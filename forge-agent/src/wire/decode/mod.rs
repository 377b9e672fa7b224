//! Decodes a model's reply, in any protocol.

mod chat;
mod messages;
mod responses;

use forge_harness_core::json;
use serde::de::DeserializeOwned;

use super::{
    Completion, Finish, Listener, Protocol, SseEvent, StreamUpdate, Token, errors, sse::SseSplitter,
};
use crate::{ProviderError, ProviderErrorKind as Kind};

/// The largest reply that is read.
const MOST_BYTES: usize = 256 << 20;

/// Reads a successful reply, streamed or not, from chunks of any size.
pub struct Decoder {
    reader: Box<dyn ProtocolReader>,
    splitter: SseSplitter,
    body: Vec<u8>,
    /// Whether the body is a stream. The first visible byte decides, since servers mislabel streams
    /// and ignore requests for them.
    streamed: Option<bool>,
    stage: DecodeStage,
    completion: Completion,
}

impl Decoder {
    /// A decoder that has read nothing.
    pub fn new(protocol: Protocol) -> Self {
        let reader: Box<dyn ProtocolReader> = match protocol {
            Protocol::Chat => Box::<chat::ChatReader>::default(),
            Protocol::Messages => Box::<messages::MessagesReader>::default(),
            Protocol::Responses => Box::<responses::ResponsesReader>::default(),
            Protocol::Compaction | Protocol::Embeddings => Box::new(responses::UsageOnlyReader),
        };
        let (splitter, body, completion) = Default::default();
        Self { reader, splitter, body, streamed: None, stage: DecodeStage::Empty, completion }
    }

    /// Reads the next chunk.
    pub fn push(&mut self, chunk: &[u8], listener: &mut Listener) -> Result<(), ProviderError> {
        if self.body.len() + chunk.len() > MOST_BYTES {
            let message = format!("the reply is larger than {} MiB", MOST_BYTES >> 20);
            return Err(ProviderError::new(Kind::Malformed, message));
        }
        // Bytes that came before `streamed` was known have not been split into events yet.
        let unread = if self.streamed.is_some() { self.body.len() } else { 0 };
        self.body.extend_from_slice(chunk);
        let first = || chunk.iter().find(|byte| byte.is_ascii_graphic());
        self.streamed = self.streamed.or_else(|| first().map(|byte| b":deir".contains(byte)));
        if self.streamed == Some(true) {
            for event in self.splitter.push(&self.body[unread..]) {
                self.event(&event, listener)?;
            }
        }
        Ok(())
    }

    /// What the model said, and the whole body. A stream that was cut is an error.
    pub fn finish(
        mut self,
        listener: &mut Listener,
    ) -> Result<(Completion, String), ProviderError> {
        let cut = || ProviderError::new(Kind::Network, "the reply was cut off");
        if let Some(last) = self.splitter.finish() {
            let half =
                |error: ProviderError| if error.kind() == Kind::Malformed { cut() } else { error };
            self.event(&last, listener).map_err(half)?;
        }
        let body = String::from_utf8_lossy(&self.body).into_owned();
        if self.streamed == Some(false) {
            self.stage =
                self.reader.body(body.trim_start_matches('\u{feff}'), &mut self.completion)?;
            if self.stage == DecodeStage::Empty {
                return Err(no_answer());
            }
            self.emit_text(0, listener);
        } else if self.stage < DecodeStage::Finished {
            return Err(cut());
        }
        let mut completion = self.completion;
        self.reader.finish(&mut completion);
        completion.separate_reasoning();
        if completion.finish == Finish::Stop && !completion.tool_calls.is_empty() {
            completion.finish = Finish::ToolCalls;
        }
        completion.call.truncated = completion.finish == Finish::Length;
        Ok((completion, body))
    }

    /// Whether the reply is a stream of events.
    pub fn is_stream(&self) -> bool {
        self.streamed == Some(true)
    }

    pub(super) fn stage(&self) -> DecodeStage {
        self.stage
    }

    fn event(&mut self, event: &SseEvent, listener: &mut Listener) -> Result<(), ProviderError> {
        let emitted = self.completion.text.len();
        let stage = match event.data.trim() {
            "[DONE]" if self.stage == DecodeStage::Empty => return Err(no_answer()),
            "[DONE]" => DecodeStage::Closed,
            _ if self.stage == DecodeStage::Closed => return Ok(()),
            data => self.reader.event(data, &mut self.completion)?,
        };
        self.stage = self.stage.max(stage);
        listener(StreamUpdate::Event(event));
        self.emit_text(emitted, listener);
        Ok(())
    }

    fn emit_text(&self, emitted: usize, listener: &mut Listener) {
        if let Some(text) = self.completion.text.get(emitted..).filter(|text| !text.is_empty()) {
            listener(StreamUpdate::Token(Token::Text(text)));
        }
    }
}

fn no_answer() -> ProviderError {
    ProviderError::new(Kind::Server, "the reply holds no answer")
}

/// How much of a reply has been decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DecodeStage {
    Empty,
    Started,
    /// The answer is whole, though its usage may still follow.
    Finished,
    /// Nothing more will come.
    Closed,
}

/// Reads the replies of one protocol into a [`Completion`].
pub(super) trait ProtocolReader: Send {
    /// Reads a reply that is not streamed.
    fn body(&mut self, json: &str, into: &mut Completion) -> Result<DecodeStage, ProviderError>;

    /// Reads one event of a stream, by default as if it were a whole reply.
    fn event(&mut self, data: &str, into: &mut Completion) -> Result<DecodeStage, ProviderError> {
        self.body(data, into)
    }

    /// Adds what could not be known before the end.
    fn finish(&mut self, _into: &mut Completion) {}
}

/// Parses a body or an event, and names the field that does not fit.
pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, ProviderError> {
    json::from_str(json).map_err(|error| {
        if error.is_eof() {
            return ProviderError::new(Kind::Network, "the reply was cut off");
        }
        // Tracking the path is slow, so it is done only after an error.
        let mut again = serde_json::Deserializer::from_str(json);
        let message = match serde_path_to_error::deserialize::<_, T>(&mut again) {
            Err(named) if error.is_data() => format!("can't read the reply: {named}"),
            _ => format!("the reply is no JSON: {}", errors::excerpt(json)),
        };
        ProviderError::new(Kind::Malformed, message)
    })
}
