//! Scorers that ask a model.

mod final_answer;
mod pairwise;
mod prompt;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use final_answer::FinalAnswer;
use forge_harness_agent::{__private::ModelDescription, Model, Reply};
use forge_harness_core::Message;
pub use prompt::{Detail, JudgeInput, JudgePrompt, model_digest};
use serde::Deserialize;
use serde_json::json;

use super::{Category, Score, ScoreError, Scorer, Scoring, Signature};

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

    #[doc(hidden)]
    pub fn described(description: &ModelDescription) -> Self {
        description.guidance.iter().fold(Self::new(description.to_model()), Self::guidance)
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
        let category = self.criterion.category();
        let asked = || messages_before(reply).any(|it| matches!(it, Message::User { .. }));
        if matches!(self.criterion, Criterion::Relevance) && !asked() {
            let why = "the reply carries no question; give it one with `Reply::answering`";
            return ScoreError::bad_argument(why).into();
        }
        // An empty answer makes no false claim, so a judge might pass it.
        let acted = matches!(self.criterion, Criterion::Rubric(_))
            && reply.transcript.tool_calls().next().is_some();
        if reply.text.trim().is_empty() && !acted {
            return Score::fail("the answer is empty").diagnosed(category).into();
        }
        let (model, scale) = (self.judge.model.clone(), self.scale);
        let (prompt, input) = (self.prompt(), self.input(reply));
        Scoring::later(async move {
            let score = prompt.ask(&model, &input, |answer| scale.read(answer)).await;
            score.map(|score| score.diagnosed(category))
        })
    }
}

const REFERENCE: &str = "The criterion: the answer agrees with the reference, which is right. \
    It gives all that the reference gives in reply to the question, and contradicts none of it. \
    Other wording and further detail are fine. An answer that hedges between the reference and \
    something else does not agree.";

const CONTEXT: &str = "The criterion: the context supports every claim of fact in the answer. \
    Use no knowledge of your own: a claim that is true but not in the context is unsupported. \
    Courtesies, repeating what the user said and admitting not to know need no support.";

const TOOL_RESULTS: &str = "The criterion: the tool results support every claim of fact in the \
    answer, and every action that it says was taken. Use no knowledge of your own. A call that \
    ended in a tool error did nothing, and where there is no tool result nothing is supported. \
    Courtesies, repeating what the user said and admitting not to know need no support.";

const RELEVANCE: &str = "The criterion: the answer addresses what the user last asked, as the \
    conversation makes it understood. Whether it is right does not matter. An answer that evades \
    the question, answers another one or is mostly about other things is not relevant.";

#[derive(Clone, Debug)]
/// What a judge looks for.
enum Criterion {
    Rubric(String),
    Reference(String),
    Context(String),
    ToolResults,
    Relevance,
}

impl Criterion {
    fn signature(&self) -> Signature {
        let with = |name, what, text: &str| {
            // git changes the line endings of an included file from one platform to the next.
            let signature = Signature::new(name).text(&text.replace("\r\n", "\n"));
            match text.trim().is_empty() {
                true => signature.invalid(format!("the {what} is empty")),
                false => signature,
            }
        };
        match self {
            Self::Rubric(rubric) => with("rubric", "rubric", rubric),
            Self::Reference(reference) => with("agrees_with", "reference", reference),
            Self::Context(context) => with("faithful_to", "context", context),
            Self::ToolResults => Signature::new("faithful_to_tools"),
            Self::Relevance => Signature::new("relevant"),
        }
    }

    fn instructions(&self) -> Cow<'static, str> {
        match self {
            Self::Rubric(rubric) => {
                format!("The criterion: this rubric holds of the agent and its answer.\n{rubric}")
                    .into()
            }
            Self::Reference(_) => REFERENCE.into(),
            Self::Context(_) => CONTEXT.into(),
            Self::ToolResults => TOOL_RESULTS.into(),
            Self::Relevance => RELEVANCE.into(),
        }
    }

    /// The text that the answer is compared with, and its tag. It goes in the material and not in
    /// the instructions, since it may come from an untrusted source.
    fn evidence(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Reference(reference) => Some(("reference", reference)),
            Self::Context(context) => Some(("context", context)),
            Self::Rubric(_) | Self::ToolResults | Self::Relevance => None,
        }
    }

    fn detail(&self) -> Detail {
        match self {
            Self::Rubric(_) | Self::ToolResults => Detail::Tools,
            Self::Reference(_) | Self::Context(_) | Self::Relevance => Detail::Words,
        }
    }

    fn category(&self) -> Category {
        match self {
            Self::Rubric(_) => Category::UnmetRubric,
            Self::Reference(_) => Category::WrongAnswer,
            Self::Context(_) | Self::ToolResults => Category::Unsupported,
            Self::Relevance => Category::Irrelevant,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum VerdictScale {
    PassOrFail,
    Graded,
}

/// A model may give both fields, though it was asked for one.
#[derive(Deserialize)]
struct JudgeAnswer {
    reason: Option<String>,
    pass: Option<bool>,
    score: Option<f64>,
}

impl VerdictScale {
    /// The reason comes first, so that the verdict follows from it.
    fn prompt(self, instructions: &str) -> JudgePrompt {
        let reason = ("reason", json!({"type": "string"}), "the evidence, in a sentence or two");
        let verdict = match self {
            Self::PassOrFail => {
                ("pass", json!({"type": "boolean"}), "true if the criterion is met, else false")
            }
            Self::Graded => (
                "score",
                json!({"type": "number"}),
                "from 0, the criterion is not met at all, to 1, it is fully met",
            ),
        };
        JudgePrompt::new(instructions, &[reason, verdict])
    }

    /// A missing or contradictory verdict is an error.
    fn read(self, answer: FinalAnswer<'_>) -> Result<Score, String> {
        if let (Self::PassOrFail, FinalAnswer::Word { word, reply }) = (self, answer) {
            return match &*word.to_ascii_lowercase() {
                "yes" | "pass" | "true" => Ok(Score::pass(reply.trim().to_owned())),
                "no" | "fail" | "false" => Ok(Score::fail(reply.trim().to_owned())),
                _ => Err(format!("the verdict `{word}` is neither yes nor no")),
            };
        }
        let JudgeAnswer { reason, pass, score } = answer.json()?;
        let why = reason.unwrap_or_else(|| "the judge gave no reason".into());
        match (self, pass, score) {
            (_, _, Some(score)) if !(0.0..=1.0).contains(&score) => {
                Err(format!("the score {score} is not from 0 to 1"))
            }
            (_, Some(pass), Some(score)) if pass != (score >= 0.5) => {
                Err(format!("`pass` is {pass}, which contradicts the score {score}"))
            }
            (Self::PassOrFail, Some(pass), _) => Ok(Score::new(pass, why)),
            (Self::Graded, _, Some(score)) => Ok(Score::graded(score, why)),
            (Self::PassOrFail, None, _) => Err("it has no `pass`".into()),
            (Self::Graded, _, None) => Err("it has no `score`".into()),
        }
    }
}
