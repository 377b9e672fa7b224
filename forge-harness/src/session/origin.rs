//! Which folder a run has, and which earlier run it takes its replies from.

use std::{collections::HashSet, io};

use forge_harness_store::{
    journal::Inputs,
    runs::{PastRun, RunFolder},
};

use super::{Request, resume};
use crate::suite::{Invalid, Package, Settings};

/// Where a run's replies come from.
pub enum Origin {
    Fresh,
    /// Its own folder has some already.
    Resumed,
    /// All are this earlier run's.
    Rescored(RunFolder),
}

/// The folder of this run, new or resumed.
pub fn open(
    package: &Package,
    settings: &Settings,
    request: &Request,
    inputs: Inputs,
) -> Result<(RunFolder, Origin), Invalid> {
    let (store, suite, settings) = (package.store(), package.suite(), &settings.run);
    let place = package.show(&store);
    let unusable = |error: io::Error| Invalid(format!("can't keep the run in {place}: {error}"));
    let create = || RunFolder::create(&store, suite).map_err(unusable);
    let past = || PastRun::all(&store, suite);
    let unknown = |id| Invalid(format!("there is no run `{id}` of this suite in {place}"));
    let named = |id| starting_with(id, past())?.ok_or_else(|| unknown(id));
    match (settings.resume.as_deref(), settings.rescore.as_deref()) {
        (None, None) => Ok((create()?, Origin::Fresh)),
        (Some("last"), None) => match last_to_resume(past(), inputs) {
            Some(run) => Ok((run.open().map_err(unusable)?, Origin::Resumed)),
            // So that one command serves for the first attempt and for every later one.
            None => Ok((create()?, Origin::Fresh)),
        },
        (Some(id), None) => Ok((named(id)?.open().map_err(unusable)?, Origin::Resumed)),
        (None, Some(id)) => {
            let earlier = match id {
                "last" => last_to_rescore(past(), request).ok_or_else(|| unknown(id))?,
                _ => named(id)?,
            };
            let earlier = earlier.open().map_err(unusable)?;
            Ok((create()?, Origin::Rescored(earlier)))
        }
        (Some(_), Some(_)) => Err(Invalid("set FORGE_RESUME or FORGE_RESCORE, not both".into())),
    }
}

fn starting_with(start: &str, mut runs: Vec<PastRun>) -> Result<Option<PastRun>, Invalid> {
    runs.retain(|run| run.id.starts_with(start));
    if let [newest, .., oldest] = &runs[..] {
        let (count, oldest, newest) = (runs.len(), &oldest.id, &newest.id);
        return Err(Invalid(format!("`{start}` starts {count} ids, {oldest} to {newest}")));
    }
    Ok(runs.pop())
}

/// The newest unfinished run that fits, unless the same command has completed since. Failing that,
/// the newest of the same choice of cases, so that the user hears why it does not fit.
fn last_to_resume(runs: Vec<PastRun>, now: Inputs) -> Option<PastRun> {
    let mut misfit = None;
    for run in runs {
        let Ok(header) = run.journal().map(|journal| journal.header) else { continue };
        if header.rescored.is_some() || header.inputs.selection != now.selection {
            continue;
        }
        match (run.is_complete(), resume::misfit(&header, now)) {
            (true, _) if header.inputs.plan == now.plan => break,
            (false, None) => return Some(run),
            (false, Some(_)) if misfit.is_none() && run.is_worth_resuming() => misfit = Some(run),
            _ => {}
        }
    }
    misfit
}

/// The newest run that is of the whole suite, or has all the selected cases. Failing that, the newest.
fn last_to_rescore(mut runs: Vec<PastRun>, request: &Request) -> Option<PastRun> {
    let fits = |run: &PastRun| {
        let Ok(journal) = run.journal() else { return false };
        journal.header.inputs.selection.is_none() || {
            let ran: HashSet<_> = journal.map_while(Result::ok).map(|(_, it)| it.case).collect();
            request.cases.iter().all(|case| ran.contains(&case.id))
        }
    };
    let position = runs.iter().position(fits).unwrap_or(0);
    runs.drain(position..).next()
}
