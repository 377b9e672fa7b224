//! One agent on one case, once, as the task sees it.

mod aside;
mod ask;
mod fault;
mod finish;
mod local_tasks;
mod log;
mod messages;
mod outage;
mod player;
mod replay;

use std::{
    cell::{Cell, RefCell},
    fmt, mem,
    path::Path,
    rc::Rc,
    sync::Arc,
};

pub use ask::{Ask, AskError};
pub use fault::{Fault, catch, catch_async, install_panic_hook};
use forge_harness_agent::{Folder, Reply, Spec, Tool, calls::Scope};
use forge_harness_core::{Message, Transcript};
use forge_harness_store::journal::Retry;
pub use log::{Log, Phase, SharedLog};
pub use player::AnyAgent;
pub(crate) use player::Player;
pub use replay::Replay;
use tokio::task::LocalSet;

use crate::{
    score::{self, Category, Checking, PendingCheck, Scorer},
    suite::Case,
};

/// One agent on one case, once. A task asks the agent through it and records its checks on it,
/// and never learns which agent that is.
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
pub struct Trial(Rc<State>);

struct State {
    setting: Setting,
    /// The lock makes questions that are asked at once take turns.
    player: tokio::sync::Mutex<Player>,
    /// Whether the player answers from an earlier run.
    rescoring: bool,
    /// What was said before the trial. It is kept out of the transcript, as no agent of ours said it.
    history: RefCell<Vec<Message>>,
    tools: RefCell<Vec<Tool>>,
    pending: RefCell<Vec<(usize, PendingCheck)>>,
    /// Whether a waiting scorer's check could reject the run by itself.
    pending_decides: Cell<bool>,
    /// What was started with `spawn_local`.
    local_tasks: RefCell<LocalSet>,
}

/// What the run gives a trial.
pub(crate) struct Setting {
    pub case: Arc<Case>,
    /// The agent's model calls.
    pub scope: Scope,
    /// Whether the trial only raises doubts, which further trials settle.
    pub screens: bool,
    /// Whether there will be any such trials.
    pub reruns: bool,
    /// How many attempts the trial may take.
    pub attempts: u32,
    pub spec: Option<Spec>,
    /// The package folder.
    pub root: Arc<Path>,
    pub folder: Arc<Folder>,
    pub log: SharedLog,
}

impl Trial {
    /// Asks the agent: text, or anything `Serialize`. A second question goes on with the same
    /// conversation. `.await` the result, or in a task that is not async call
    /// [`blocking`](Ask::blocking).
    pub fn ask(&self, input: impl serde::Serialize) -> Ask<'_> {
        Ask::new(self, &input)
    }

    /// Scores a reply and records the check. It returns whatever the score, so one failure hides no
    /// other. A scorer that takes time runs when the task has ended.
    pub fn check(&self, reply: &Reply, scorer: impl Scorer) {
        let phase = {
            let mut log = self.log();
            if log.stop.is_some() {
                return;
            }
            mem::replace(&mut log.phase, Phase::Scoring)
        };
        let checks = catch(|| score::checks(scorer, reply));
        let mut log = self.log();
        log.phase = phase;
        let checks = match checks {
            Ok(checks) => checks,
            Err(panic) => return log.scorer_broke(format!("a scorer {panic}"), Retry::Pointless),
        };
        for checking in checks {
            match checking {
                Checking::Ready(Ok(check)) => log.add_check(check),
                Checking::Ready(Err(error)) => finish::note_broken(&mut log, &error),
                Checking::Pending(check) => {
                    self.0.pending_decides.update(|decides| decides || check.is_critical());
                    let slot = log.open_check(check.name().clone());
                    self.0.pending.borrow_mut().push((slot, check));
                }
            }
        }
    }

    /// Records a check of anything else, such as a file that the agent should have written.
    pub fn ensure(&self, name: &str, holds: bool) {
        let mut log = self.log();
        if log.stop.is_none() {
            log.add_check(match holds {
                true => crate::score::passed(name),
                false => crate::score::failed(name, Category::Assertion, "does not hold"),
            });
        }
    }

    /// Offers the agent a tool from the next question on, in place of any of the same name. Its
    /// calls are in the transcript, whether or not the agent reports them.
    pub fn tool(&self, tool: impl Into<Tool>) -> &Self {
        let tool = self.log().witness.watch(tool.into());
        let mut tools = self.0.tools.borrow_mut();
        tools.retain(|offered| offered.name() != tool.name());
        tools.push(tool);
        self
    }

    /// Starts the conversation after these messages, such as the first turns of a recorded one.
    /// The agent sees them as its history; they are not scored, and not part of the transcript.
    pub fn history(&self, messages: impl Into<Vec<Message>>) -> &Self {
        self.0.history.replace(messages.into());
        self
    }

    /// An empty folder of this trial's own, which the agent sees as `turn.dir()`. It is outside
    /// any repository, and kept with the run unless the trial passes.
    pub fn dir(&self) -> &Path {
        self.0.setting.folder.path()
    }

    /// The case's id, such as `questions::sqlite_locked`.
    pub fn id(&self) -> &str {
        &self.0.setting.case.id
    }

    /// The whole conversation so far.
    pub fn transcript(&self) -> Transcript {
        self.log().transcript.clone()
    }

    pub(crate) fn log(&self) -> std::sync::MutexGuard<'_, Log> {
        self.0.setting.log.lock()
    }
}

impl fmt::Debug for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Trial").field(&self.id()).finish()
    }
}
