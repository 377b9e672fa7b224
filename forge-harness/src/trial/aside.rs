//! Model calls of a trial that are not the agent's, such as a judge's or a simulated user's.

use std::mem;

use forge_harness_agent::calls::{Purpose, Scope};
use forge_harness_store::journal::{Retry, Stop};

use super::{Log, Phase, Trial};

impl Trial {
    /// Runs `work` outside the agent's transcript, latency and deadline. It has a deadline of its
    /// own, and an outage in it is the trial's error.
    pub(crate) async fn aside<T>(&self, purpose: Purpose, work: impl Future<Output = T>) -> T {
        let setting = &self.0.setting;
        // Recorded answers fit only the questions that were asked then, which the cache has.
        let purpose = if self.0.rescoring { Purpose::Judge } else { purpose };
        // Another attempt at the trial would pay the agent again, so the call gets those retries.
        let scope = setting.scope.aside(purpose).with_attempts(setting.attempts);
        let phase = {
            let mut log = self.log();
            log.aside = Some(scope.stopwatch());
            mem::replace(&mut log.phase, Phase::Scoring)
        };
        let done = scope.enter(work).await;
        let log = &mut *self.log();
        log.excused += log.aside.take().map(|watch| watch.elapsed()).unwrap_or_default();
        log.phase = phase;
        note_calls(log, &scope);
        done
    }
}

/// Takes what a scope other than the agent's has seen.
pub fn note_calls(log: &mut Log, scope: &Scope) {
    log.other_calls.extend(scope.take_transcript().calls);
    if let Some(outage) = scope.error() {
        // It was retried where that could help.
        if let Some(Stop::Error { retry, .. }) = &mut log.stop {
            *retry = Retry::Pointless;
        }
        log.scorer_broke(outage.to_string(), Retry::Pointless);
    }
}
