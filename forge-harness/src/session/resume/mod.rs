//! Goes on with an earlier run, and makes sure that it is still a run of the same agent.

mod files;

use std::{
    collections::{BTreeMap, HashSet},
    fs, io,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use files::FileChanges;
pub use files::{FileWatcher, Listing};
use forge_harness_agent::__private::RunContext;
use forge_harness_core::{Digest, Spend, lock};
use forge_harness_gate::{Gate, Side, TrialId};
use forge_harness_store::{
    journal::{
        Divergence, Journal, JournalHeader, JournalOffset, JournalWriter, Outcome, RunInputs,
        TrialRecord,
    },
    recording::RecordedTrial,
    run::RunFolder,
    trials::{Entry, TrialNotes, replay},
};

use super::config::RunConfig;
use crate::run::{AsideTrials, EarlyStop, Estimate, Replays, Runner};

/// Why a run with this header can't go on as one with the inputs `now`.
pub fn mismatch(earlier: &JournalHeader, now: RunInputs) -> Option<&'static str> {
    let then = earlier.inputs;
    let mismatches = [
        (earlier.rescored.is_some(), "it is a rescoring"),
        (then.cases != now.cases, "its cases, or the choice of them, have changed"),
        // Another plan could leave out a trial that failed.
        (
            then.plan != now.plan,
            "it had other rounds, reruns, INSTA_UPDATE or FORGE_RECORD, or another recording",
        ),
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
    let mut recheck = Recheck::new(changes, config, run);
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
                recheck.add(*id, trial, offset);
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

/// Tests whether what has changed since a run stopped affects the agent. It replays the finished
/// trials, at no cost, and has to make the same requests and answers. An edited file refuses the
/// resume unless it does; any other change, only if it clearly does not.
pub struct Recheck {
    changes: FileChanges,
    /// `FORGE_RESUME_ANYWAY`
    forced: bool,
    journal: PathBuf,
    /// The trials that can be replayed: where each is in the journal, and a digest of its answers.
    trials: BTreeMap<TrialId, (JournalOffset, Digest)>,
    /// Whether other trials have finished, which can't be run again for free.
    unseen: bool,
}

/// What replaying the trials showed.
enum Rerun {
    Same,
    Differs(Divergence),
    Unknown,
}

impl Recheck {
    fn new(changes: FileChanges, config: &RunConfig, run: &RunFolder) -> Self {
        let (forced, journal) = (config.settings.resume_anyway, run.journal());
        Self { changes, forced, journal, trials: BTreeMap::new(), unseen: false }
    }

    fn add(&mut self, id: TrialId, trial: &TrialRecord, offset: JournalOffset) {
        if trial.stop.is_none() && trial.can_be_replayed() {
            self.trials.insert(id, (offset, trial.answers().0));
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
            Rerun::Differs(Divergence::Result) => {
                ", and the same replies no longer give the same results".into()
            }
            Rerun::Differs(how) => {
                format!(", and the agent no longer makes the same requests ({how})")
            }
            Rerun::Unknown if !self.changes.edited.is_empty() => String::new(),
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
        let (journal, trials) = (Mutex::new(Journal::open(&self.journal)?), self.trials.clone());
        let fed = move |id| RecordedTrial::of(lock(&journal).trial(trials.get(&id)?.0).ok()?);
        let replays = Replays::new(Arc::new(fed), |_| false);
        let mut replayed = AsideTrials::run(runner, replays, self.trials.keys().copied())?;
        for (&id, &(_, answers)) in &self.trials {
            let Some(trial) = replayed.get(id)? else { return Ok(Rerun::Unknown) };
            let other_answers = (trial.answers().0 != answers).then_some(&Divergence::Result);
            if let Some(divergence) = trial.divergence().or(other_answers) {
                return Ok(Rerun::Differs(divergence.clone()));
            }
        }
        Ok(Rerun::Same)
    }
}
