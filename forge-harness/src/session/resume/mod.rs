//! Going on with an earlier run, and making sure that it is still a run of the same agent.

mod listing;
mod requests;
mod tree;

use std::{env, fs, io, sync::Arc};

use forge_harness_agent::Spec;
use forge_harness_core::Spend;
pub use requests::Recheck;
pub use tree::Watch;

use super::Session;
use crate::suite::Case;
use forge_harness_core::Digest;
use forge_harness_gate::Policy;
use forge_harness_store::journal::{Header, Inputs, Journal, Outcome, Writer};

pub fn inputs(
    cases: &[Arc<Case>],
    spec: Option<&Spec>,
    gate: &Policy,
    afresh: bool,
) -> io::Result<Inputs> {
    let Policy { rounds, reruns, record_trials, error_rate, .. } = *gate;
    // cargo goes by these too, and reading all of a debug binary would slow every start.
    let binary = fs::metadata(env::current_exe()?)?;
    Ok(Inputs {
        binary: Digest::of_stamp(&binary),
        plan: Digest::of(format!("{rounds:?} {reruns} {record_trials} {error_rate} {afresh}")),
        spec: spec.map(|spec| Digest::of(spec.text())),
        cases: cases
            .iter()
            .fold(Digest::default(), |all, case| all.and(&*case.id).join(case.digest())),
        selection: None,
    })
}

/// Why a run with this header can't go on as one with the inputs `now`.
pub fn misfit(earlier: &Header, now: Inputs) -> Option<&'static str> {
    let then = earlier.inputs;
    let misfits = [
        (earlier.rescored.is_some(), "it is a rescoring"),
        (then.cases != now.cases, "its cases, or the choice of them, have changed"),
        // Another plan could leave out a trial that failed.
        (then.plan != now.plan, "it had other rounds, reruns or INSTA_UPDATE"),
        (then.spec != now.spec, "the spec has changed"),
        (then.binary != now.binary, "the test binary has changed"),
    ];
    misfits.into_iter().find_map(|(differs, why)| differs.then_some(why))
}

impl Session<'_> {
    /// Takes up the trials in this run's folder but for its errors, which get another chance.
    /// Returns the journal to go on with, and what was spent.
    pub(super) fn resume(&mut self) -> io::Result<(Writer, Spend)> {
        let path = self.folder.journal();
        let earlier = Journal::open(&path)?;
        if let Some(why) = misfit(&earlier.header, self.inputs) {
            return Err(io::Error::other(format!("{why}; run it afresh, without FORGE_RESUME")));
        }
        let changes = tree::changes(&self.listing(), &self.folder, earlier.header.started)?;
        let mut recheck = Recheck::new(changes, &self.settings.run.calls(&self.package.root).cache);
        // Written aside and then renamed, so that being killed here loses nothing either.
        let fresh = tempfile::TempPath::try_from_path(path.with_extension("resumed"))?;
        let writer = Writer::create(&fresh, &earlier.header)?;
        let (mut spend, positions) = (Spend::default(), self.positions());
        for entry in earlier {
            let (_, trial) = entry?;
            spend = trial.spend.filter(|later| later.calls >= spend.calls).unwrap_or(spend);
            if let Some(&case) = positions.get(&trial.case)
                && trial.outcome != Outcome::Error
            {
                recheck.add(case, &trial);
                let offset = writer.append(&trial)?;
                self.take_up(case, &trial, offset);
            }
        }
        if !self.settings.resume_anyway {
            recheck.is_possible().map_err(io::Error::other)?;
        }
        self.recheck = Some(recheck);
        writer.flush()?;
        fs::rename(&fresh, path)?;
        Ok((writer, spend))
    }
}
