//! One agent on one case, once: the [`Trial`] that a task is given, and what runs behind it.

mod ask;
mod context;
mod message_list;
mod responder;
mod tool_recorder;

use std::{
    cell::RefCell,
    fmt,
    future::poll_fn,
    mem,
    path::Path,
    pin::{Pin, pin},
    rc::Rc,
    task::Poll,
};

use ask::Dialogue;
pub use ask::{Ask, AskError};
pub use context::{Phase, TrialContext, TrialLog};
use forge_harness_agent::{__private::CallPurpose, Reply, Tool, calls::Scope};
use forge_harness_core::{Message, Transcript};
use forge_harness_store::journal::Stop;
pub use responder::{AgentForm, DynAgent, EarlierReplies, Responder};
use tokio::task::LocalSet;

use crate::{
    score::{self, Category, Checking, PendingCheck, Scorer},
    user_code::{UserCall, catch, catch_async},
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
    /// The checks that are scored after the task, each after its slot in the log.
    pending: RefCell<Vec<(usize, PendingCheck)>>,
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
        let checks = catch(|| score::checks(scorer, reply));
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
                    self.0.pending.borrow_mut().push((log.open_check(check.name().clone()), check));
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
        let task_scope = context.scope.auxiliary(CallPurpose::Live);
        let task = catch_async(async { task(trial.clone()).await });
        let ended = local_tasks.run_until(&context.scope, task_scope.enter(task)).await;
        context.log().add_other_calls(&task_scope);
        context.log().end_task(ended, assertions);
        finish_checks(pending.take(), context).await;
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

/// Runs the scorers that take time, such as judges, together, and logs each check in its slot.
async fn finish_checks(mut checks: Vec<(usize, PendingCheck)>, context: &TrialContext) {
    if checks.is_empty() || context.log().has_error() {
        return;
    }
    // A judge can be wrong once, and the cache would repeat that for days. So a check that can
    // decide the verdict is scored live, and a failure that no rerun will test is not cached.
    let decides = !context.screens || checks.iter().any(|(_, check)| check.is_critical());
    let purpose = if decides { CallPurpose::Live } else { CallPurpose::Judge };
    let all = poll_fn(|cx| {
        checks.retain_mut(|(slot, check)| {
            match catch(|| Pin::new(check).poll(cx)) {
                Ok(Poll::Pending) => return true,
                Ok(Poll::Ready(Ok(check))) => context.log().close_check(*slot, check),
                Ok(Poll::Ready(Err(error))) => context.log().scorer_failed(&error),
                Err(panic) => context.log().scorer_panicked(&panic),
            }
            false
        });
        if checks.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    });
    let scoring = async {
        all.await;
        if !context.reruns && context.log().has_failed_check() {
            Scope::current().discard_cached();
        }
    };
    let earlier = context.log().other_calls.len();
    context.run_auxiliary(purpose, scoring).await;
    let mut log = context.log();
    log.scored_from_cache = log.other_calls.iter().skip(earlier).any(|call| call.cached);
}

/// The futures that an agent starts with `spawn_local`.
#[derive(Default)]
pub struct LocalTasks(RefCell<LocalSet>);

impl LocalTasks {
    /// Polls `work`, and the local tasks in the agent's `scope` whenever `work` is pending. Unlike
    /// `LocalSet::run_until`, this lets `work` call `block_in_place`, as sync agents do.
    pub async fn run_until<T>(&self, scope: &Scope, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        poll_fn(|context| {
            let _spawning = self.0.try_borrow().map(|tasks| tasks.enter());
            let polled = work.as_mut().poll(context);
            if polled.is_pending()
                && let Ok(mut tasks) = self.0.try_borrow_mut()
            {
                // An empty `LocalSet` is ready, but still wakes us when a task is spawned on it.
                let _ = scope.enter_blocking(|| Pin::new(&mut *tasks).poll(context));
            }
            polled
        })
        .await
    }
}
