//! What a trial shares with the run: what it is given, and the log that it leaves.

use std::{
    collections::BTreeMap,
    mem,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use forge_harness_agent::{
    __private::{CallPurpose, Stopwatch, TrialFolder},
    Spec,
    calls::Scope,
};
use forge_harness_core::{Digest, ModelCall, Transcript, lock, redact};
use forge_harness_store::journal::{End, Retry, Stop, TurnEnd};

use super::tool_recorder::ToolCallRecorder;
use crate::{
    score::{self, Category, Check, ScoreError},
    user_code::UserCodeError,
};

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
        let scope = self.scope.auxiliary(purpose).with_attempts(self.attempts);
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

/// The name of the one check that stands for all of a task's `assert!`s.
const ASSERT: &str = "assert";

/// Whose code is running, which decides whose fault a missed deadline is.
#[derive(Debug, Default)]
pub enum Phase {
    #[default]
    Task,
    Building,
    Asking(Stopwatch),
    Scoring,
}

/// What has happened in a trial so far.
#[derive(Debug, Default)]
pub struct TrialLog {
    /// The whole conversation, questions and answers included.
    pub transcript: Transcript,
    /// A digest of what the task sent beyond its row, by which the snapshot detects an edit.
    pub asked: Digest,
    pub phase: Phase,
    /// The total latency of the agent's replies so far.
    pub agent_time: Duration,
    /// Whether any scorer got its model's reply from the cache.
    pub scored_from_cache: bool,
    /// The transcript's length after each reply.
    pub turns: Vec<TurnEnd>,
    /// The model calls that are not the agent's, such as a judge's.
    pub other_calls: Vec<ModelCall>,
    /// Times the judges or the simulated user while they are running.
    pub auxiliary: Option<Stopwatch>,
    /// How long they ran before that.
    pub auxiliary_time: Duration,
    pub tool_calls: ToolCallRecorder,
    pub conversations: Vec<End>,
    pub stop: Option<Stop>,
    /// The checks in the order that the task made them. A check is `None` while its scorer runs.
    checks: Vec<(Arc<str>, Option<Check>)>,
}

impl TrialLog {
    /// Records why the trial ends early. Only the first cause counts, as the rest follow from it.
    pub fn stop(&mut self, stop: Stop) {
        self.stop.get_or_insert(stop);
    }

    /// Whether the trial can't be measured.
    pub fn has_error(&self) -> bool {
        self.stop.as_ref().is_some_and(Stop::is_error)
    }

    /// Ends the trial in an error even if the agent has failed, since it can no longer be scored.
    pub fn stop_unscored(&mut self, why: String, retry: Retry) {
        if !self.has_error() {
            self.stop = Some(Stop::Error { why, retry });
        }
    }

    pub fn scorer_failed(&mut self, error: &ScoreError) {
        let retry = if error.is_retryable() { Retry::MayHelp } else { Retry::Pointless };
        self.stop_unscored(error.to_string(), retry);
    }

    pub fn scorer_panicked(&mut self, panic: &UserCodeError) {
        self.stop_unscored(format!("a scorer {panic}"), Retry::Pointless);
    }

    /// Takes the model calls of a scope other than the agent's, and its outage if it met one.
    pub fn add_other_calls(&mut self, scope: &Scope) {
        self.other_calls.extend(scope.take_transcript().calls);
        if let Some(outage) = scope.error() {
            // The call has already been retried as far as that could help.
            if let Some(Stop::Error { retry, .. }) = &mut self.stop {
                *retry = Retry::Pointless;
            }
            self.stop_unscored(outage.to_string(), Retry::Pointless);
        }
    }

    /// Adds what the agent did in a turn that it never answered.
    pub fn add_unanswered_turn(&mut self, mut turn: Transcript) {
        self.tool_calls.end_turn(&mut turn.messages);
        self.transcript.append(turn);
    }

    /// Records how the task function ended. `assertions` is the source text of its `assert!`s.
    pub fn end_task(&mut self, ended: Result<(), UserCodeError>, assertions: &str) {
        let with_source = |mut check: Check| {
            check.digest = check.digest.and(assertions);
            check
        };
        let stop = match ended {
            _ if self.stop.is_some() => return,
            Ok(()) if !assertions.is_empty() => {
                return self.add_check(with_source(score::passed(ASSERT)));
            }
            Ok(()) if !self.checks.is_empty() => return,
            Ok(()) => Stop::error(
                "the task checks nothing: call `t.check`, `t.ensure` or `assert!` in it",
            ),
            Err(UserCodeError::Panic(panic)) if self.transcript.messages.is_empty() => {
                Stop::error(format!("before it asked the agent, the task {panic}"))
            }
            Err(UserCodeError::Panic(why)) => {
                let failed = score::failed(ASSERT, Category::Assertion, why.clone());
                self.add_check(with_source(failed));
                Stop::Failed { category: Category::Assertion, why }
            }
            Err(UserCodeError::Failure(why)) => {
                Stop::Failed { category: Category::AgentFailure, why }
            }
            // Not retried: the cause may be a bad answer, which a second attempt would hide.
            Err(error) => Stop::error(format!("the task returned an error: {error}")),
        };
        self.stop(stop);
    }

    /// Reserves a slot for a check, so that its ordinal does not depend on when its scorer ends.
    pub fn open_check(&mut self, name: Arc<str>) -> usize {
        self.checks.push((redact_name(name), None));
        self.checks.len() - 1
    }

    pub fn close_check(&mut self, slot: usize, check: Check) {
        // The slot is gone if the pool has already ended the trial at its deadline.
        if let Some((_, open)) = self.checks.get_mut(slot) {
            *open = Some(check);
        }
    }

    pub fn add_check(&mut self, check: Check) {
        let slot = self.open_check(check.name.clone());
        self.close_check(slot, check);
    }

    pub fn has_failed_check(&self) -> bool {
        self.checks.iter().any(|(_, check)| check.as_ref().is_some_and(|check| !check.passed))
    }

    /// The checks that were scored, each after its ordinal among those of the same name.
    pub fn take_checks(&mut self) -> Vec<(u32, Check)> {
        let (mut counts, mut checks) = (BTreeMap::new(), Vec::with_capacity(self.checks.len()));
        for (name, check) in mem::take(&mut self.checks) {
            let ordinal = counts.entry(name.clone()).or_insert(0);
            *ordinal += 1;
            if let Some(mut check) = check {
                check.name = name;
                checks.push((*ordinal, check));
            }
        }
        checks
    }
}

/// Redacts API keys in a check's name, which a task may build from a reply. A name of plain words
/// is left alone: the snapshot has to find it again whichever variables are set.
fn redact_name(name: Arc<str>) -> Arc<str> {
    let is_words = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'.' | b' '));
    if is_words { name } else { redact(&name).into() }
}
