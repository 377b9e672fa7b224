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
