//! Scorers that ask a model.

mod criterion;
mod final_answer;
mod input;
mod pairwise;
mod prompt;
#[cfg(test)]
mod tests;
mod verdict;

use criterion::Criterion;
pub(crate) use final_answer::FinalAnswer;
use forge_harness_agent::{Model, Reply};
use forge_harness_core::Message;
pub(crate) use input::{Detail, JudgeInput};
pub(crate) use prompt::{JudgePrompt, model_digest};
use verdict::VerdictScale;

use super::{Score, ScoreError, Scorer, Scoring, Signature};

/// What every judge is told, before its criterion.
const ROLE: &str = "You judge an AI agent's answer by one criterion, and by nothing else. \
    Length and a confident tone earn nothing.";

/// A model that grades replies. Each method that takes `&self` makes a scorer.
///
/// ```
/// use forge_harness::prelude::*;
///
/// #[task]
/// async fn declines_kindly(t: Trial) -> Result<()> {
///     let judge = Judge::new("my-model");
///     let reply = t.ask("Refund my order from 2019.").await?;
///     t.check(&reply, judge.rubric("Declines, and says why."));
///     t.check(&reply, not(judge.rubric("Blames the customer.")));
///     Ok(())
/// }
/// # fn main() {}
/// ```
#[derive(Clone, Debug)]
pub struct Judge {
    model: Model,
    guidance: Vec<String>,
}

impl Judge {
    /// A judge on this model: a name, or a [`Model`] with its provider and parameters.
    pub fn new(model: impl Into<Model>) -> Self {
        Self { model: model.into(), guidance: Vec::new() }
    }

    /// Adds to the judge's instructions, such as facts about the domain or graded examples.
    #[must_use]
    pub fn guidance(mut self, text: impl Into<String>) -> Self {
        self.guidance.push(text.into());
        self
    }

    /// The reply meets the rubric. The judge sees the conversation with its tool calls.
    pub fn rubric(&self, rubric: impl AsRef<str>) -> JudgeScorer {
        self.by(Criterion::Rubric(rubric.as_ref().into()))
    }

    /// The reply says what the reference answer says, in whatever words.
    pub fn agrees_with(&self, reference: impl AsRef<str>) -> JudgeScorer {
        self.by(Criterion::Reference(reference.as_ref().into()))
    }

    /// The context supports all that the reply claims.
    pub fn faithful_to(&self, context: impl AsRef<str>) -> JudgeScorer {
        self.by(Criterion::Context(context.as_ref().into()))
    }

    /// The results of the conversation's tool calls support all that the reply claims.
    pub fn faithful_to_tools(&self) -> JudgeScorer {
        self.by(Criterion::ToolResults)
    }

    /// The reply addresses the question, rightly or not.
    pub fn relevant(&self) -> JudgeScorer {
        self.by(Criterion::Relevance)
    }

    fn by(&self, criterion: Criterion) -> JudgeScorer {
        JudgeScorer { judge: self.clone(), criterion, scale: VerdictScale::PassOrFail }
    }

    fn instructions(&self, parts: &[&str]) -> String {
        let guidance = self.guidance.iter().map(String::as_str);
        parts.iter().copied().chain(guidance).collect::<Vec<_>>().join("\n\n")
    }
}

/// The scorer that a [`Judge`] makes.
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct JudgeScorer {
    judge: Judge,
    criterion: Criterion,
    scale: VerdictScale,
}

impl JudgeScorer {
    /// Asks for a score from 0 to 1, which passes from 0.5 up, in place of a pass or a fail.
    pub fn graded(self) -> Self {
        Self { scale: VerdictScale::Graded, ..self }
    }

    fn prompt(&self) -> JudgePrompt {
        let instructions = self.judge.instructions(&[ROLE, &self.criterion.instructions()]);
        self.scale.prompt(&instructions)
    }

    fn input(&self, reply: &Reply) -> JudgeInput {
        let mut input = JudgeInput::default();
        if let Some((tag, text)) = self.criterion.evidence() {
            input.text(tag, text);
        }
        input.messages(messages_before(reply), self.criterion.detail());
        input.text("answer", &reply.text);
        input
    }
}

/// The messages that led to the answer.
fn messages_before(reply: &Reply) -> impl Iterator<Item = &Message> {
    reply.conversation.iter().chain(&reply.transcript.messages)
}

impl Scorer for JudgeScorer {
    fn signature(&self) -> Signature {
        let mut signature =
            self.criterion.signature().flag("graded", self.scale == VerdictScale::Graded);
        let judge = model_digest(&self.judge.model).join(self.prompt().digest());
        signature.digest = signature.digest.join(judge);
        signature
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let diagnosis = self.criterion.diagnosis();
        let asked = || messages_before(reply).any(|it| matches!(it, Message::User { .. }));
        if matches!(self.criterion, Criterion::Relevance) && !asked() {
            let why = "the reply carries no question; give it one with `Reply::answering`";
            return ScoreError::bad_argument(why).into();
        }
        // An empty answer makes no false claim, so a judge might pass it.
        let acted = matches!(self.criterion, Criterion::Rubric(_))
            && reply.transcript.tool_calls().next().is_some();
        if reply.text.trim().is_empty() && !acted {
            return Score::fail("the answer is empty").diagnosed(diagnosis).into();
        }
        let (model, scale) = (self.judge.model.clone(), self.scale);
        let (prompt, input) = (self.prompt(), self.input(reply));
        Scoring::later(async move {
            let score = prompt.ask(&model, &input, |answer| scale.read(answer)).await;
            score.map(|score| score.diagnosed(diagnosis))
        })
    }
}
