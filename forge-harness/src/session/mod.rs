//! One run of a suite, from the selected cases to the report.

mod advice;
mod base;
mod config;
mod estimate;
mod explain;
mod identify;
mod new_recording;
mod new_snapshot;
mod origin;
#[cfg(feature = "http")]
mod pairwise;
pub mod plan;
mod reach;
mod record_choice;
mod record_scope;
mod recordings;
mod renames;
mod report;
mod request;
mod resume;
mod shard;
mod snapshot_file;
mod snapshot_trials;
mod snapshots;
mod state;
mod variants;

use base::Base;
use config::RunConfig;
use forge_harness_store::report::{Checkout, CheckoutQuery, Report};
use origin::{OpenRun, Origin};
pub use record_choice::choose_cases;
pub use record_scope::RecordScope;
pub use report::locate;
pub use request::{RunRequest, Slice};
use resume::{FileWatcher, Listing};
use snapshot_file::InstaMode;
pub use snapshot_file::SnapshotFile;
use snapshot_trials::Judged;
use state::{Session, Start};

use crate::{
    run::{EarlyStop, Estimate},
    suite::{Invalid, Package, Settings},
};

/// Runs the cases. Whatever can be found wrong without calling an agent is found first.
pub fn run(package: &Package, settings: &Settings, request: RunRequest) -> Result<Report, Invalid> {
    let insta = InstaMode::from_env()?;
    let checkout = CheckoutQuery::start(&package.root, insta.ci);
    let mut config = RunConfig::load(package, settings, request, insta)?;
    let identity = shard::identify(&config)?;
    let run = OpenRun::open(&config)?;
    if let Origin::Rescored(earlier) = &run.origin
        && let Ok(journal) = earlier.open_journal()
        && let Some(base) = Base::of_earlier(
            &journal.header,
            package,
            settings,
            config.snapshots.accepted.is_some(),
        )
    {
        config.set_base(base);
    }
    // A run that began before any file differed from the base goes on without one.
    if run.is_resumed()
        && settings.run.against.is_none()
        && run.folder.open_journal().is_ok_and(|journal| journal.header.inputs.base.is_none())
    {
        (config.base, config.inputs.base) = (None, None);
    }
    let (mut session, start) = state::start(&config, &run).map_err(|why| run.cannot_start(why))?;
    let judged = judge(&config, &run, &mut session, start);
    let checkout = checkout.wait();
    let judged = judged.and_then(|judged| {
        if !run.is_rescoring() {
            use_recordings(&config, &run, &mut session, &judged, checkout.as_ref())?;
        }
        if !run.is_rescoring() && !config.is_shard() {
            variants::run_all(&config, &run, &mut session)?;
        }
        #[cfg(feature = "http")]
        if !config.is_shard() {
            pairwise::compare(&config, &run.folder, &mut session);
        }
        session.runner.check_interrupted().map(|()| judged)
    });
    if let Err(EarlyStop::Changed(why)) = judged {
        return Err(run.cannot_start(why));
    }
    Ok(report::finish(&config, &run, session, judged, identity, checkout))
}

/// Runs the trials of the verdict, and of a new snapshot.
fn judge(
    config: &RunConfig,
    run: &OpenRun,
    session: &mut Session,
    start: Start,
) -> Result<Judged, EarlyStop> {
    let watch_files = |own| FileWatcher::start(Listing::of(config), &run.folder, own).map(Some);
    match start {
        Start::Rescoring(trials) => {
            session.runner.set_up()?;
            identify::renamed_cases(config, run, session)?;
            session.rescore(config, trials)?;
            return Ok(Judged::without_snapshot(&session.gate));
        }
        Start::Resumed(recheck, estimate) => {
            session.runner.set_up()?;
            session.extras.note = recheck.confirm(&mut session.runner)?;
            session.extras.watcher = watch_files(recheck.into_own_files())?;
            estimate::announce(config, session, estimate);
        }
        Start::Fresh => {
            // A run that is held to a base branch is never resumed.
            if config.settings.base.is_none() {
                session.extras.watcher = watch_files(Default::default())?;
            }
            session.runner.set_up()?;
            let counts = estimate::announce(config, session, Estimate::default());
            estimate::sample_for_noise(session, counts)?;
        }
    }
    identify::renamed_cases(config, run, session)?;
    match decide(config, session) {
        Err(EarlyStop::Base(_)) if !config.is_shard() => {
            session.drop_base(config, run)?;
            estimate::announce(config, session, Estimate::default());
            decide(config, session)
        }
        decided => decided,
    }
}

/// Explains a rejection, or leaves a recording. Neither can change the verdict.
fn use_recordings(
    config: &RunConfig,
    run: &OpenRun,
    session: &mut Session,
    judged: &Judged,
    checkout: Option<&Checkout>,
) -> Result<(), EarlyStop> {
    let done = explain::rejection(config, &run.folder, session, &judged.decision)
        .and_then(|()| new_recording::leave(config, &run.folder, session, judged, checkout));
    if let Err(EarlyStop::Io(error)) = &done {
        session.runner.calls().warn(&format!("can't keep or replay a recording: {error}"));
        return Ok(());
    }
    done
}

/// Runs the trials of the verdict, and then those of a new snapshot.
fn decide(config: &RunConfig, session: &mut Session) -> Result<Judged, EarlyStop> {
    session.drive()?;
    snapshot_trials::mark_edits(config, session)?;
    if config.is_shard() {
        return Ok(Judged::without_snapshot(&session.gate));
    }
    snapshot_trials::record(config, session)
}
