//! Puts a task's questions to the agent, and logs its replies.

use std::{cell::RefCell, path::Path, pin::Pin};

use forge_harness_agent::{Input, Reply, Tool, Turn};
use forge_harness_core::{Attachment, Digest, Message};
use forge_harness_store::journal::{Retry, Stop, TurnEnd};
use serde::Serialize;
use tokio::sync::Mutex;

use super::{
    Trial,
    context::{Phase, TrialContext, TrialLog},
    message_list,
    responder::Responder,
};
use crate::user_code::only_quotes_outage;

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

/// The agent, and what it is given with every question.
pub struct Dialogue {
    /// The lock makes concurrent questions take turns.
    responder: Mutex<Responder>,
    /// The messages from before the trial. They are not the agent's, so not in the transcript.
    pub history: RefCell<Vec<Message>>,
    pub tools: RefCell<Vec<Tool>>,
}

impl Dialogue {
    pub fn new(responder: Responder) -> Self {
        Self { responder: responder.into(), history: RefCell::default(), tools: RefCell::default() }
    }

    async fn ask(&self, context: &TrialContext, mut turn: Turn) -> Result<Reply, Stop> {
        let mut responder = self.responder.lock().await;
        self.begin_turn(context, &mut turn)?;

        let scope = &context.scope;
        scope.enter(responder.build()).await?;
        let watch = scope.stopwatch();
        context.log().phase = Phase::Asking(watch.clone());
        let answered = scope.enter(responder.respond(&turn)).await;
        let (latency, mut observed) = (watch.elapsed(), scope.take_transcript());

        let log = &mut *context.log();
        (log.phase, log.agent_time) = (Phase::Task, log.agent_time + latency);
        // After an outage there is no answer, even if the agent's code caught the error.
        match scope.error().map_or(answered, |outage| Err(Stop::error(outage.to_string()))) {
            Ok(mut reply) => {
                if !context.rescoring {
                    // Calls that only the agent reports count against the budget too.
                    let reported = reply.transcript.calls.iter().skip(observed.calls.len());
                    reported.for_each(|call| scope.run().count_reported_call(call));
                }
                reply.fill_in(observed);
                reply.transcript.latency = reply.transcript.latency.max(latency);
                Ok(end_turn(log, turn, reply))
            }
            Err(mut stop) => {
                let said =
                    observed.messages.iter().filter(|it| matches!(it, Message::Assistant { .. }));
                if let Stop::Error { why, retry: retry @ Retry::MayHelp } = &mut stop
                    && only_quotes_outage(why, said.map(Message::text))
                {
                    *retry = Retry::Counted;
                }
                observed.latency = latency;
                log.add_unanswered_turn(observed);
                Err(stop)
            }
        }
    }

    /// Logs the question, and gives `turn` its history, tools, spec and folder.
    fn begin_turn(&self, context: &TrialContext, turn: &mut Turn) -> Result<(), Stop> {
        let mut log = context.log();
        log.stop.clone().map_or(Ok(()), Err)?;
        log.phase = Phase::Building;
        if log.transcript.messages.is_empty() {
            // Without a row, the first question is what shows that the task was edited. Later ones
            // may depend on the agent's answers.
            if !context.has_row {
                log.asked = log.asked.and(turn.text());
            }
            // The first question may be a list of messages: a history, then the real question.
            if let Input::Text(text) = &turn.input
                && let Some((history, question)) = message_list::parse(text).map_err(Stop::error)?
            {
                self.history.borrow_mut().extend(history);
                turn.input = question.into();
            }
        }
        turn.history = [&self.history.borrow()[..], &log.transcript.messages].concat();
        turn.tools = self.tools.borrow().clone();
        (turn.spec, turn.folder) = (context.spec.clone(), Some(context.folder.clone()));
        log.asked = turn.attachments.iter().map(digest_of).fold(log.asked, Digest::join);
        let (text, attachments) = (turn.text().to_owned(), turn.attachments.clone());
        log.transcript.messages.push(Message::User { text, attachments });
        Ok(())
    }
}

/// Logs the reply, and gives it its tool calls and the conversation that led to it.
fn end_turn(log: &mut TrialLog, turn: Turn, mut reply: Reply) -> Reply {
    log.tool_calls.end_turn(&mut reply.transcript.messages);
    reply.conversation = turn.history;
    let (text, attachments) = (turn.input.into_text(), turn.attachments);
    reply.conversation.push(Message::User { text, attachments });
    log.transcript.append(reply.transcript.clone());
    log.transcript.messages.push(Message::assistant(&reply.text));
    log.turns.push(TurnEnd::of(&log.transcript));
    reply
}

/// Ignores the line endings of text, which git changes from one platform to the next.
fn digest_of(attachment: &Attachment) -> Digest {
    match str::from_utf8(attachment.bytes()) {
        Ok(text) => Digest::of(text.replace("\r\n", "\n")),
        Err(_) => Digest::of(attachment.bytes()),
    }
}
