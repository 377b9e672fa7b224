//! The builder that [`Trial::ask`] returns.

use std::{path::Path, pin::Pin};

use forge_harness_agent::{Input, Reply, Turn};
use forge_harness_core::Attachment;
use forge_harness_store::journal::Stop;
use serde::Serialize;

use super::{Trial, log::Phase};

/// A question on its way to the agent. `.await` it for the [`Reply`].
///
/// ```
/// use forge_harness::prelude::*;
///
/// #[task]
/// async fn reads_a_scan(t: Trial) -> Result<()> {
///     let reply = t.ask("What is the total?").attach("tests/data/invoice.png").await?;
///     t.check(&reply, contains("41.50"));
///     Ok(())
/// }
/// # fn main() {}
/// ```
#[derive(Debug)]
#[must_use = "the agent is not asked until you `.await` this, or call `.blocking()`"]
pub struct Ask<'t> {
    trial: &'t Trial,
    turn: Result<Turn, String>,
}

/// The agent gave no reply. The trial has already recorded why, and whose fault it was, so a task
/// only has to return this error.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the agent gave no reply: {0}")]
pub struct AskError(pub(super) String);

impl<'t> Ask<'t> {
    pub(super) fn new(trial: &'t Trial, input: &impl Serialize) -> Self {
        let input = Input::new(input).map_err(|error| format!("the question is no JSON: {error}"));
        Self { trial, turn: input.map(Turn::new) }
    }

    /// Attaches a file or an image. A relative path starts at the package folder.
    pub fn attach(self, path: impl AsRef<Path>) -> Self {
        match Attachment::read(self.trial.context().root.join(path)) {
            Ok(attachment) => self.attachment(attachment),
            Err(error) => Self { turn: Err(error.to_string()), ..self },
        }
    }

    /// Attaches something from memory.
    pub fn attachment(mut self, attachment: Attachment) -> Self {
        if let Ok(turn) = &mut self.turn {
            turn.attachments.push(attachment);
        }
        self
    }

    /// Waits for the reply, in a task that is not async.
    pub fn blocking(self) -> Result<Reply, AskError> {
        let state = &self.trial.0;
        let reply = state.local_tasks.run_until(&state.context.scope, self.send());
        tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(reply))
    }

    async fn send(self) -> Result<Reply, AskError> {
        let Self { trial, turn } = self;
        let answered = match turn {
            Ok(turn) => trial.0.dialogue.ask(trial.context(), turn).await,
            Err(why) => Err(Stop::error(why)),
        };
        trial.context().log().phase = Phase::Task;
        answered.map_err(|stop| trial.stop(stop))
    }
}

impl<'t> IntoFuture for Ask<'t> {
    type Output = Result<Reply, AskError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + 't>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.send())
    }
}
