use super::SseEvent;

/// A piece of a reply, as it arrives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamUpdate<'a> {
    /// An event of a stream, as the server sent it. An error is never passed on.
    Event(&'a SseEvent),
    /// The change that an event makes to the text.
    Token(Token<'a>),
}

/// A piece of a streamed answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// The next piece of text.
    Text(&'a str),
    /// Drop this call's text so far: the stream broke and the call starts again, or that text has
    /// turned out to be reasoning.
    Restart,
}

/// Is called with each [`StreamUpdate`] of a reply.
pub type Listener<'a> = dyn FnMut(StreamUpdate<'_>) + Send + 'a;
