use std::{fmt, mem, sync::Arc, time::Instant};

use forge_harness_core::Message;

use super::{
    Action, Mode, Objection, Opinion, Review, Rule, Rulebook, Rules, RulesError, Subject,
    ToolDefinition, Verifier, nudge::nudge,
};
use crate::{Failure, Result, calls::Scope};

/// Checks a model's messages against [`Rules`], and then asks any [`Verifier`]s.
///
/// A guard holds only settings. [`watch`](Self::watch) gives its state for one turn.
#[derive(Clone)]
#[must_use]
pub struct Guard {
    pub(crate) rules: Rules,
    retries: u32,
    verifiers: Vec<(Arc<dyn Verifier>, Mode)>,
}

impl Guard {
    /// A guard with 3 retries and no verifier.
    pub fn new(rules: Rules) -> Self {
        Self { rules, retries: 3, verifiers: Vec::new() }
    }

    /// How many messages in a row are withheld with a nudge before the guard gives up.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// Also asks this verifier about every message that keeps to the rules.
    pub fn verifier(mut self, verifier: impl Verifier + 'static, mode: Mode) -> Self {
        self.verifiers.push((Arc::new(verifier), mode));
        self
    }

    /// Starts to guard a turn in which the model has these tools.
    ///
    /// # Errors
    ///
    /// When a rule names a tool or an argument that does not exist, can never be met or needs a
    /// schema that can't be checked, and when a verifier is not [authorized](Verifier::authorize)
    /// for its mode.
    pub fn watch(
        &self,
        tools: impl IntoIterator<Item = impl Into<ToolDefinition>>,
    ) -> Result<GuardedTurn, RulesError> {
        for (verifier, mode) in &self.verifiers {
            verifier.authorize(*mode).map_err(|why| RulesError::Unauthorized {
                verifier: verifier.name().into(),
                why: why.to_string(),
            })?;
        }
        let rulebook = Rulebook::new(self.rules.clone(), tools)?;
        let (streak, reviews) = Default::default();
        Ok(GuardedTurn { guard: self.clone(), rulebook, let_through: 0, streak, reviews })
    }
}

impl From<Rules> for Guard {
    fn from(rules: Rules) -> Self {
        Self::new(rules)
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verifiers: Vec<_> = self.verifiers.iter().map(|(v, mode)| (v.name(), mode)).collect();
        let mut guard = f.debug_struct("Guard");
        guard.field("rules", &self.rules).field("retries", &self.retries);
        guard.field("verifiers", &verifiers).finish()
    }
}

/// What to do with a model's message.
#[derive(Clone, Debug)]
#[must_use]
pub enum Decision {
    /// Run its calls, or pass its answer on, unchanged.
    LetThrough,
    /// Run none of it. Add it and then this nudge to the conversation, and ask the model again.
    Withhold(Vec<Message>),
    /// Run none of it, and stop: the model has had its retries.
    OutOfRetries(Failure),
}

/// A [`Guard`]'s state for one turn.
#[derive(Debug)]
pub struct GuardedTurn {
    guard: Guard,
    rulebook: Rulebook,
    let_through: usize,
    streak: Streak,
    reviews: Vec<Review>,
}

/// The retries and advice since a message was last let through.
#[derive(Debug, Default)]
struct Streak {
    retries: u32,
    advised: bool,
}

