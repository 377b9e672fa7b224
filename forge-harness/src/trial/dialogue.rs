//! Puts a task's questions to the agent, and logs its replies.

use std::cell::RefCell;

use forge_harness_agent::{Input, Reply, Tool, Turn};
use forge_harness_core::{Attachment, Digest, Message};
use forge_harness_store::journal::{Retry, Stop, TurnEnd};
use tokio::sync::Mutex;

use super::{
    context::TrialContext,
    log::{Phase, TrialLog},
    message_list,
    responder::Responder,
};
use crate::user_code::outage;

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

    pub async fn ask(&self, context: &TrialContext, mut turn: Turn) -> Result<Reply, Stop> {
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
                    reported.for_each(|call| scope.run().report(call));
                }
                reply.fill_in(observed);
                reply.transcript.latency = reply.transcript.latency.max(latency);
                Ok(end_turn(log, turn, reply))
            }
            Err(mut stop) => {
                let said =
                    observed.messages.iter().filter(|it| matches!(it, Message::Assistant { .. }));
                if let Stop::Error { why, retry: retry @ Retry::MayHelp } = &mut stop
                    && outage::is_quoted(why, said.map(Message::text))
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
