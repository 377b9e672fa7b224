//! A streamed reply: its server-sent events, and the updates that a listener gets.

use std::{fmt, mem};

/// A server-sent event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SseEvent {
    /// Its name, if it has one.
    pub name: Option<String>,
    /// Its data lines, joined.
    pub data: String,
}

/// Writes it as it goes over the wire.
impl fmt::Display for SseEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(name) = &self.name {
            writeln!(f, "event: {name}")?;
        }
        self.data.split('\n').try_for_each(|line| writeln!(f, "data: {line}"))?;
        writeln!(f)
    }
}

/// Cuts bytes into events. Only whole lines become text, so a character may be split anywhere.
#[derive(Debug, Default)]
pub(super) struct SseSplitter {
    line: Vec<u8>,
    /// The last line ended in CR, so an LF that comes next belongs to it.
    after_cr: bool,
    event: SseEvent,
}

impl SseSplitter {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<SseEvent> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            let after_cr = mem::replace(&mut self.after_cr, piece.ends_with(b"\r"));
            match piece {
                b"\n" if after_cr => {}
                [line @ .., b'\n' | b'\r'] => {
                    self.line.extend_from_slice(line);
                    events.extend(self.end_line());
                }
                _ => self.line.extend_from_slice(piece),
            }
        }
        events
    }

    /// The last event, if the stream ended without the blank line after it.
    pub fn finish(&mut self) -> Option<SseEvent> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<SseEvent> {
        if self.line.is_empty() {
            let mut event = mem::take(&mut self.event);
            event.data.pop();
            return (!event.data.trim().is_empty()).then_some(event);
        }
        let line = String::from_utf8_lossy(&self.line);
        let (field, value) = line.split_once(':').unwrap_or((&line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field.trim_start_matches('\u{feff}') {
            "event" => self.event.name = Some(value.into()),
            "data" => self.event.data.extend([value, "\n"]),
            _ => {}
        }
        self.line.clear();
        None
    }
}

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