impl GuardedTurn {
    /// Decides on the model's `next` message. `conversation` is all that the model was sent, nudges
    /// included. Without verifiers this waits for nothing.
    ///
    /// # Errors
    ///
    /// When an enforcing verifier breaks. The error of any other is recorded and decides nothing.
    pub async fn review(&mut self, conversation: &[Message], next: &Message) -> Result<Decision> {
        let mut objections = self.rulebook.check(conversation, next);
        let mut opinions = Vec::new();
        if objections.is_empty() {
            opinions = self.consult(conversation, next).await?;
            objections = objections_of(&opinions, Action::Block);
        }
        let decision = if !objections.is_empty() {
            self.spend_retry(next, &objections)
        } else {
            // Advice costs no retry and is not repeated, so it can never fail a turn.
            if !mem::replace(&mut self.streak.advised, true) {
                objections = objections_of(&opinions, Action::Advise);
            }
            match objections.as_slice() {
                [] => Decision::LetThrough,
                advice => Decision::Withhold(nudge(next, advice)),
            }
        };
        if !objections.is_empty() || !opinions.is_empty() {
            let nudge =
                if let Decision::Withhold(nudge) = &decision { nudge.clone() } else { vec![] };
            let (after, message) = (self.let_through, next.clone());
            self.reviews.push(Review::new(after, message, objections, nudge, opinions));
        }
        if matches!(decision, Decision::LetThrough) {
            self.let_through += 1;
            self.streak = Streak::default();
        }
        Ok(decision)
    }

    /// Like [`review`](Self::review), and adds the review to the scope's transcript.
    pub(crate) async fn review_in(
        &mut self,
        scope: &Scope,
        conversation: &[Message],
        next: &Message,
    ) -> Result<Decision> {
        let earlier = self.reviews.len();
        let decision = self.review(conversation, next).await?;
        self.reviews[earlier..].iter().for_each(|review| scope.log().add_review(review.clone()));
        Ok(decision)
    }

    /// The messages that were withheld or that a verifier judged, in order.
    pub fn reviews(&self) -> &[Review] {
        &self.reviews
    }

    fn spend_retry(&mut self, next: &Message, objections: &[Objection]) -> Decision {
        if self.streak.retries < self.guard.retries {
            self.streak.retries += 1;
            return Decision::Withhold(nudge(next, objections));
        }
        let reasons: Vec<_> = objections.iter().map(|objection| objection.why.as_str()).collect();
        let (retries, reasons) = (self.guard.retries, reasons.join("; "));
        Decision::OutOfRetries(Failure::new(format!("out of retries ({retries}): {reasons}")))
    }

    async fn consult(&self, conversation: &[Message], next: &Message) -> Result<Vec<Opinion>> {
        let subjects: Vec<_> = match next {
            _ if self.guard.verifiers.is_empty() => Vec::new(),
            Message::Assistant { tool_calls, .. } if !tool_calls.is_empty() => {
                (0..).map(Some).zip(tool_calls.iter().map(Subject::Call)).collect()
            }
            answer => vec![(None, Subject::Answer(answer.text()))],
        };
        let mut opinions = Vec::new();
        for (call, subject) in subjects {
            let situation = self.rulebook.situation(conversation, subject);
            for &(ref verifier, mode) in &self.guard.verifiers {
                let started = Instant::now();
                let finding = match verifier.verify(&situation).await {
                    Ok(None) => continue,
                    Ok(Some(found)) if (0.0..=1.0).contains(&found.confidence) => Ok(found),
                    Ok(Some(found)) => Err(format!("{} is no confidence", found.confidence)),
                    Err(error) => Err(error.to_string()),
                };
                let verifier = verifier.name().to_owned();
                if let (Err(error), Mode::Enforce) = (&finding, mode) {
                    return Err(format!("the verifier `{verifier}` broke: {error}").into());
                }
                let latency_us = started.elapsed().as_micros().try_into().unwrap_or(u64::MAX);
                opinions.push(Opinion::new(verifier, mode, call, finding, latency_us));
            }
        }
        Ok(opinions)
    }
}

fn objections_of(opinions: &[Opinion], action: Action) -> Vec<Objection> {
    let objection = |opinion: &Opinion| {
        let label = opinion.finding.as_ref().ok()?.label.replace('_', " ");
        let why = match action {
            Action::Advise => format!("a verifier suspects \"{label}\"; repeat it if it is right"),
            _ => format!("a verifier found \"{label}\""),
        };
        Some(Objection::new(Rule::Verifier, opinion.call, why))
    };
    opinions.iter().filter(|opinion| opinion.action() == action).filter_map(objection).collect()
}
