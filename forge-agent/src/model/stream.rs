//! Passes on the answer of a stream, and holds back inline reasoning.

use forge_harness_core::reasoning;

use super::OnToken;
use crate::Token;

pub(super) struct AnswerStream<'a, 'b> {
    on_token: &'a mut OnToken<'b>,
    position: Position,
    /// Text that may yet turn out to be a tag.
    held: String,
    shown: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    Start,
    Reasoning { until: &'static str },
    AfterReasoning,
    Answer,
}

impl<'a, 'b> AnswerStream<'a, 'b> {
    pub fn new(on_token: &'a mut OnToken<'b>) -> Self {
        Self { on_token, position: Position::Start, held: String::new(), shown: String::new() }
    }

    pub fn push(&mut self, token: Token<'_>) {
        match token {
            Token::Text(text) => self.held += text,
            Token::Restart => return self.restart(),
        }
        while self.advance().is_some() {}
        if self.position == Position::Answer {
            (self.on_token)(Token::Text(&self.held));
            self.shown.extend(self.held.drain(..));
        }
    }

    /// Corrects what was streamed, so that it adds up to `answer`. Text can turn out to be
    /// reasoning only at a closing tag that had no opening one.
    pub fn finish(mut self, answer: &str) {
        if !answer.starts_with(&self.shown) {
            self.restart();
        }
        if answer.len() > self.shown.len() {
            (self.on_token)(Token::Text(&answer[self.shown.len()..]));
        }
    }

    fn restart(&mut self) {
        (self.position, self.held, self.shown) = (Position::Start, String::new(), String::new());
        (self.on_token)(Token::Restart);
    }

    /// Moves past the next tag. `None` if that needs more text, or the answer has begun.
    fn advance(&mut self) -> Option<()> {
        let may_open = |(open, _): &(&str, &str)| open.starts_with(self.held.trim_start());
        let (position, rest) = match (self.position, reasoning::opened(&self.held)) {
            (Position::Answer, _) => return None,
            (Position::Reasoning { until }, _) => match self.held.split_once(until) {
                Some((_, after)) => (Position::AfterReasoning, after),
                None => {
                    let passed = self.held.len().saturating_sub(until.len());
                    self.held.drain(..self.held.floor_char_boundary(passed));
                    return None;
                }
            },
            (_, Some((until, inside))) => (Position::Reasoning { until }, inside),
            _ if reasoning::TAGS.iter().any(may_open) => return None,
            (Position::Start, None) => (Position::Answer, &*self.held),
            (Position::AfterReasoning, None) => (Position::Answer, self.held.trim_start()),
        };
        (self.position, self.held) = (position, rest.to_owned());
        Some(())
    }
}
