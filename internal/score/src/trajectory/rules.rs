//! The call rules as a scorer.

use forge_harness_agent::{
    __private::Rulebook,
    Reply,
    rules::{Rule, Rules, RulesError, ToolDefinition},
};
use forge_harness_core::{Message, review::Objection};

use super::diff::{self, DiffLine};
use crate::{Category, Score, ScoreError, Scorer, Scoring, Signature};

/// Every call that the agent made, and its answer, keep to the rules. A call that a guard withheld
/// does not count as made.
pub fn follows_rules(
    rules: &Rules,
    tools: impl IntoIterator<Item = impl Into<ToolDefinition>>,
) -> FollowsRules<'static> {
    let rulebook = Rulebook::new(rules.clone(), tools);
    // The digest leaves out the tools: they belong to the agent, so a change to them is under test.
    let rules = rulebook.iter().map(|it| serde_json::to_vec(it.rules()).unwrap_or_default());
    let signature = rules.fold(Signature::new("follows_rules"), Signature::in_digest);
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
        let mut first_steps = vec![0];
        for (at, message) in messages.iter().enumerate() {
            let calls = match message {
                Message::Assistant { tool_calls, .. } => tool_calls.len(),
                _ => 0,
            };
            first_steps.push(first_steps[at] + calls);
        }
        let line = |(message, objection): (usize, Objection)| DiffLine {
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
