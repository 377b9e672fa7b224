//! The call rules as a scorer.

use forge_harness_core::Message;

use super::diff::{self, Line};
use crate::{
    agent::{
        Reply,
        rules::{Objection, Rule, Rulebook, Rules, RulesError, ToolDefinition},
    },
    score::{Category, Score, ScoreError, Scorer, Scoring, Signature},
};

/// Every call that the agent made, and its answer, keep to the rules. What a guard withheld was
/// not made.
pub fn follows_rules(
    rules: &Rules,
    tools: impl IntoIterator<Item = impl Into<ToolDefinition>>,
) -> FollowsRules<'static> {
    let signature = Signature::new("follows_rules");
    let rulebook = rules.clone().for_tools(tools);
    let signature = rulebook.iter().fold(signature, sign);
    FollowsRules { rulebook, signature, history: &[] }
}

/// The scorer of [`follows_rules`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct FollowsRules<'a> {
    rulebook: Result<Rulebook, RulesError>,
    signature: Signature,
    history: &'a [Message],
}

impl FollowsRules<'_> {
    /// Counts the steps that succeeded in earlier turns, which a reply does not hold.
    pub fn after(self, history: &[Message]) -> FollowsRules<'_> {
        FollowsRules { rulebook: self.rulebook, signature: self.signature, history }
    }
}

/// The tools are left out: they belong to the agent, and a change to them is what is under test.
fn sign(signature: Signature, rulebook: &Rulebook) -> Signature {
    signature.hidden(serde_json::to_vec(rulebook.rules()).unwrap_or_default())
}

impl Scorer for FollowsRules<'_> {
    fn signature(&self) -> Signature {
        self.signature.clone()
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let rulebook = match &self.rulebook {
            Ok(rulebook) => rulebook,
            Err(error) => return ScoreError::bad_argument(error).into(),
        };
        let messages = &reply.transcript.messages;
        let objections = rulebook.audit(self.history, messages, &reply.text);
        if objections.is_empty() {
            return Score::pass("no objection").into();
        }
        let first_steps = messages.iter().scan(0, |steps, message| {
            let made = if let Message::Assistant { tool_calls, .. } = message {
                tool_calls.len()
            } else {
                0
            };
            *steps += made;
            Some(*steps - made)
        });
        let first_steps: Vec<_> = first_steps.collect();
        let line = |(message, objection): (usize, Objection)| Line {
            step: objection.call.map(|call| first_steps[message] + call),
            category: match objection.rule {
                Rule::MalformedCall | Rule::UnknownTool | Rule::InvalidArguments => {
                    Category::InvalidCall
                }
                Rule::TerminalInBatch | Rule::EarlyTerminal => Category::EndedEarly,
                _ => Category::SkippedStep,
            },
            what: objection.why,
        };
        diff::failure(objections.into_iter().map(line).collect()).into()
    }
}
