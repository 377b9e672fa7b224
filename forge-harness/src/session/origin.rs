//! Which folder a run has, and which earlier run it takes its replies from.

use std::{collections::HashSet, fmt::Display, io};

use forge_harness_store::{
    journal::RunInputs,
    run::{LockedRun, RunFolder, RunStore, by_prefix},
};

use super::{config::RunConfig, request::RunRequest, resume::mismatch};
use crate::suite::Invalid;

/// The folder that a run writes to.
pub struct OpenRun {
    pub folder: LockedRun,
    pub origin: Origin,
}

/// Where a run's replies come from.
pub enum Origin {
    /// All come from the agents.
    Fresh,
    /// Its own folder has some already.
    Resumed,
    /// All are this earlier run's.
    Rescored(LockedRun),
}

impl OpenRun {
    /// Makes a new folder, or takes over the one that is to be resumed.
    pub fn open(config: &RunConfig) -> Result<Self, Invalid> {
        let (package, settings) = (config.package, &config.settings.run);
        let store = RunStore::of_package(&package.root);
        let place = package.show(store.path());
        let unusable =
            |error: io::Error| Invalid(format!("can't keep the run in {place}: {error}"));
        let unknown = |id| Invalid(format!("there is no run `{id}` of this suite in {place}"));
        let past =
            || store.of_suite(package.suite()).into_iter().filter(RunFolder::has_journal).collect();
        let find = |id| by_prefix(past(), id).map_err(|why| Invalid(why.to_string()));
        let named = |id| find(id)?.ok_or_else(|| unknown(id));
        let (resumed, rescored) = match (settings.resume.as_deref(), settings.rescore.as_deref()) {
            (None, None) => (None, None),
            // With nothing to resume it starts anew, so that one command serves for every attempt.
            (Some("last"), None) => (last_to_resume(past(), config.inputs), None),
            (Some(id), None) => (Some(named(id)?), None),
            (None, Some(id @ "last")) => {
                (None, Some(last_to_rescore(past(), &config.request).ok_or_else(|| unknown(id))?))
            }
            (None, Some(id)) => (None, Some(named(id)?)),
            (Some(_), Some(_)) => {
                return Err(Invalid("set FORGE_RESUME or FORGE_RESCORE, not both".into()));
            }
        };
        let origin = match rescored {
            Some(earlier) => Origin::Rescored(earlier.lock().map_err(unusable)?),
            None if resumed.is_some() => Origin::Resumed,
            None => Origin::Fresh,
        };
        let folder = resumed.map_or_else(|| store.create(package.suite()), RunFolder::lock);
        Ok(Self { folder: folder.map_err(unusable)?, origin })
    }

    pub fn is_resumed(&self) -> bool {
        matches!(self.origin, Origin::Resumed)
    }

    pub fn is_rescoring(&self) -> bool {
        matches!(self.origin, Origin::Rescored(_))
    }

    pub fn cannot_start(&self, why: impl Display) -> Invalid {
        let verb = if self.is_resumed() { "resume" } else { "start" };
        Invalid(format!("can't {verb} the run {}: {why}", self.folder.name()))
    }
}

/// The newest unfinished run that fits, unless the same command has completed since. Failing that,
/// the newest of the same choice of cases, so that the user hears why it does not fit.
fn last_to_resume(runs: Vec<RunFolder>, now: RunInputs) -> Option<RunFolder> {
    let mut other = None;
    for run in runs {
        let Ok(header) = run.open_journal().map(|journal| journal.header) else { continue };
        if header.rescored.is_some() || header.inputs.selection != now.selection {
            continue;
        }
        match (run.is_complete(), mismatch(&header, now)) {
            (true, _) if header.inputs.plan == now.plan => break,
            (false, None) => return Some(run),
            (false, Some(_)) if other.is_none() && run.is_worth_resuming() => other = Some(run),
            _ => {}
        }
    }
    other
}

/// The newest run that is of the whole suite, or has all the selected cases. Else the newest.
fn last_to_rescore(mut runs: Vec<RunFolder>, request: &RunRequest) -> Option<RunFolder> {
    let fits = |run: &RunFolder| {
        let Ok(journal) = run.open_journal() else { return false };
        journal.header.inputs.selection.is_none() || {
            let ran: HashSet<_> = journal.map_while(Result::ok).map(|(_, it)| it.case).collect();
            request.cases.iter().all(|case| ran.contains(&case.id))
        }
    };
    let position = runs.iter().position(fits).unwrap_or(0);
    runs.drain(position..).next()
}
