use std::{pin::Pin, sync::Arc};

use forge_harness_core::{Message, ToolCall};

use super::{Finding, Mode, ToolDefinition};
use crate::Result;

/// The future of a verifier's finding. It gives `None` for a kind of subject that the verifier does
/// not judge.
pub type Verifying<'a> = Pin<Box<dyn Future<Output = Result<Option<Finding>>> + Send + 'a>>;

/// A model that judges a tool call or an answer for a [`Guard`](super::Guard).
///
/// It is asked only about messages that keep to the rules, so it can never overrule them. Its
/// [`Mode`] decides what a finding leads to.
pub trait Verifier: Send + Sync {
    /// Its name in reviews and errors.
    fn name(&self) -> &str;

    /// Judges one call, or an answer.
    fn verify<'a>(&'a self, situation: &'a Situation<'a>) -> Verifying<'a>;

    /// Whether it may be used in this mode. Enforcing needs a calibration, so by default it is
    /// refused.
    fn authorize(&self, mode: Mode) -> Result<()> {
        match mode {
            Mode::Shadow | Mode::Advisory => Ok(()),
            Mode::Enforce => Err("no calibration shows how often it objects to valid input".into()),
        }
    }
}

impl<V: Verifier + ?Sized> Verifier for Arc<V> {
    fn name(&self) -> &str {
        (**self).name()
    }

    fn verify<'a>(&'a self, situation: &'a Situation<'a>) -> Verifying<'a> {
        (**self).verify(situation)
    }

    fn authorize(&self, mode: Mode) -> Result<()> {
        (**self).authorize(mode)
    }
}

/// What a verifier is asked to judge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject<'a> {
    /// A call that has not run.
    Call(&'a ToolCall),
    /// An answer.
    Answer(&'a str),
}

/// What a verifier is given: the subject, and the conversation and rules around it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Situation<'a> {
    /// What is judged.
    pub subject: Subject<'a>,
    /// The conversation before it.
    pub conversation: &'a [Message],
    /// The user's latest message.
    pub request: &'a str,
    /// The tools, as they were declared.
    pub tools: &'a [ToolDefinition],
    /// The required steps, as they were declared.
    pub required_steps: &'a [String],
    /// Those that have succeeded.
    pub completed_steps: Vec<&'a str>,
    /// Those that have not.
    pub pending_steps: Vec<&'a str>,
    /// The tools that end the work.
    pub terminal_tools: &'a [String],
    /// The tools' errors and the guard's nudges, oldest first.
    pub errors: Vec<&'a str>,
}
