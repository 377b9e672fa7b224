use crate::{Reply, Result, Turn};

/// An AI agent: it takes a [`Turn`] and gives a [`Reply`].
///
/// The harness builds an agent for each trial and keeps it on one thread, so it may hold the state
/// of a conversation and need not be `Send`.
///
/// ```
/// use forge_harness_agent::{Agent, Reply, Result, Turn};
///
/// struct Counter(usize);
///
/// impl Agent for Counter {
///     async fn respond(&mut self, turn: &Turn) -> Result<Reply> {
///         self.0 += 1;
///         Ok(Reply::new(format!("{}. {}", self.0, turn.text())))
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an agent",
    note = "a function without parameters builds an agent; one that answers takes the prompt, as in `fn bot(prompt: &str) -> String`"
)]
pub trait Agent {
    /// Answers one turn.
    ///
    /// An `Err` leaves the trial unmeasured, unless it is a [`Failure`], which is scored.
    ///
    /// [`Failure`]: crate::Failure
    #[expect(async_fn_in_trait, reason = "agents are free not to be `Send`")]
    async fn respond(&mut self, turn: &Turn) -> Result<Reply>;
}
