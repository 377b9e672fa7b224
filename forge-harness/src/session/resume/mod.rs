//! Goes on with an earlier run, and makes sure that it is still a run of the same agent.

mod listing;
mod recheck;
mod tree;

use std::{fs, io};

use forge_harness_core::Spend;
use forge_harness_gate::Gate;
use forge_harness_store::{
    journal::{JournalHeader, JournalWriter, Outcome, RunInputs},
    run::RunFolder,
    trials::{Entry, TrialNotes, replay},
};
pub use listing::Listing;
pub use recheck::Recheck;
pub use tree::FileWatcher;

use super::config::RunConfig;
use crate::run::Estimate;

/// An earlier run, ready to go on.
pub struct Resumed {
    pub journal: JournalWriter,
    /// What it has spent of its budget.
    pub spent: Spend,
    pub recheck: Recheck,
    pub estimate: Estimate,
}

/// Why a run with this header can't go on as one with the inputs `now`.
pub fn mismatch(earlier: &JournalHeader, now: RunInputs) -> Option<&'static str> {
    let then = earlier.inputs;
    let mismatches = [
        (earlier.rescored.is_some(), "it is a rescoring"),
        (then.cases != now.cases, "its cases, or the choice of them, have changed"),
        // Another plan could leave out a trial that failed.
        (then.plan != now.plan, "it had other rounds, reruns or INSTA_UPDATE"),
        (then.spec != now.spec, "the spec has changed"),
        (then.binary != now.binary, "the test binary has changed"),
    ];
    mismatches.into_iter().find_map(|(differs, why)| differs.then_some(why))
}

/// Shows `gate` and `notes` the run's finished trials. Those that ended in an error are dropped from
/// the journal, and so run again.
pub fn resume(
    config: &RunConfig,
    run: &RunFolder,
    gate: &mut Gate,
    notes: &mut TrialNotes,
) -> io::Result<Resumed> {
    let earlier = run.open_journal()?;
    if let Some(why) = mismatch(&earlier.header, config.inputs) {
        return Err(io::Error::other(format!("{why}; run it afresh, without FORGE_RESUME")));
    }
    let changes = tree::changes(&Listing::of(config), run, earlier.header.started)?;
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
            recheck.add(*id, trial);
            notes.add(id.case, trial, offset);
            estimate.count(*id, &trial.measurement());
        }
        Ok(trial.variant.is_none())
    })?;
    recheck.is_possible().map_err(io::Error::other)?;
    journal.flush()?;
    fs::rename(&copy, run.journal())?;
    Ok(Resumed { journal, spent, recheck, estimate })
}
