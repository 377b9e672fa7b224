//! A model that plays the user.

use forge_harness_agent::{Model, calls::Purpose};
use forge_harness_core::{Digest, Message};
use forge_harness_store::journal::Stop;
use serde::Deserialize;
use serde_json::json;

use super::{Conversation, Ending};
use crate::{
    AskError, Trial,
    score::{
        ScoreError,
        judge::{Closing, Detail, Dossier, Form, digest_of},
    },
};

const ROLE: &str = "You play a person who talks to an AI agent, to test it. The material is the \
    conversation so far, in which you are the user. Write as people do, briefly and one thing at a \
    time. Give details when you are asked for them, make up none that you were not given, and never \
    do the agent's work or say that this is a test.";

const STATUS: &str = "\"continue\" to say more; \"goal_met\" once the agent has done all that your \
    goal asks, not when it has only offered to; \"gave_up\" if it clearly will not";

/// A model that plays the user, for [`Trial::converse`]. It sees the agent's answers, and none of
/// its tool calls.
#[derive(Clone, Debug)]
#[must_use = "nothing is said until it is given to `t.converse`"]
pub struct SimulatedUser {
    model: Model,
    goal: String,
    persona: Option<String>,
    opening: Option<String>,
    max_turns: usize,
}

#[derive(Deserialize)]
struct Move {
    status: Status,
    #[serde(default)]
    message: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Continue,
    GoalMet,
    GaveUp,
}

impl SimulatedUser {
    /// A user with this goal, which should hold the facts that it needs, such as an order's number.
    pub fn new(model: impl Into<Model>, goal: impl Into<String>) -> Self {
        Self { model: model.into(), goal: goal.into(), persona: None, opening: None, max_turns: 10 }
    }

    /// Says who the user is and how it behaves.
    pub fn persona(self, persona: impl Into<String>) -> Self {
        Self { persona: Some(persona.into()), ..self }
    }

    /// Fixes the first message, which saves a call.
    pub fn opening(self, message: impl Into<String>) -> Self {
        Self { opening: Some(message.into()), ..self }
    }

    /// Limits how often the agent is asked. The default is 10.
    pub fn max_turns(self, turns: usize) -> Self {
        Self { max_turns: turns, ..self }
    }

    fn form(&self) -> Form {
        let persona = self.persona.as_ref().map(|persona| format!("\n\nWho you are: {persona}"));
        let instructions =
            format!("{ROLE}{}\n\nYour goal: {}", persona.unwrap_or_default(), self.goal);
        let status = json!({"type": "string", "enum": ["continue", "goal_met", "gave_up"]});
        let message = "what you say next or, if you stop, why; the agent does not see that";
        let fields = [("status", status, STATUS), ("message", json!({"type": "string"}), message)];
        Form::new(&instructions, &fields)
    }

    fn digest(&self) -> Digest {
        let opening = self.opening.as_deref().unwrap_or_default();
        digest_of(&self.model)
            .join(self.form().digest())
            .and(opening)
            .and(self.max_turns.to_string())
    }

    async fn next_move(&self, so_far: &[Message], turns: usize) -> Result<Move, ScoreError> {
        if let (0, Some(opening)) = (turns, &self.opening) {
            return Ok(Move { status: Status::Continue, message: opening.clone() });
        }
        let mut dossier = Dossier::default();
        dossier.messages(so_far, Detail::Words);
        if so_far.is_empty() {
            dossier.text("note", "Nothing has been said yet.");
        }
        let read = |closing: Closing| match closing.json::<Move>()? {
            Move { status: Status::Continue, message } if message.trim().is_empty() => {
                Err("its `message` is empty".into())
            }
            Move { status: Status::GoalMet | Status::GaveUp, .. } if turns == 0 => {
                Err("it stops before it has asked for anything".into())
            }
            usable => Ok(usable),
        };
        self.form().fill(&self.model, &dossier, read).await
    }
}

impl Trial {
    /// Lets a simulated user talk to the agent, until it stops or reaches its turn limit. No ending
    /// is a failure by itself: check the one that you expect.
    ///
    /// ```
    /// use forge_harness::prelude::*;
    ///
    /// #[task]
    /// async fn refunds_a_broken_kettle(t: Trial) -> Result<()> {
    ///     let user = SimulatedUser::new("my-model", "Get order 0010 refunded.").max_turns(6);
    ///     let chat = t.converse(&user).await?;
    ///     t.ensure("the goal is met", chat.goal_met());
    ///     t.check(&chat.reply(), called("refund"));
    ///     Ok(())
    /// }
    /// # fn main() {}
    /// ```
    pub async fn converse(&self, user: &SimulatedUser) -> Result<Conversation, AskError> {
        if user.goal.trim().is_empty() || user.max_turns == 0 {
            let why = "a simulated user needs a goal, and a `max_turns` above 0";
            return Err(self.give_up(Stop::error(why)));
        }
        let (before, mut replies) = (self.log().asked, Vec::new());
        let (reason, why) = loop {
            let stop = self.log().stop.clone();
            stop.map_or(Ok(()), |stop| Err(self.give_up(stop)))?;
            let so_far = self.transcript().messages;
            // The cache serves it, so both agents meet the same user for as long as they agree.
            let next = self.aside(Purpose::Judge, user.next_move(&so_far, replies.len())).await;
            let Move { status, message } = next.map_err(|error| {
                self.give_up(Stop::error(format!("the simulated user broke: {error}")))
            })?;
            match status {
                Status::GoalMet => break (Ending::GoalMet, message),
                Status::GaveUp => break (Ending::GaveUp, message),
                Status::Continue if replies.len() == user.max_turns => {
                    break (Ending::TurnLimit, format!("would have said: {message}"));
                }
                Status::Continue => replies.push(self.ask(message).await?),
            }
        };
        Ok(self.end(before.join(user.digest()), replies, reason, why))
    }
}
