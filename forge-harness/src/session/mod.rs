//! One run of a suite, from the selected cases to the report.

mod advice;
mod config;
mod estimate;
mod origin;
#[cfg(feature = "http")]
mod pairwise;
pub mod place;
pub mod plan;
mod recording;
mod report;
mod request;
mod rescore;
mod resume;
mod shard;
mod snapshot_file;
mod snapshots;
mod start;
mod state;
mod update;
mod variants;

use config::RunConfig;
use forge_harness_store::report::{CheckoutQuery, Report};
use origin::OpenRun;
use recording::Judged;
use report::{Extras, FinishedRun};
pub use request::{RunRequest, Slice};
use resume::{FileWatcher, Listing};
use snapshot_file::InstaMode;
pub use snapshot_file::SnapshotFile;
use start::Start;
use state::Session;

use crate::{
    run::{EarlyStop, Estimate},
    suite::{Invalid, Package, Settings},
};

/// Runs the cases. Whatever can be found wrong without calling an agent is found first.
pub fn run(package: &Package, settings: &Settings, request: RunRequest) -> Result<Report, Invalid> {
    let checkout = CheckoutQuery::start(&package.root, InstaMode::from_env().ci);
    let config = RunConfig::load(package, settings, request)?;
    let identity = shard::identify(&config)?;
    let run = OpenRun::open(&config)?;
    let (mut session, start) = start::start(&config, &run).map_err(|why| run.cannot_start(why))?;

    let mut extras = Extras::default();
    let judged = judge(&config, &run, &mut session, start, &mut extras).and_then(|judged| {
        #[cfg(feature = "http")]
        if !config.is_shard() {
            extras.pairwise = pairwise::compare(&config, &run.folder, &mut session);
        }
        session.runner.check_interrupted().map(|()| judged)
    });
    if let Err(EarlyStop::Changed(why)) = judged {
        return Err(run.cannot_start(why));
    }
    let Session { runner, gate, notes } = session;
    let calls = runner.calls().clone();
    drop(runner);
    Ok(FinishedRun { judged, gate, notes, calls, extras, identity, checkout }.report(&config, &run))
}

/// Runs the trials of the verdict, then those of a new snapshot and of the variants.
fn judge(
    config: &RunConfig,
    run: &OpenRun,
    session: &mut Session,
    start: Start,
    extras: &mut Extras,
) -> Result<Judged, EarlyStop> {
    let watch_files = |own| FileWatcher::start(Listing::of(config), &run.folder, own).map(Some);
    match start {
        Start::Rescoring(trials) => {
            session.runner.set_up()?;
            rescore::rescore(config, session, trials)?;
            return Ok(Judged::without_snapshot(&session.gate));
        }
        Start::Resumed { recheck, estimate } => {
            session.runner.set_up()?;
            extras.note = recheck.confirm(&mut session.runner)?;
            extras.watcher = watch_files(recheck.into_own_files())?;
            estimate::announce(config, session, estimate);
        }
        Start::Fresh => {
            // A run that is held to a base branch is never resumed.
            if config.settings.base.is_none() {
                extras.watcher = watch_files(Default::default())?;
            }
            session.runner.set_up()?;
            let counts = estimate::announce(config, session, Estimate::default());
            estimate::sample_for_noise(session, counts)?;
        }
    }
    session.drive()?;
    if config.is_shard() {
        return Ok(Judged::without_snapshot(&session.gate));
    }
    let judged = recording::record(config, session)?;
    variants::run_all(config, run, session, &mut extras.variants)?;
    Ok(judged)
}
