use std::{future::Future, path::Path, pin::Pin};

use forge_harness_agent::{Input, Reply, Turn};
use forge_harness_core::{Attachment, Message};
use forge_harness_store::journal::{Retry, Stop, TurnEnd};
use serde::Serialize;

use super::{Log, Phase, Trial, outage};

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

/// The agent gave no reply. The trial has recorded why and whose fault it was, so all that a task
/// needs to do with this is return it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the agent gave no reply: {0}")]
pub struct AskError(String);

impl<'t> Ask<'t> {
    pub(super) fn new(trial: &'t Trial, input: &impl Serialize) -> Self {
        let input = Input::new(input).map_err(|error| format!("the question is no JSON: {error}"));
        Self { trial, turn: input.map(Turn::new) }
    }

    /// Attaches a file or an image. A relative path starts at the package folder.
    pub fn attach(self, path: impl AsRef<Path>) -> Self {
        match Attachment::read(self.trial.0.setting.root.join(path)) {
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
        tokio::task::block_in_place(|| {
            let trial = self.trial;
            tokio::runtime::Handle::current().block_on(trial.beside_local_tasks(self.send()))
        })
    }

    async fn send(self) -> Result<Reply, AskError> {
        let Self { trial, turn } = self;
        let answered = match turn {
            Ok(turn) => answer(trial, turn).await,
            Err(why) => Err(Stop::error(why)),
        };
        trial.log().phase = Phase::Task;
        answered.map_err(|stop| trial.give_up(stop))
    }
}

impl Trial {
    /// Records why there is no reply.
    pub(crate) fn give_up(&self, stop: Stop) -> AskError {
        let error = AskError(stop.why().to_owned());
        self.log().stop(stop);
        error
    }
}

impl<'t> IntoFuture for Ask<'t> {
    type Output = Result<Reply, AskError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + 't>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.send())
    }
}

async fn answer(trial: &Trial, mut turn: Turn) -> Result<Reply, Stop> {
    let setting = &trial.0.setting;
    let mut player = trial.0.player.lock().await;
    {
        let mut log = trial.log();
        log.stop.clone().map_or(Ok(()), Err)?;
        log.phase = Phase::Building;
        if log.transcript.messages.is_empty() {
            open_with(&mut turn, trial, &mut log).map_err(Stop::error)?;
        }
        turn.history = [&trial.0.history.borrow()[..], &log.transcript.messages].concat();
        note_question(&mut log, &turn);
    }
    turn.tools = trial.0.tools.borrow().clone();
    turn.spec = setting.spec.clone();
    turn.folder = Some(setting.folder.clone());

    let scope = &setting.scope;
    scope.enter(player.build()).await?;
    let watch = scope.stopwatch();
    trial.log().phase = Phase::Asking(watch.clone());
    let answered = scope.enter(player.respond(&turn)).await;
    let (latency, mut seen) = (watch.elapsed(), scope.take_transcript());

    let log = &mut *trial.log();
    (log.phase, log.agent_time) = (Phase::Task, log.agent_time + latency);
    // An outage is no answer, whatever the agent's own code made of it.
    match scope.error().map_or(answered, |outage| Err(Stop::error(outage.to_string()))) {
        Ok(mut reply) => {
            if !trial.0.rescoring {
                let unseen = reply.transcript.calls.iter().skip(seen.calls.len());
                unseen.for_each(|call| scope.run().report(call));
            }
            reply.fill_in(seen);
            log.witness.complete(&mut reply.transcript.messages);
            reply.conversation = turn.history;
            let (text, attachments) = (turn.input.into_text(), turn.attachments);
            reply.conversation.push(Message::User { text, attachments });
            reply.transcript.latency = reply.transcript.latency.max(latency);
            log.transcript.append(reply.transcript.clone());
            log.transcript.messages.push(Message::assistant(&reply.text));
            log.turns.push(TurnEnd::of(&log.transcript));
            Ok(reply)
        }
        Err(mut stop) => {
            let said = seen.messages.iter().filter(|it| matches!(it, Message::Assistant { .. }));
            if let Stop::Error { why, retry: retry @ Retry::MayHelp } = &mut stop
                && outage::is_quoted(why, said.map(Message::text))
            {
                *retry = Retry::Counted;
            }
            seen.latency = latency;
            log.witness.complete(&mut seen.messages);
            log.transcript.append(seen);
            Err(stop)
        }
    }
}

/// The first question stands in for the row of a task that has none. Later ones may depend on the
/// answers, so they can't tell an edit. It may also be a list of messages, which ends in the real one.
fn open_with(turn: &mut Turn, trial: &Trial, log: &mut Log) -> Result<(), String> {
    if trial.0.setting.case.row.is_none() {
        log.asked = log.asked.and(turn.text());
    }
    if let Input::Text(text) = &turn.input
        && let Some((earlier, question)) = crate::trial::messages::conversation(text)?
    {
        trial.0.history.borrow_mut().extend(earlier);
        turn.input = question.into();
    }
    Ok(())
}

fn note_question(log: &mut Log, turn: &Turn) {
    for attachment in &turn.attachments {
        log.asked = log.asked.join(digest_of(attachment));
    }
    let (text, attachments) = (turn.text().to_owned(), turn.attachments.clone());
    log.transcript.messages.push(Message::User { text, attachments });
}

/// git changes the line endings of text from one platform to the next, which is no edit.
fn digest_of(attachment: &Attachment) -> forge_harness_core::Digest {
    match str::from_utf8(attachment.bytes()) {
        Ok(text) => forge_harness_core::Digest::of(text.replace("\r\n", "\n")),
        Err(_) => forge_harness_core::Digest::of(attachment.bytes()),
    }
}
