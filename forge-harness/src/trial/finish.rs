//! Running a task, and making sense of how it ended.

use std::{future::poll_fn, pin::Pin, rc::Rc, task::Poll};

use forge_harness_agent::calls::{Purpose, Scope};
use forge_harness_store::journal::{Retry, Stop};

use super::{Fault, Log, Player, Setting, State, Trial, aside, catch, catch_async};
use crate::score::{Category, Check, ScoreError};

/// The one check that stands for all of a task's assertions.
const ASSERT: &str = "assert";

impl Trial {
    /// Runs the task and then its waiting scorers. What came of it is in the setting's log.
    pub(crate) async fn run(setting: Setting, player: Player) {
        let trial = Self(Rc::new(State {
            setting,
            rescoring: matches!(player, Player::Replay(_)),
            player: player.into(),
            history: Default::default(),
            tools: Default::default(),
            pending: Default::default(),
            pending_decides: Default::default(),
            local_tasks: Default::default(),
        }));
        let case = &trial.0.setting.case;
        // Only what happens inside `ask` is the agent's.
        let own = trial.0.setting.scope.aside(Purpose::Live);
        let task = catch_async(async { case.run(trial.clone()).await });
        let ended = trial.beside_local_tasks(own.enter(task)).await;
        aside::note_calls(&mut trial.log(), &own);
        note_end(&mut trial.log(), ended, case.task.assertions);
        trial.wait_for_scorers().await;
    }

    async fn wait_for_scorers(&self) {
        let mut pending = self.0.pending.take();
        if pending.is_empty() || self.log().stop.as_ref().is_some_and(Stop::is_error) {
            return;
        }
        let all = poll_fn(|cx| {
            pending.retain_mut(|(slot, check)| {
                match catch(|| Pin::new(check).poll(cx)) {
                    Ok(Poll::Pending) => return true,
                    Ok(Poll::Ready(Ok(check))) => self.log().close_check(*slot, check),
                    Ok(Poll::Ready(Err(error))) => note_broken(&mut self.log(), &error),
                    Err(panic) => {
                        self.log().scorer_broke(format!("a scorer {panic}"), Retry::Pointless);
                    }
                }
                false
            });
            if pending.is_empty() { Poll::Ready(()) } else { Poll::Pending }
        });
        // A judge can be wrong once, and the cache would repeat that for days.
        let decides = !self.0.setting.screens || self.0.pending_decides.get();
        let earlier = self.log().other_calls.len();
        let scoring = async {
            all.await;
            if !self.0.setting.reruns && self.log().has_failed_check() {
                Scope::current().discard_cached();
            }
        };
        self.aside(if decides { Purpose::Live } else { Purpose::Judge }, scoring).await;
        let mut log = self.log();
        log.scored_from_cache = log.other_calls.iter().skip(earlier).any(|call| call.cached);
    }
}

pub fn note_broken(log: &mut Log, error: &ScoreError) {
    let retry = if error.is_retryable() { Retry::MayHelp } else { Retry::Pointless };
    log.scorer_broke(error.to_string(), retry);
}

fn note_end(log: &mut Log, ended: Result<(), Fault>, assertions: &str) {
    if log.stop.is_some() {
        return;
    }
    let with_source = |mut check: Check| {
        check.digest = check.digest.and(assertions);
        check
    };
    match ended {
        Ok(()) if !assertions.is_empty() => {
            log.add_check(with_source(crate::score::passed(ASSERT)))
        }
        Ok(()) if log.has_checks() => {}
        Ok(()) => log.stop(Stop::error(
            "the task checks nothing: call `t.check`, `t.ensure` or `assert!` in it",
        )),
        Err(Fault::Panic(panic)) if log.transcript.messages.is_empty() => {
            log.stop(Stop::error(format!("before it asked the agent, the task {panic}")));
        }
        Err(Fault::Panic(why)) => {
            log.add_check(with_source(crate::score::failed(
                ASSERT,
                Category::Assertion,
                why.clone(),
            )));
            log.stop(Stop::Failed { category: Category::Assertion, why });
        }
        Err(Fault::Failure(why)) => {
            log.stop(Stop::Failed { category: Category::AgentFailure, why })
        }
        // Not retried: the cause may be a bad answer, which a second attempt would hide.
        Err(Fault::Outage(why) | Fault::Error(why)) => {
            log.stop(Stop::error(format!("the task returned an error: {why}")))
        }
    }
}
