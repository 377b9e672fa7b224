//! What a judge looks for.

use std::borrow::Cow;

use super::Detail;
use crate::score::{Category, Diagnosis, Signature};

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
pub enum Criterion {
    Rubric(String),
    Reference(String),
    Context(String),
    ToolResults,
    Relevance,
}

impl Criterion {
    pub fn signature(&self) -> Signature {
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

    pub fn instructions(&self) -> Cow<'static, str> {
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
    pub fn evidence(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Reference(reference) => Some(("reference", reference)),
            Self::Context(context) => Some(("context", context)),
            Self::Rubric(_) | Self::ToolResults | Self::Relevance => None,
        }
    }

    pub fn detail(&self) -> Detail {
        match self {
            Self::Rubric(_) | Self::ToolResults => Detail::Tools,
            Self::Reference(_) | Self::Context(_) | Self::Relevance => Detail::Words,
        }
    }

    pub fn diagnosis(&self) -> Diagnosis {
        match self {
            Self::Rubric(_) => Category::UnmetRubric.into(),
            Self::Reference(_) => Category::WrongAnswer.into(),
            Self::Context(_) | Self::ToolResults => Category::Unsupported.into(),
            Self::Relevance => Category::Irrelevant.into(),
        }
    }
}
