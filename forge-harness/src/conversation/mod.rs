//! Conversations of several turns: from a script, or with a model that plays the user.

#[cfg(feature = "http")]
mod user;

use forge_harness_agent::Reply;
use forge_harness_core::Digest;
use forge_harness_core::Message;
use forge_harness_store::journal::Stop;
pub use forge_harness_store::journal::{End, Ending};
#[cfg(feature = "http")]
pub use user::SimulatedUser;

use crate::{AskError, Trial};

/// A conversation that ran to its end. It has at least one turn.
#[derive(Clone, Debug)]
pub struct Conversation {
    replies: Vec<Reply>,
    end: End,
}

impl Conversation {
    /// Logs the end of a conversation. `asked` replaces the digest of the first question: it covers
    /// what the task wrote for all turns, and nothing that a model wrote.
    fn finish(
        trial: &Trial,
        asked: Digest,
        replies: Vec<Reply>,
        reason: Ending,
        why: String,
    ) -> Self {
        let end = End::new(reason, replies.len(), why);
        let mut log = trial.context().log();
        log.asked = asked;
        log.conversations.push(end.clone());
        Self { replies, end }
    }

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

    /// The whole conversation as one reply to score: the last answer, with the messages, tool
    /// calls, cost and latency of every turn as its transcript.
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
    /// Asks each of these questions in turn, whatever the agent answers.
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
            return Err(self.stop(Stop::error("the script has no turn")));
        }
        let script = turns.iter().fold(Digest::default(), |script, turn| script.and(turn.as_ref()));
        let (asked, mut replies) = (self.context().log().asked.join(script), Vec::new());
        for turn in &turns {
            replies.push(self.ask(turn.as_ref()).await?);
        }
        Ok(Conversation::finish(self, asked, replies, Ending::ScriptEnded, String::new()))
    }

    /// Lets a simulated user talk to the agent, until the user stops or reaches its turn limit. No
    /// [`Ending`] fails the trial by itself, so check for the one that you expect.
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
    #[cfg(feature = "http")]
    pub async fn converse(&self, user: &SimulatedUser) -> Result<Conversation, AskError> {
        user.converse(self).await
    }
}
