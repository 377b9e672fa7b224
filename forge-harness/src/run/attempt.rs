//! One attempt at a trial, from its start to its record.

use std::{
    fs, io, mem,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use forge_harness_agent::{
    __private::{CacheMode, CallPurpose, Stopwatch, TrialFolder},
    calls::Scope,
};
use forge_harness_core::{Digest, Spend, lock};
use forge_harness_gate::{Measurement, Planned, Purpose, Side};
use forge_harness_store::journal::{
    Divergence, JournalOffset, Outcome, ReplayResult, Retry, Stop, TrialRecord, TurnEnd,
};

use super::{
    context::RunnerContext,
    temp_folders::{self, TRIALS, TempRoot},
};
use crate::{
    exchanges::{ExchangeReplay, TrialExchanges},
    score::Category,
    trial::{Phase, TrialContext, TrialLog},
};

/// A trial that has ended and is in the journal.
pub struct FinishedTrial {
    pub planned: Planned,
    pub measurement: Measurement,
    /// Without its messages, exchanges and checks' explanations, which only the journal keeps.
    pub record: TrialRecord,
    pub offset: JournalOffset,
}

/// The earlier attempts at a trial, all of which ended in an error.
#[derive(Default)]
pub struct FailedAttempts {
    pub count: u32,
    /// The first error that was the agent's own, and not an outage.
    own_error: Option<String>,
}

/// Whose work has missed the deadline. Each is allowed the whole timeout.
enum Overrun {
    Agent,
    /// The task's own code, or the scorers and the simulated user.
    Others,
}

/// A running attempt. Its own thread finishes it, or the pool does if it misses the deadline.
pub struct Attempt {
    planned: Planned,
    earlier: FailedAttempts,
    log: Arc<Mutex<TrialLog>>,
    folder: Arc<TrialFolder>,
    scope: Scope,
    exchanges: Arc<TrialExchanges>,
    /// In a replay, the digest of the recorded trial's scores.
    recorded_scores: Digest,
    /// Does not count the waits for retries and rate limits.
    watch: Stopwatch,
    timeout: Duration,
}

impl Attempt {
    pub fn start(
        run: &RunnerContext,
        temp: &Arc<TempRoot>,
        planned: Planned,
        earlier: FailedAttempts,
    ) -> (Self, TrialContext) {
        let id = planned.id;
        let case = &run.cases[id.case];
        let (temp, agent, retries) = (temp.clone(), run.label(id.side), earlier.count);
        let folder =
            move || Ok(temp.path()?.join(format!("{}-{agent}-{}-{retries}", id.case, id.number)));
        let purpose = match (id.side, planned.purpose) {
            (Side::Baseline, Purpose::Screen) => CallPurpose::Screening,
            _ => CallPurpose::Live,
        };
        let folder = Arc::new(TrialFolder::named_by(folder));
        let (replay, recorded_scores) = run.replay(&planned).unzip();
        let exchanges = Arc::new(TrialExchanges::new(run.root.clone(), folder.clone(), replay));
        let stores = run.calls.settings().cache.mode != CacheMode::Off;
        let mut scope =
            run.scope(id.number, purpose).with_recorder(stores.then(|| exchanges.clone() as _));
        // A retry must not be served the cached replies that led to the error.
        if earlier.count == 0 {
            scope = scope.with_cache_owner(run.cache_owner.clone());
        }
        let attempt = Self {
            planned,
            earlier,
            log: Arc::default(),
            folder,
            exchanges,
            recorded_scores: recorded_scores.unwrap_or_default(),
            watch: scope.stopwatch(),
            scope: scope.clone(),
            timeout: case.task.timeout.unwrap_or(run.timeout),
        };
        let context = TrialContext {
            screens: matches!(planned.purpose, Purpose::Screen | Purpose::Replay)
                && !case.is_critical(),
            reruns: run.reruns,
            attempts: run.retries.saturating_add(1),
            case_id: case.id.clone(),
            has_row: case.row.is_some(),
            rescoring: run.rescored.is_some(),
            scope,
            spec: run.spec.clone(),
            root: run.root.clone(),
            folder: attempt.folder.clone(),
            log: attempt.log.clone(),
        };
        (attempt, context)
    }

    pub fn fail(&self, category: Category, why: String) {
        lock(&self.log).stop(Stop::Failed { category, why });
    }

    pub fn is_late(&self) -> bool {
        self.overrun(&lock(&self.log)).is_some()
    }

    fn overrun(&self, log: &TrialLog) -> Option<Overrun> {
        let all = self.watch.elapsed();
        let agent = match &log.phase {
            Phase::Asking(watch) => log.agent_time + watch.elapsed(),
            _ => log.agent_time,
        };
        let task = || all.saturating_sub(log.auxiliary_time + agent);
        let others = log.auxiliary.as_ref().map_or_else(task, Stopwatch::elapsed);
        (agent > self.timeout)
            .then_some(Overrun::Agent)
            .or((others > self.timeout).then_some(Overrun::Others))
    }

    /// Stops the trial, and records whose fault the missed deadline is.
    pub fn blame_deadline(&self) {
        let late = format!("missed the deadline of {}", humantime::format_duration(self.timeout));
        let mut log = lock(&self.log);
        if let Some(outage) = self.scope.error() {
            log.stop(Stop::error(outage.to_string()));
        }
        match (self.overrun(&log), mem::take(&mut log.phase)) {
            (Some(Overrun::Agent), phase) => {
                if let Phase::Asking(watch) = phase {
                    log.add_unanswered_turn(self.scope.take_transcript());
                    log.transcript.latency += watch.elapsed();
                }
                log.stop(Stop::Failed { category: Category::Deadline, why: late });
            }
            (_, Phase::Scoring) => {
                log.stop_unscored(format!("a scorer or a simulated user {late}"), Retry::Pointless)
            }
            (_, Phase::Building) => log.stop(Stop::error(format!("building the agent {late}"))),
            _ if log.transcript.messages.is_empty() => {
                log.stop(Stop::error(format!("before it asked the agent, the task {late}")));
            }
            _ => log.stop(Stop::error(format!("the task's own code {late}"))),
        }
    }

    /// Whether the attempt ended in an error that another may avoid. Never after a failed check,
    /// since a retry would give the agent a second chance to pass it. A live trial follows a replay
    /// that ends in an error.
    pub fn deserves_retry(&self, run: &RunnerContext) -> bool {
        let log = lock(&self.log);
        self.earlier.count < run.retries
            && self.planned.purpose != Purpose::Replay
            && matches!(log.stop, Some(Stop::Error { retry: Retry::MayHelp | Retry::Counted, .. }))
            && !log.has_failed_check()
    }

    /// Discards the attempt, to make another.
    pub fn discard(self) -> FailedAttempts {
        self.remove_folder();
        let own_error = match lock(&self.log).stop.take() {
            Some(Stop::Error { why, retry: Retry::Counted }) => Some(why),
            _ => None,
        };
        let FailedAttempts { count, own_error: first } = self.earlier;
        FailedAttempts { count: count + 1, own_error: first.or(own_error) }
    }

    /// Grades the trial and appends it to the journal.
    pub fn finish(mut self, run: &RunnerContext) -> io::Result<FinishedTrial> {
        let (id, case) = (self.planned.id, &run.cases[self.planned.id.case]);
        let mut log = mem::take(&mut *lock(&self.log));
        match self.folder.made() {
            Some(Err(error)) => {
                log.stop = Some(Stop::error(format!("can't make the trial's folder: {error}")));
            }
            Some(Ok(_)) if run.rescored.is_some() => {
                log.stop = Some(Stop::error("a task that uses its folder can't be rescored"));
            }
            _ => {}
        }
        let checks = log.take_checks();
        // A resumed run reads its own calls back from the cache. Those still count as fresh.
        let replied_from_cache = (id.side, self.planned.purpose)
            == (Side::Baseline, Purpose::Screen)
            && log.transcript.calls.iter().any(|call| call.cached);
        let (exchanges, replay) = self.exchanges.finish();
        let cached = ((replied_from_cache || log.scored_from_cache)
            && run.calls.settings().cache.mode == CacheMode::Auto)
            || replay.as_ref().is_some_and(ExchangeReplay::has_answered);
        let TrialLog { mut stop, asked, transcript, turns, other_calls, conversations, .. } = log;
        let critical = case.is_critical() && case.task.pass_mark.is_none();
        let failed_critically =
            checks.iter().any(|(_, check)| !check.passed && (critical || check.critical));
        // An error later in the trial does not excuse a critical failure.
        if failed_critically && let Some(Stop::Error { why, .. }) = stop {
            stop = Some(Stop::Failed { category: Category::Other, why });
        }
        let mut record = TrialRecord {
            case: case.id.clone(),
            side: id.side,
            number: id.number,
            purpose: self.planned.purpose,
            outcome: Outcome::Error,
            score: None,
            stop,
            retries: self.earlier.count,
            own_error: self.earlier.own_error.take(),
            asked,
            specs_at: if id.side == Side::Baseline { self.scope.specs_at() } else { Vec::new() },
            checks,
            variant: run.variant().map(Arc::from),
            turns: (turns != [TurnEnd::of(&transcript)]).then_some(turns),
            other_calls,
            conversations,
            cached,
            spend: Some(run.calls.spend()).filter(|spend| *spend != Spend::default()),
            transcript,
            wrote: matches!(self.folder.made(), Some(Ok(folder)) if has_entries(folder)),
            folder: None,
            replay: None,
            exchanges,
        };
        let mut measurement = record.measurement();
        if let Measurement::Scored(scores) = &measurement {
            let grade = scores.grade(case.task.pass_mark);
            record.outcome = if grade.passed { Outcome::Pass } else { Outcome::Fail };
            record.score = Some(grade.score);
        }
        if let Some(replay) = replay {
            let is_same =
                record.can_be_replayed() && record.scores_digest() == self.recorded_scores;
            let divergence = replay.into_divergence().or((!is_same).then_some(Divergence::Result));
            record.replay =
                Some(divergence.map_or(ReplayResult::Same, |it| ReplayResult::Differs(it.into())));
            measurement = record.measurement();
        }
        if record.outcome != Outcome::Pass
            && let Some(Ok(folder)) = self.folder.made()
            && let Some(name) = folder.file_name().map(Path::new)
            && temp_folders::keep(folder, &run.folder, name).is_ok()
        {
            record.folder = Some(Path::new(TRIALS).join(name));
        }
        self.remove_folder();
        let offset = run.journal.append(&record)?;
        // Free the texts here, because freeing is fastest on the thread that allocated.
        (record.transcript.messages, record.exchanges) = Default::default();
        for (_, check) in &mut record.checks {
            (check.label, check.why) = Default::default();
        }
        Ok(FinishedTrial { planned: self.planned, measurement, record, offset })
    }

    fn remove_folder(&self) {
        if let Some(Ok(folder)) = self.folder.made() {
            // What can't be removed now goes when the run ends.
            let _ = fs::remove_dir_all(folder);
        }
    }
}

fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}
