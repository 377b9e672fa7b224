//! Asks the agent itself whether a change has reached it: the finished trials are run again on the
//! cached replies, at no cost, and have to make the same requests and give the same answers.

use std::{collections::BTreeMap, fs, mem};

use forge_harness_agent::{
    ProviderErrorKind,
    calls::{CacheMode, CacheSettings, Run},
};
use forge_harness_core::Digest;
use forge_harness_gate::{Measurement, Planned, Purpose, TrialId};
use forge_harness_store::{
    journal::{Header, Outcome, TrialRecord, Writer},
    runs::JOURNAL,
};

use super::tree::{Changes, Watch};
use crate::{
    run::{Halt, Runner, Stage},
    session::Session,
};

/// What has changed since a run stopped, and the trials that can tell whether it matters.
///
/// An edited file refuses the resume unless they show that it does not. Any other change refuses it
/// only if they show that it does.
pub struct Recheck {
    changes: Changes,
    has_cache: bool,
    /// The trials whose calls the cache may hold, and what came of each.
    trials: BTreeMap<TrialId, (Purpose, Trace)>,
    /// Whether there are others.
    unseen: bool,
}

/// What went into a trial, and what came of it.
#[derive(PartialEq)]
struct Trace {
    /// Tells the models' replies from others to the same requests, by how long each took.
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
enum Finding {
    Same,
    OtherRequests,
    OtherAnswers,
    Unknown,
}

impl Recheck {
    pub(super) fn new(changes: Changes, cache: &CacheSettings) -> Self {
        let filled = fs::read_dir(&cache.dir).is_ok_and(|mut files| files.next().is_some());
        let has_cache = filled && cache.mode != CacheMode::Off;
        Self { changes, has_cache, trials: BTreeMap::new(), unseen: false }
    }

    pub(super) fn add(&mut self, case: usize, trial: &TrialRecord) {
        if trial.variant.is_some() {
            return;
        }
        if self.has_cache && trial.stop.is_none() && !trial.transcript.calls.is_empty() {
            let id = TrialId { case, side: trial.side, number: trial.number };
            self.trials.insert(id, (trial.purpose, Trace::of(trial, &trial.measurement())));
        } else {
            self.unseen = true;
        }
    }

    /// Refuses an edit that the trials can't clear.
    pub(super) fn is_possible(&self) -> Result<(), String> {
        self.judge(if self.unseen { Finding::Unknown } else { Finding::Same })
    }

    fn judge(&self, finding: Finding) -> Result<(), String> {
        let Some(change) = self.change() else { return Ok(()) };
        let why = match finding {
            Finding::OtherRequests => {
                format!("{change}, and the agent no longer makes the same requests")
            }
            Finding::OtherAnswers => {
                format!("{change}, and the same replies no longer give the same results")
            }
            Finding::Unknown if !self.changes.edited.is_empty() => change,
            Finding::Unknown | Finding::Same => return Ok(()),
        };
        Err(format!(
            "{why}; run it afresh, without FORGE_RESUME, or set FORGE_RESUME_ANYWAY=1 if the agent \
             is the same"
        ))
    }

    /// The gravest change.
    fn change(&self) -> Option<String> {
        let Changes { edited, doubtful, variables, .. } = &self.changes;
        match if edited.is_empty() { &doubtful[..] } else { &edited[..] } {
            [] => variables.then(|| "the environment's variables have changed".into()),
            [file] => Some(format!("{file} has changed")),
            [file, others @ ..] => Some(format!("{file} has changed, with {} more", others.len())),
        }
    }

    fn run_again(&self, runner: &mut Runner) -> Result<Finding, Halt> {
        let (original, folder) = (runner.stage().clone(), tempfile::tempdir()?);
        let mut settings = original.calls.settings().clone();
        // An agent that calls a model by itself is stopped at once.
        (settings.cache.mode, settings.budget.calls) = (CacheMode::Replay, Some(0));
        let calls = Run::new(settings);
        let journal = Writer::create(&folder.path().join(JOURNAL), &Header::new("", "", None, ""))?;
        runner.restage(|stage| Stage {
            calls: calls.clone(),
            journal: journal.into(),
            folder: folder.path().into(),
            retries: 0,
            ..stage.clone()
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
            (Err(halt @ (Halt::Interrupted | Halt::Io(_))), _) => Err(halt),
            (_, Some(ProviderErrorKind::Cache)) => Ok(Finding::OtherRequests),
            _ if answers_otherwise => Ok(Finding::OtherAnswers),
            (Ok(()), None) if same => Ok(Finding::Same),
            // A later run may have replaced the replies in the cache.
            _ => Ok(Finding::Unknown),
        }
    }
}

impl Session<'_> {
    /// Refuses to resume the run of an agent that has changed since.
    pub(in crate::session) fn recheck(&mut self, runner: &mut Runner) -> Result<(), Halt> {
        let Some(mut recheck) = self.recheck.take() else { return Ok(()) };
        match recheck.change() {
            Some(change) if self.settings.resume_anyway => {
                self.notes.remarks.push(format!("this run was resumed although {change}"));
            }
            Some(_) if !recheck.trials.is_empty() => {
                recheck.judge(recheck.run_again(runner)?).map_err(Halt::Changed)?;
            }
            _ => {}
        }
        let own = mem::take(&mut recheck.changes.own);
        self.watch = Some(Watch::start(self.listing(), &self.folder, own)?);
        Ok(())
    }

    /// Starts to note the files of a new run, unless it could never be resumed.
    pub(in crate::session) fn watch_files(&mut self) -> std::io::Result<()> {
        if self.settings.base.is_none() {
            self.watch = Some(Watch::start(self.listing(), &self.folder, Default::default())?);
        }
        Ok(())
    }
}
