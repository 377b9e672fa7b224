//! One attempt at a trial, from its start to its record.

use std::{fs, io, mem, path::Path, sync::Arc, time::Duration};

use forge_harness_agent::{
    Folder,
    calls::{self, CacheMode, Scope, Stopwatch},
};
use forge_harness_core::Spend;
use forge_harness_gate::{Measurement, Planned, Purpose, Side};
use forge_harness_store::journal::{Offset, Outcome, Retry, Stop, TrialRecord, TurnEnd};

use super::{
    Stage,
    temp_folders::{self, TRIALS, TempRoot},
};
use crate::{
    score::Category,
    trial::{Log, Phase, Setting, SharedLog},
};

/// A trial that has ended and is in the journal. Its texts are left there.
pub(crate) struct Finished {
    pub planned: Planned,
    pub measurement: Measurement,
    pub record: TrialRecord,
    pub offset: Offset,
}

/// The attempts at a trial that have ended in an error.
#[derive(Default)]
pub(super) struct Earlier {
    pub attempts: u32,
    /// The first error that was the agent's own.
    own_error: Option<String>,
}

/// Whose work has taken longer than the deadline. Each has the whole of it.
enum Overrun {
    Agent,
    Others,
}

/// An attempt that is under way. Its thread ends it, or the watch does if it is late.
pub(super) struct Flight {
    planned: Planned,
    earlier: Earlier,
    log: SharedLog,
    folder: Arc<Folder>,
    scope: Scope,
    /// Leaves out the waits for retries and rate limits.
    watch: Stopwatch,
    timeout: Duration,
}

impl Flight {
    pub fn start(
        stage: &Stage,
        temp: &Arc<TempRoot>,
        planned: Planned,
        earlier: Earlier,
    ) -> (Self, Setting) {
        let id = planned.id;
        let case = stage.cases[id.case].clone();
        let (temp, agent, retries) = (temp.clone(), stage.label(id.side), earlier.attempts);
        let folder =
            move || Ok(temp.path()?.join(format!("{}-{agent}-{}-{retries}", id.case, id.number)));
        let purpose = match (id.side, planned.purpose) {
            (Side::Baseline, Purpose::Screen) => calls::Purpose::Screening,
            _ => calls::Purpose::Live,
        };
        let mut scope = stage.scope(id.number, purpose);
        // A reply that led to an error is not worth having again.
        if earlier.attempts == 0 {
            scope = scope.paid_by(stage.payer.clone());
        }
        let flight = Self {
            planned,
            earlier,
            log: SharedLog::default(),
            folder: Arc::new(Folder::named_by(folder)),
            watch: scope.stopwatch(),
            scope: scope.clone(),
            timeout: case.task.timeout.unwrap_or(stage.timeout),
        };
        let setting = Setting {
            screens: planned.purpose == Purpose::Screen && !case.is_critical(),
            reruns: stage.reruns,
            attempts: stage.retries.saturating_add(1),
            case,
            scope,
            spec: stage.spec.clone(),
            root: stage.root.clone(),
            folder: flight.folder.clone(),
            log: flight.log.clone(),
        };
        (flight, setting)
    }

    pub fn log(&self) -> &SharedLog {
        &self.log
    }

    pub fn is_late(&self) -> bool {
        self.overrun(&self.log.lock()).is_some()
    }

    fn overrun(&self, log: &Log) -> Option<Overrun> {
        let all = self.watch.elapsed();
        let agent = match &log.phase {
            Phase::Asking(watch) => log.agent_time + watch.elapsed(),
            _ => log.agent_time,
        };
        let task = || all.saturating_sub(log.excused + agent);
        let others = log.aside.as_ref().map_or_else(task, Stopwatch::elapsed);
        (agent > self.timeout)
            .then_some(Overrun::Agent)
            .or((others > self.timeout).then_some(Overrun::Others))
    }

