//! Passes on the answer of a stream, and holds back inline reasoning.

use super::OnToken;
use crate::{Token, reasoning};

pub(super) struct AnswerStream<'a, 'b> {
    on_token: &'a mut OnToken<'b>,
    place: Place,
    /// Text that may yet turn out to be a tag.
    held: String,
    shown: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Start,
    Reasoning { until: &'static str },
    AfterReasoning,
    Answer,
}

impl<'a, 'b> AnswerStream<'a, 'b> {
    pub fn new(on_token: &'a mut OnToken<'b>) -> Self {
        Self { on_token, place: Place::Start, held: String::new(), shown: String::new() }
    }

    pub fn push(&mut self, token: Token<'_>) {
        match token {
            Token::Text(text) => self.held += text,
            Token::Restart => return self.restart(),
        }
        while self.advance().is_some() {}
        if self.place == Place::Answer {
            (self.on_token)(Token::Text(&self.held));
            self.shown.extend(self.held.drain(..));
        }
    }

    /// Makes what was shown add up to the answer. Only the end tells that text without an opening
    /// tag was reasoning.
    pub fn finish(mut self, answer: &str) {
        if !answer.starts_with(&self.shown) {
            self.restart();
        }
        if answer.len() > self.shown.len() {
            (self.on_token)(Token::Text(&answer[self.shown.len()..]));
        }
    }

    fn restart(&mut self) {
        (self.place, self.held, self.shown) = (Place::Start, String::new(), String::new());
        (self.on_token)(Token::Restart);
    }

    /// Goes past the next tag. `None` if that takes more text, or the answer has begun.
    fn advance(&mut self) -> Option<()> {
        let (place, rest) = match (self.place, reasoning::opened(&self.held)) {
            (Place::Answer, _) => return None,
            (Place::Reasoning { until }, _) => match self.held.split_once(until) {
                Some((_, after)) => (Place::AfterReasoning, after),
                None => {
                    let passed = self.held.len().saturating_sub(until.len());
                    self.held.drain(..self.held.floor_char_boundary(passed));
                    return None;
                }
            },
            (_, Some((until, inside))) => (Place::Reasoning { until }, inside),
            _ if reasoning::TAGS
                .iter()
                .any(|(open, _)| open.starts_with(self.held.trim_start())) =>
            {
                return None;
            }
            (Place::Start, None) => (Place::Answer, &*self.held),
            (Place::AfterReasoning, None) => (Place::Answer, self.held.trim_start()),
        };
        (self.place, self.held) = (place, rest.to_owned());
        Some(())
    }
}
