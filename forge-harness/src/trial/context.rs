//! What the run gives a trial.

use std::{
    mem,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
};

use forge_harness_agent::{
    __private::{CallPurpose, TrialFolder},
    Spec,
    calls::Scope,
};
use forge_harness_core::lock;

use super::log::{Phase, TrialLog};

pub struct TrialContext {
    pub case_id: Arc<str>,
    /// Whether the case has a dataset row.
    pub has_row: bool,
    /// The scope of the agent's model calls.
    pub scope: Scope,
    /// Whether a failure of this trial only raises a doubt, which reruns then settle.
    pub screens: bool,
    /// The setting `reruns`.
    pub reruns: bool,
    /// Whether the replies are those of an earlier run.
    pub rescoring: bool,
    /// How many attempts the trial may take.
    pub attempts: u32,
    pub spec: Option<Spec>,
    /// The package folder.
    pub root: Arc<Path>,
    /// The trial's own folder.
    pub folder: Arc<TrialFolder>,
    /// Shared with the pool, so that it can end a trial whose thread is stuck.
    pub log: Arc<Mutex<TrialLog>>,
}

impl TrialContext {
    pub fn log(&self) -> MutexGuard<'_, TrialLog> {
        lock(&self.log)
    }

    /// Runs work that is not the agent's, such as a judge or a simulated user. It stays out of the
    /// agent's transcript and latency, and has its own deadline. An outage in it ends the trial.
    pub async fn run_auxiliary<T>(&self, purpose: CallPurpose, work: impl Future<Output = T>) -> T {
        // Recorded replies fit only the questions of the recorded run, which the cache repeats.
        let purpose = if self.rescoring { CallPurpose::Judge } else { purpose };
        // Retrying the trial would pay for the agent again, so these calls get its retries instead.
        let scope = self.scope.aside(purpose).with_attempts(self.attempts);
        let phase = {
            let mut log = self.log();
            log.auxiliary = Some(scope.stopwatch());
            mem::replace(&mut log.phase, Phase::Scoring)
        };
        let done = scope.enter(work).await;
        let log = &mut *self.log();
        log.auxiliary_time += log.auxiliary.take().map(|watch| watch.elapsed()).unwrap_or_default();
        log.phase = phase;
        log.add_other_calls(&scope);
        done
    }
}
