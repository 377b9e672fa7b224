//! One attempt at a trial, from its start to its record.

use std::{fs, io, mem, path::Path, sync::Arc, time::Duration};

use forge_harness_agent::{
    Folder,
    calls::{self, CacheMode, Scope, Spend, Stopwatch},
};

use super::{Offset, Outcome, Stage, TrialRecord};
use crate::{
    gate::{Measurement, Planned, Purpose, Side},
    score::Category,
    trial::{Log, Phase, Retry, Setting, SharedLog, Stop, TurnEnd},
};

/// A trial that has ended and is in the journal. Its texts are left there.
pub(crate) struct Finished {
    pub planned: Planned,
    pub measurement: Measurement,
    pub record: TrialRecord,
    pub offset: Offset,
}

/// An attempt that is under way. Its thread ends it, or the watch does if it is late.
pub(super) struct Flight {
    planned: Planned,
    retries: u32,
    log: SharedLog,
    folder: Arc<Folder>,
    scope: Scope,
    /// Leaves out the waits for retries and rate limits.
    watch: Stopwatch,
    timeout: Duration,
}

impl Flight {
    pub fn start(stage: &Stage, planned: Planned, retries: u32) -> (Self, Setting) {
        let id = planned.id;
        let case = stage.cases[id.case].clone();
        let (run, agent) = (stage.folder.clone(), stage.label(id.side));
        let folder =
            move || run.join(format!("trials/{}-{agent}-{}-{retries}", id.case, id.number));
        let purpose = match (id.side, planned.purpose) {
            (Side::Baseline, Purpose::Screen) => calls::Purpose::Screening,
            _ => calls::Purpose::Live,
        };
        let scope = Scope::new(&stage.calls, id.number, purpose).with_spec(stage.spec.clone());
        let flight = Self {
            planned,
            retries,
            log: SharedLog::default(),
            folder: Arc::new(Folder::named_by(folder)),
            watch: scope.stopwatch(),
            scope: scope.clone(),
            timeout: case.task.timeout.unwrap_or(stage.timeout),
        };
        let setting = Setting {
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
        let log = self.log.lock();
        let own = || self.watch.elapsed().saturating_sub(log.excused);
        log.aside.as_ref().map_or_else(own, Stopwatch::elapsed) > self.timeout
    }

    /// Records whose fault the missed deadline is.
    pub fn note_late(&self) {
        let late = format!("missed the deadline of {}", humantime::format_duration(self.timeout));
        let mut log = self.log.lock();
        if let Some(outage) = self.scope.error() {
            log.stop(Stop::error(outage.to_string()));
        }
        match mem::take(&mut log.phase) {
            Phase::Scoring => {
                log.scorer_broke(format!("a scorer or a simulated user {late}"), Retry::Pointless)
            }
            Phase::Building => log.stop(Stop::error(format!("building the agent {late}"))),
            Phase::Task if log.transcript.messages.is_empty() => {
                log.stop(Stop::error(format!("before it asked the agent, the task {late}")));
            }
            phase @ (Phase::Task | Phase::Asking(_)) => {
                if let Phase::Asking(watch) = phase {
                    let mut seen = self.scope.take_transcript();
                    log.witness.complete(&mut seen.messages);
                    log.transcript.append(seen);
                    log.transcript.latency += watch.elapsed();
                }
                log.stop(Stop::Failed { category: Category::Deadline, why: late });
            }
        }
    }

    /// Whether it ended in an error that another attempt may get past. Once a check has failed,
    /// another attempt would roll the dice again.
    pub fn deserves_retry(&self, stage: &Stage) -> bool {
        let log = self.log.lock();
        self.retries < stage.retries
            && matches!(log.stop, Some(Stop::Error { retry: Retry::MayHelp, .. }))
            && !log.has_failed_check()
    }

    pub fn discard(self) {
        self.remove_folder();
    }

    /// Grades the trial and appends it to the journal.
    pub fn finish(self, stage: &Stage) -> io::Result<Finished> {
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
            retries: self.retries,
            asked,
            checks,
            variant: stage.variant().map(Arc::from),
            turns: (turns != [TurnEnd::of(&transcript)]).then_some(turns),
            other_calls,
            conversations,
            cached: stage.calls.settings().cache.mode == CacheMode::Auto
                && transcript.calls.iter().any(|call| call.cached),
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
        if record.outcome == Outcome::Pass {
            self.remove_folder();
        } else if let Some(Ok(folder)) = self.folder.made() {
            record.folder = folder.strip_prefix(&stage.folder).ok().map(Path::to_owned);
        }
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
            // What can't be removed now goes when the run is pruned.
            let _ = fs::remove_dir_all(folder);
        }
    }
}

fn has_entries(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}
