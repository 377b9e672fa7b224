//! Tests whether a change has affected the agent: the finished trials are run again on the cached
//! replies, at no cost, and have to make the same requests and give the same answers.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
};

use forge_harness_agent::{
    __private::{CacheMode, RunContext},
    ProviderErrorKind,
};
use forge_harness_core::Digest;
use forge_harness_gate::{Measurement, Planned, Purpose, TrialId};
use forge_harness_store::{
    journal::{JournalHeader, JournalWriter, Outcome, TrialRecord},
    run::RunFolder,
};

use super::tree::FileChanges;
use crate::{
    run::{EarlyStop, Runner, RunnerContext},
    session::config::RunConfig,
};

/// What has changed since a run stopped, and the trials that can tell whether it matters.
///
/// An edited file refuses the resume unless they show that it does not. Any other change refuses it
/// only if they show that it does.
pub struct Recheck {
    changes: FileChanges,
    /// `FORGE_RESUME_ANYWAY`
    forced: bool,
    has_cache: bool,
    /// The trials whose calls the cache may hold, and what came of each.
    trials: BTreeMap<TrialId, (Purpose, Trace)>,
    /// Whether other trials have finished, which can't be run again for free.
    unseen: bool,
}

/// What went into a trial, and what came of it.
#[derive(PartialEq)]
struct Trace {
    /// Covers the calls' latencies, which tell these replies from later ones to the same requests.
    replies: Digest,
    answers: Option<Digest>,
    outcome: Outcome,
}

impl Trace {
    fn of(trial: &TrialRecord, measurement: &Measurement) -> Self {
        let calls = trial.transcript.calls.iter().chain(&trial.other_calls);
        let mut times: Vec<_> = calls.map(|call| call.latency.as_micros()).collect();
        // Calls that are made together finish in any order.
        times.sort_unstable();
        let replies = times.iter().fold(Digest::default(), |all, it| all.and(it.to_le_bytes()));
        let answers = match measurement {
            Measurement::Scored(scores) => Some(scores.answers),
            _ => None,
        };
        Self { replies, answers, outcome: trial.outcome }
    }
}

/// What running the trials again showed.
enum Rerun {
    Same,
    OtherRequests,
    OtherAnswers,
    Unknown,
}

impl Recheck {
    pub(super) fn new(changes: FileChanges, config: &RunConfig) -> Self {
        let cache = config.settings.run.calls(&config.package.root).cache;
        let filled = fs::read_dir(&cache.dir).is_ok_and(|mut files| files.next().is_some());
        let (has_cache, forced) =
            (filled && cache.mode != CacheMode::Off, config.settings.resume_anyway);
        Self { changes, forced, has_cache, trials: BTreeMap::new(), unseen: false }
    }

    pub(super) fn add(&mut self, id: TrialId, trial: &TrialRecord) {
        if self.has_cache && trial.stop.is_none() && !trial.transcript.calls.is_empty() {
            self.trials.insert(id, (trial.purpose, Trace::of(trial, &trial.measurement())));
        } else {
            self.unseen = true;
        }
    }

    /// Refuses to go on with an agent that has changed. If the user forced it, returns a note instead.
    pub fn confirm(&self, runner: &mut Runner) -> Result<Option<String>, EarlyStop> {
        match self.change() {
            Some(change) if self.forced => {
                Ok(Some(format!("this run was resumed although {change}")))
            }
            Some(_) if !self.trials.is_empty() => {
                self.judge(self.run_again(runner)?).map(|()| None).map_err(EarlyStop::Changed)
            }
            _ => Ok(None),
        }
    }

    /// The files that the run itself seems to write.
    pub fn into_own_files(self) -> HashSet<String> {
        self.changes.own
    }

    /// Refuses an edit at once, if running the trials again could not show it to be harmless.
    pub(super) fn is_possible(&self) -> Result<(), String> {
        self.judge(if self.unseen { Rerun::Unknown } else { Rerun::Same })
    }

    fn judge(&self, rerun: Rerun) -> Result<(), String> {
        let Some(change) = self.change().filter(|_| !self.forced) else { return Ok(()) };
        let why = match rerun {
            Rerun::OtherRequests => {
                format!("{change}, and the agent no longer makes the same requests")
            }
            Rerun::OtherAnswers => {
                format!("{change}, and the same replies no longer give the same results")
            }
            Rerun::Unknown if !self.changes.edited.is_empty() => change,
            Rerun::Unknown | Rerun::Same => return Ok(()),
        };
        Err(format!(
            "{why}; run it afresh, without FORGE_RESUME, or set FORGE_RESUME_ANYWAY=1 if the agent \
             is the same"
        ))
    }

    /// The gravest change.
    fn change(&self) -> Option<String> {
        let FileChanges { edited, doubtful, variables, .. } = &self.changes;
        match if edited.is_empty() { &doubtful[..] } else { &edited[..] } {
            [] => variables.then(|| "the environment's variables have changed".into()),
            [file] => Some(format!("{file} has changed")),
            [file, others @ ..] => Some(format!("{file} has changed, with {} more", others.len())),
        }
    }

    fn run_again(&self, runner: &mut Runner) -> Result<Rerun, EarlyStop> {
        let (original, folder) = (runner.stage().clone(), tempfile::tempdir()?);
        let mut settings = original.calls.settings().clone();
        // An agent that calls a model by itself is stopped at once.
        (settings.cache.mode, settings.budget.calls) = (CacheMode::Replay, Some(0));
        let calls = RunContext::new(settings);
        let journal = JournalWriter::create(
            &RunFolder::at(folder.path()).journal(),
            &JournalHeader::new("", "", None, ""),
        )?;
        runner.restage(|context| RunnerContext {
            calls: calls.clone(),
            journal: journal.into(),
            folder: folder.path().into(),
            retries: 0,
            ..context.clone()
        });
        let plan = self.trials.iter().map(|(&id, &(purpose, ..))| Planned { id, purpose });
        let (mut same, mut answers_otherwise) = (true, false);
        let ran = runner.run(plan.collect(), |trial| {
            let now = Trace::of(&trial.record, &trial.measurement);
            if let Some((_, then)) = self.trials.get(&trial.planned.id).filter(|it| it.1 != now) {
                same = false;
                // The calls of an agent's own client were not replayed.
                let replayed = trial.record.transcript.calls.iter().all(|call| call.cached);
                answers_otherwise |= replayed && then.replies == now.replies;
            }
        });
        runner.restage(|_| original);
        calls.end();
        match (ran, calls.fatal().map(|cause| cause.kind())) {
            (Err(halt @ (EarlyStop::Interrupted | EarlyStop::Io(_))), _) => Err(halt),
            (_, Some(ProviderErrorKind::Cache)) => Ok(Rerun::OtherRequests),
            _ if answers_otherwise => Ok(Rerun::OtherAnswers),
            (Ok(()), None) if same => Ok(Rerun::Same),
            // A later run may have replaced the replies in the cache.
            _ => Ok(Rerun::Unknown),
        }
    }
}
