//! Conversations of several turns: from a script, or with a model that plays the user.

#[cfg(feature = "http")]
mod user;
mod witness;

use forge_harness_agent::Reply;
use forge_harness_core::Message;
pub use forge_harness_store::journal::{End, Ending};
#[cfg(feature = "http")]
pub use user::SimulatedUser;
pub(crate) use witness::Witness;

use crate::{AskError, Trial};
use forge_harness_core::Digest;
use forge_harness_store::journal::Stop;

/// A conversation that ran to its end. It has at least one turn.
#[derive(Clone, Debug)]
pub struct Conversation {
    replies: Vec<Reply>,
    end: End,
}

impl Conversation {
    /// The agent's reply to each turn.
    pub fn replies(&self) -> &[Reply] {
        &self.replies
    }

    /// How it ended.
    pub fn end(&self) -> &End {
        &self.end
    }

    /// Whether the simulated user believes that its goal is met.
    pub fn goal_met(&self) -> bool {
        self.end.reason == Ending::GoalMet
    }

    /// All of it as one reply to score: the last answer, with the messages, tool calls, cost and
    /// latency of every turn as its transcript.
    pub fn reply(&self) -> Reply {
        let mut replies = self.replies.iter().cloned();
        let mut whole = replies.next().unwrap_or_default();
        for mut next in replies {
            whole.transcript.messages.push(Message::assistant(whole.text));
            whole.transcript.messages.extend(next.conversation.pop());
            whole.transcript.append(next.transcript);
            whole.text = next.text;
        }
        whole
    }

    /// Every answer in one text, a paragraph each, to check what the agent said at any time.
    pub fn answers(&self) -> Reply {
        let answers: Vec<_> = self.replies.iter().map(Reply::text).collect();
        Reply::new(answers.join("\n\n"))
    }
}

impl Trial {
    /// Asks each of these in turn, whatever the agent answers.
    ///
    /// ```
    /// use forge_harness::prelude::*;
    ///
    /// #[task]
    /// async fn follows_a_correction(t: Trial) -> Result<()> {
    ///     let chat = t.script(["Book me for Monday.", "Sorry, Tuesday.", "Which day?"]).await?;
    ///     t.check(&chat.reply(), contains("Tuesday"));
    ///     Ok(())
    /// }
    /// # fn main() {}
    /// ```
    pub async fn script(
        &self,
        turns: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Conversation, AskError> {
        let turns: Vec<_> = turns.into_iter().collect();
        if turns.is_empty() {
            return Err(self.give_up(Stop::error("the script has no turn")));
        }
        let script = turns.iter().fold(Digest::default(), |script, turn| script.and(turn.as_ref()));
        let (before, mut replies) = (self.log().asked, Vec::new());
        for turn in &turns {
            replies.push(self.ask(turn.as_ref()).await?);
        }
        Ok(self.end(before.join(script), replies, Ending::ScriptEnded, String::new()))
    }

    /// `asked` takes the place of the first question in the snapshot: it covers what the task wrote
    /// for all turns, and nothing that a model did.
    fn end(&self, asked: Digest, replies: Vec<Reply>, reason: Ending, why: String) -> Conversation {
        let end = End::new(reason, replies.len(), why);
        let mut log = self.log();
        log.asked = asked;
        log.conversations.push(end.clone());
        Conversation { replies, end }
    }
}
