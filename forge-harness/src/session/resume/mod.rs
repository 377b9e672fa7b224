//! Goes on with an earlier run, and makes sure that it is still a run of the same agent.

mod files;

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
};

use files::FileChanges;
pub use files::{FileWatcher, Listing};
use forge_harness_agent::{
    __private::{CacheMode, RunContext},
    ProviderErrorKind,
};
use forge_harness_core::{Digest, Spend};
use forge_harness_gate::{Gate, Measurement, Planned, Purpose, Side, TrialId};
use forge_harness_store::{
    journal::{JournalHeader, JournalWriter, Outcome, RunInputs, TrialRecord},
    run::RunFolder,
    trials::{Entry, TrialNotes, replay},
};

use super::config::RunConfig;
use crate::run::{EarlyStop, Estimate, Runner, RunnerContext};

/// Why a run with this header can't go on as one with the inputs `now`.
pub fn mismatch(earlier: &JournalHeader, now: RunInputs) -> Option<&'static str> {
    let then = earlier.inputs;
    let mismatches = [
        (earlier.rescored.is_some(), "it is a rescoring"),
        (then.cases != now.cases, "its cases, or the choice of them, have changed"),
        // Another plan could leave out a trial that failed.
        (then.plan != now.plan, "it had other rounds, reruns, INSTA_UPDATE or FORGE_RECORD"),
        (then.spec != now.spec, "the spec has changed"),
        (then.base != now.base, "its base has changed"),
        (then.binary != now.binary, "the test binary has changed"),
    ];
    mismatches.into_iter().find_map(|(differs, why)| differs.then_some(why))
}

/// Shows `gate` and `notes` the run's finished trials, and `calls` what they spent. Trials that
/// ended in an error are dropped from the journal, and so run again.
pub fn resume(
    config: &RunConfig,
    run: &RunFolder,
    gate: &mut Gate,
    notes: &mut TrialNotes,
    calls: &RunContext,
) -> io::Result<(JournalWriter, Recheck, Estimate)> {
    let earlier = run.open_journal()?;
    if let Some(why) = mismatch(&earlier.header, config.inputs) {
        return Err(io::Error::other(format!("{why}; run it afresh, without FORGE_RESUME")));
    }
    let changes = files::changes(&Listing::of(config), run, earlier.header.started)?;
    let mut recheck = Recheck::new(changes, config);
    // Written aside and then renamed, so that being killed here loses nothing either.
    let copy = tempfile::TempPath::try_from_path(run.journal().with_extension("resumed"))?;
    let journal = JournalWriter::create(&copy, &earlier.header)?;
    let (mut spent, mut estimate) = (Spend::default(), Estimate::default());
    replay(earlier, gate, |Entry { id, trial, .. }| {
        spent = trial.spend.filter(|later| later.calls >= spent.calls).unwrap_or(spent);
        if trial.outcome == Outcome::Error {
            return Ok(false);
        }
        let offset = journal.append(trial)?;
        if trial.variant.is_none() {
            // The base's commit is the same, and so its agent is.
            if id.side == Side::Candidate || config.base.is_none() {
                recheck.add(*id, trial);
            }
            notes.add(id.case, trial, offset);
            estimate.count(*id, &trial.measurement());
        }
        Ok(trial.variant.is_none())
    })?;
    recheck.is_possible().map_err(io::Error::other)?;
    journal.flush()?;
    fs::rename(&copy, run.journal())?;
    calls.resume(spent);
    Ok((journal, recheck, estimate))
}

/// Tests whether what has changed since a run stopped affects the agent. The finished trials run
/// again on the cached replies, at no cost, and have to make the same requests and answers. An
/// edited file refuses the resume unless they do; any other change, only if they clearly do not.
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
    fn new(changes: FileChanges, config: &RunConfig) -> Self {
        let cache = config.settings.run.calls(&config.package.root).cache;
        let filled = fs::read_dir(&cache.dir).is_ok_and(|mut files| files.next().is_some());
        let (has_cache, forced) =
            (filled && cache.mode != CacheMode::Off, config.settings.resume_anyway);
        Self { changes, forced, has_cache, trials: BTreeMap::new(), unseen: false }
    }

    fn add(&mut self, id: TrialId, trial: &TrialRecord) {
        if self.has_cache && trial.stop.is_none() && !trial.transcript.calls.is_empty() {
            self.trials.insert(id, (trial.purpose, Trace::of(trial, &trial.measurement())));
        } else {
            self.unseen = true;
        }
    }

    /// Refuses to go on with an agent that has changed. If the user forces it, returns a note.
    pub fn confirm(&self, runner: &mut Runner) -> Result<Option<String>, EarlyStop> {
        match self.change() {
            Some(what) if self.forced => Ok(Some(format!("this run was resumed although {what}"))),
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
    fn is_possible(&self) -> Result<(), String> {
        self.judge(if self.unseen { Rerun::Unknown } else { Rerun::Same })
    }

    fn judge(&self, rerun: Rerun) -> Result<(), String> {
        let Some(change) = self.change().filter(|_| !self.forced) else { return Ok(()) };
        let effect = match rerun {
            Rerun::OtherRequests => ", and the agent no longer makes the same requests",
            Rerun::OtherAnswers => ", and the same replies no longer give the same results",
            Rerun::Unknown if !self.changes.edited.is_empty() => "",
            Rerun::Unknown | Rerun::Same => return Ok(()),
        };
        Err(format!(
            "{change}{effect}; run it afresh, without FORGE_RESUME, or set FORGE_RESUME_ANYWAY=1 \
             if the agent is the same"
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
        let (original, folder) = (runner.context().clone(), tempfile::tempdir()?);
        let mut settings = original.calls.settings().clone();
        // An agent that calls a model by itself is stopped at once.
        (settings.cache.mode, settings.budget.calls) = (CacheMode::Replay, Some(0));
        let calls = RunContext::new(settings);
        let header = JournalHeader::new("", "", None, "");
        let journal = JournalWriter::create(&RunFolder::at(folder.path()).journal(), &header)?;
        runner.switch_context(RunnerContext {
            calls: calls.clone(),
            journal: journal.into(),
            folder: folder.path().into(),
            retries: 0,
            ..original.clone()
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
        runner.switch_context(original);
        calls.end();
        match (ran, calls.fatal().map(|cause| cause.kind())) {
            (Err(stop @ (EarlyStop::Interrupted | EarlyStop::Io(_))), _) => Err(stop),
            (_, Some(ProviderErrorKind::Cache)) => Ok(Rerun::OtherRequests),
            _ if answers_otherwise => Ok(Rerun::OtherAnswers),
            (Ok(()), None) if same => Ok(Rerun::Same),
            // A later run may have replaced the replies in the cache.
            _ => Ok(Rerun::Unknown),
        }
    }
}
