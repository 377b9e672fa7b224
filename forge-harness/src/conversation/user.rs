//! A model that plays the user.

use forge_harness_agent::{__private::CallPurpose, Model};
use forge_harness_core::{Digest, Message};
use forge_harness_store::journal::Stop;
use serde::Deserialize;
use serde_json::json;

use super::{Conversation, Ending};
use crate::{
    AskError, Trial,
    score::{
        ScoreError,
        judge::{Detail, FinalAnswer, JudgeInput, JudgePrompt, model_digest},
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
struct UserTurn {
    status: Intent,
    #[serde(default)]
    message: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Intent {
    Continue,
    GoalMet,
    GaveUp,
}

impl SimulatedUser {
    /// A user with a goal. Put the facts that the user needs in it, such as an order number.
    pub fn new(model: impl Into<Model>, goal: impl Into<String>) -> Self {
        Self { model: model.into(), goal: goal.into(), persona: None, opening: None, max_turns: 10 }
    }

    /// Describes who the user is and how they behave.
    pub fn persona(self, persona: impl Into<String>) -> Self {
        Self { persona: Some(persona.into()), ..self }
    }

    /// Sets the first message, which saves a model call.
    pub fn opening(self, message: impl Into<String>) -> Self {
        Self { opening: Some(message.into()), ..self }
    }

    /// Limits how often the agent is asked. The default is 10.
    pub fn max_turns(self, turns: usize) -> Self {
        Self { max_turns: turns, ..self }
    }

    fn prompt(&self) -> JudgePrompt {
        let persona = self.persona.as_ref().map(|persona| format!("\n\nWho you are: {persona}"));
        let instructions =
            format!("{ROLE}{}\n\nYour goal: {}", persona.unwrap_or_default(), self.goal);
        let status = json!({"type": "string", "enum": ["continue", "goal_met", "gave_up"]});
        let message = "what you say next or, if you stop, why; the agent does not see that";
        let fields = [("status", status, STATUS), ("message", json!({"type": "string"}), message)];
        JudgePrompt::new(&instructions, &fields)
    }

    fn digest(&self) -> Digest {
        let opening = self.opening.as_deref().unwrap_or_default();
        model_digest(&self.model)
            .join(self.prompt().digest())
            .and(opening)
            .and(self.max_turns.to_string())
    }

    async fn next_turn(&self, so_far: &[Message], turns: usize) -> Result<UserTurn, ScoreError> {
        if let (0, Some(opening)) = (turns, &self.opening) {
            return Ok(UserTurn { status: Intent::Continue, message: opening.clone() });
        }
        let mut input = JudgeInput::default();
        input.messages(so_far, Detail::Words);
        if so_far.is_empty() {
            input.text("note", "Nothing has been said yet.");
        }
        let read = |answer: FinalAnswer| match answer.json::<UserTurn>()? {
            UserTurn { status: Intent::Continue, message } if message.trim().is_empty() => {
                Err("its `message` is empty".into())
            }
            UserTurn { status: Intent::GoalMet | Intent::GaveUp, .. } if turns == 0 => {
                Err("it stops before it has asked for anything".into())
            }
            usable => Ok(usable),
        };
        self.prompt().ask(&self.model, &input, read).await
    }

    pub(super) async fn converse(&self, trial: &Trial) -> Result<Conversation, AskError> {
        let fail = |why: String| trial.stop(Stop::error(why));
        if self.goal.trim().is_empty() || self.max_turns == 0 {
            return Err(fail("a simulated user needs a goal, and a `max_turns` above 0".into()));
        }
        let context = trial.context();
        let (asked, mut replies) = (context.log().asked.join(self.digest()), Vec::new());
        let (reason, why) = loop {
            let stop = context.log().stop.clone();
            stop.map_or(Ok(()), |stop| Err(trial.stop(stop)))?;
            let so_far = trial.transcript().messages;
            // Cached as a judge's calls are, so both agents meet the same user until they differ.
            let next =
                context.run_auxiliary(CallPurpose::Judge, self.next_turn(&so_far, replies.len()));
            let UserTurn { status, message } =
                next.await.map_err(|error| fail(format!("the simulated user broke: {error}")))?;
            match status {
                Intent::GoalMet => break (Ending::GoalMet, message),
                Intent::GaveUp => break (Ending::GaveUp, message),
                Intent::Continue if replies.len() == self.max_turns => {
                    break (Ending::TurnLimit, format!("would have said: {message}"));
                }
                Intent::Continue => replies.push(trial.ask(message).await?),
            }
        };
        Ok(Conversation::finish(trial, asked, replies, reason, why))
    }
}