    /// Records whose fault the missed deadline is.
    pub fn note_late(&self) {
        let late = format!("missed the deadline of {}", humantime::format_duration(self.timeout));
        let mut log = self.log.lock();
        if let Some(outage) = self.scope.error() {
            log.stop(Stop::error(outage.to_string()));
        }
        match (self.overrun(&log), mem::take(&mut log.phase)) {
            (Some(Overrun::Agent), phase) => {
                if let Phase::Asking(watch) = phase {
                    let mut seen = self.scope.take_transcript();
                    log.witness.complete(&mut seen.messages);
                    log.transcript.append(seen);
                    log.transcript.latency += watch.elapsed();
                }
                log.stop(Stop::Failed { category: Category::Deadline, why: late });
            }
            (_, Phase::Scoring) => {
                log.scorer_broke(format!("a scorer or a simulated user {late}"), Retry::Pointless)
            }
            (_, Phase::Building) => log.stop(Stop::error(format!("building the agent {late}"))),
            _ if log.transcript.messages.is_empty() => {
                log.stop(Stop::error(format!("before it asked the agent, the task {late}")));
            }
            _ => log.stop(Stop::error(format!("the task's own code {late}"))),
        }
    }

    /// Whether it ended in an error that another attempt may get past. Once a check has failed,
    /// another attempt would roll the dice again.
    pub fn deserves_retry(&self, stage: &Stage) -> bool {
        let log = self.log.lock();
        self.earlier.attempts < stage.retries
            && matches!(log.stop, Some(Stop::Error { retry: Retry::MayHelp | Retry::Counted, .. }))
            && !log.has_failed_check()
    }

    /// Gives it up for another attempt.
    pub fn discard(self) -> Earlier {
        self.remove_folder();
        let own_error = match self.log.lock().stop.take() {
            Some(Stop::Error { why, retry: Retry::Counted }) => Some(why),
            _ => None,
        };
        let Earlier { attempts, own_error: first } = self.earlier;
        Earlier { attempts: attempts + 1, own_error: first.or(own_error) }
    }

    /// Grades the trial and appends it to the journal.
    pub fn finish(mut self, stage: &Stage) -> io::Result<Finished> {
        let (id, case) = (self.planned.id, &stage.cases[self.planned.id.case]);
        let mut log = mem::take(&mut *self.log.lock());
        match self.folder.made() {
            Some(Err(error)) => {
                log.stop = Some(Stop::error(format!("can't make the trial's folder: {error}")));
            }
            Some(Ok(_)) if stage.recording.is_some() => {
                log.stop = Some(Stop::error("a task that uses its folder can't be rescored"));
            }
            _ => {}
        }
        let checks = log.take_checks();
        // What a resumed run has paid for itself is as fresh as any of its trials.
        let replied_from_cache = (id.side, self.planned.purpose)
            == (Side::Baseline, Purpose::Screen)
            && log.transcript.calls.iter().any(|call| call.cached);
        let cached = (replied_from_cache || log.scored_from_cache)
            && stage.calls.settings().cache.mode == CacheMode::Auto;
        let Log { mut stop, asked, transcript, turns, other_calls, conversations, .. } = log;
        let critical = case.is_critical() && case.task.pass_mark.is_none();
        let broke = checks.iter().any(|(_, check)| !check.passed && (critical || check.critical));
        // A later error does not undo what must never happen.
        if broke && let Some(Stop::Error { why, .. }) = stop {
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
            retries: self.earlier.attempts,
            own_error: self.earlier.own_error.take(),
            asked,
            checks,
            variant: stage.variant().map(Arc::from),
            turns: (turns != [TurnEnd::of(&transcript)]).then_some(turns),
            other_calls,
            conversations,
            cached,
            spend: Some(stage.calls.spend()).filter(|spend| *spend != Spend::default()),
            transcript,
            wrote: matches!(self.folder.made(), Some(Ok(folder)) if has_entries(folder)),
            folder: None,
        };
        let measurement = record.measurement();
        if let Measurement::Scored(scores) = &measurement {
            let grade = scores.grade(case.task.pass_mark);
            record.outcome = if grade.passed { Outcome::Pass } else { Outcome::Fail };
            record.score = Some(grade.score);
        }
        if record.outcome != Outcome::Pass
            && let Some(Ok(folder)) = self.folder.made()
            && let Some(name) = folder.file_name().map(Path::new)
            && temp_folders::keep(folder, &stage.folder, name).is_ok()
        {
            record.folder = Some(Path::new(TRIALS).join(name));
        }
        self.remove_folder();
        let offset = stage.journal.append(&record)?;
        // Memory is quickest freed by the thread that took it.
        record.transcript.messages = Vec::new();
        for (_, check) in &mut record.checks {
            (check.label, check.why) = Default::default();
        }
        Ok(Finished { planned: self.planned, measurement, record, offset })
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
