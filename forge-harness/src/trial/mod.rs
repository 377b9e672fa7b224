//! One agent on one case, once: the [`Trial`] that a task is given, and what runs behind it.

mod ask;
mod context;
mod dialogue;
mod local_tasks;
mod log;
mod message_list;
mod pending;
mod replay;
mod responder;
mod tool_recorder;

use std::{fmt, mem, path::Path, rc::Rc};

pub use ask::{Ask, AskError};
pub use context::TrialContext;
use dialogue::Dialogue;
use forge_harness_agent::{__private::CallPurpose, Reply, Tool};
use forge_harness_core::{Message, Transcript};
use forge_harness_store::journal::Stop;
use local_tasks::LocalTasks;
pub use log::{Phase, TrialLog};
use pending::PendingChecks;
pub use replay::Replay;
pub use responder::{AgentForm, DynAgent, Responder};

use crate::{
    score::{self, Category, Checking, Scorer},
    user_code::{UserCall, catch_async},
};

/// One agent on one case, once. A task uses it to ask the agent and to record checks, and never
/// learns which agent it is talking to.
///
/// ```
/// use forge_harness::prelude::*;
///
/// #[task]
/// async fn remembers_a_name(t: Trial) -> Result<()> {
///     t.ask("Call me Ishmael.").await?;
///     let reply = t.ask("Who am I?").await?;
///     t.check(&reply, contains("Ishmael"));
///     t.ensure("is brief", reply.text.len() < 200);
///     Ok(())
/// }
/// # fn main() {}
/// ```
#[derive(Clone)]
pub struct Trial(Rc<TrialState>);

struct TrialState {
    context: TrialContext,
    dialogue: Dialogue,
    pending: PendingChecks,
    local_tasks: LocalTasks,
}

impl Trial {
    /// Asks the agent a question: text, or anything `Serialize`. A second question continues the
    /// same conversation. `.await` the result, or call [`blocking`](Ask::blocking) in a task that
    /// is not async.
    pub fn ask(&self, input: impl serde::Serialize) -> Ask<'_> {
        Ask::new(self, &input)
    }

    /// Scores a reply and records the check. The task goes on even if the check fails, so one
    /// failure hides no other. A scorer that takes time, such as a judge, runs after the task.
    pub fn check(&self, reply: &Reply, scorer: impl Scorer) {
        let phase = {
            let mut log = self.context().log();
            if log.stop.is_some() {
                return;
            }
            mem::replace(&mut log.phase, Phase::Scoring)
        };
        let checks = crate::user_code::catch(|| score::checks(scorer, reply));
        let mut log = self.context().log();
        log.phase = phase;
        let checks = match checks {
            Ok(checks) => checks,
            Err(panic) => return log.scorer_panicked(&panic),
        };
        for checking in checks {
            match checking {
                Checking::Ready(Ok(check)) => log.add_check(check),
                Checking::Ready(Err(error)) => log.scorer_failed(&error),
                Checking::Pending(check) => {
                    self.0.pending.push(log.open_check(check.name().clone()), check);
                }
            }
        }
    }

    /// Records a check of anything else, such as a file that the agent should have written.
    pub fn ensure(&self, name: &str, holds: bool) {
        let mut log = self.context().log();
        if log.stop.is_none() {
            log.add_check(match holds {
                true => score::passed(name),
                false => score::failed(name, Category::Assertion, "does not hold"),
            });
        }
    }

    /// Offers the agent a tool from the next question on, replacing any of the same name. Its calls
    /// are in the transcript, whether or not the agent reports them.
    pub fn tool(&self, tool: impl Into<Tool>) -> &Self {
        let tool = self.context().log().tool_calls.wrap(tool.into());
        let mut tools = self.0.dialogue.tools.borrow_mut();
        tools.retain(|offered| offered.name() != tool.name());
        tools.push(tool);
        self
    }

    /// Starts the conversation after these messages, such as the first turns of a recorded one.
    /// The agent sees them as its history; they are not scored, and not part of the transcript.
    pub fn history(&self, messages: impl Into<Vec<Message>>) -> &Self {
        self.0.dialogue.history.replace(messages.into());
        self
    }

    /// An empty folder of this trial's own, which the agent sees as `turn.dir()`. It is outside
    /// any repository, and kept with the run unless the trial passes.
    pub fn dir(&self) -> &Path {
        self.context().folder.path()
    }

    /// The case's id, such as `questions::sqlite_locked`.
    pub fn id(&self) -> &str {
        &self.context().case_id
    }

    /// The whole conversation so far.
    pub fn transcript(&self) -> Transcript {
        self.context().log().transcript.clone()
    }

    /// Runs a task and then its pending checks, and leaves the result in the context's log.
    /// `assertions` is the source text of the task's `assert!`s.
    pub(crate) async fn run<'a>(
        context: TrialContext,
        responder: Responder,
        task: impl FnOnce(Self) -> UserCall<'a, ()>,
        assertions: &str,
    ) {
        let (dialogue, (pending, local_tasks)) = (Dialogue::new(responder), Default::default());
        let trial = Self(Rc::new(TrialState { context, dialogue, pending, local_tasks }));
        let TrialState { context, pending, local_tasks, .. } = &*trial.0;
        // Only the model calls inside `ask` are the agent's.
        let task_scope = context.scope.aside(CallPurpose::Live);
        let task = catch_async(async { task(trial.clone()).await });
        let ended = local_tasks.run_until(&context.scope, task_scope.enter(task)).await;
        context.log().add_other_calls(&task_scope);
        context.log().end_task(ended, assertions);
        pending.finish(context).await;
    }

    pub(crate) fn context(&self) -> &TrialContext {
        &self.0.context
    }

    /// Records why the task gets no reply, and returns the error for it to pass on.
    pub(crate) fn stop(&self, stop: Stop) -> AskError {
        let error = AskError(stop.why().to_owned());
        self.context().log().stop(stop);
        error
    }
}

impl fmt::Debug for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Trial").field(&self.id()).finish()
    }
}
