//! Leaves a recording of a run that passed on a clean commit, or that recorded the snapshot.

mod committed;
mod trials;

use forge_harness_base::Repository;
use forge_harness_gate::{Caveat, Decision, Reason, Side, TrialId};
use forge_harness_store::{recording::RecordingHeader, report::Checkout, run::RunFolder};
use trials::NewRecording;

use super::{
    base,
    config::RunConfig,
    recordings::{self, FoundRecording},
    snapshot_trials::Judged,
    state::Session,
};
use crate::{run::EarlyStop, suite::Recordings};

pub fn leave(
    config: &RunConfig,
    run: &RunFolder,
    session: &mut Session,
    judged: &Judged,
    checkout: Option<&Checkout>,
) -> Result<(), EarlyStop> {
    let RunConfig { package, settings, request, insta, .. } = config;
    let commits = settings.run.recordings == Recordings::Git && insta.scope.is_some();
    // A commit's recording is for the runs that will have it as their base.
    let is_clean = checkout.is_some_and(|it| it.changes.is_none()) && settings.run.may_have_base();
    let is_due =
        !request.partial && (is_clean || insta.scope.is_some() || judged.snapshot.is_some());
    if !(is_due || commits) || !is_of_use(config, session) || !is_sound(config, &judged.decision) {
        return Ok(());
    }
    let folder = recordings::folder(package, settings, request);
    let own = config.recording.is_none().then(|| FoundRecording::find(&folder, package, "HEAD"));
    let earlier = config.recording.as_ref().map(|it| &it.found).or(own.iter().flatten().next());
    let mut new = NewRecording::of(config, run, session, judged, earlier)?;
    if is_due {
        let cases = (0..request.cases.len()).filter_map(|case| new.case(case));
        folder.add(header(config, checkout), cases, earlier.map(|it| &*it.path))?;
    }
    if commits { committed::write(config, &mut new, &mut session.runner) } else { Ok(()) }
}

/// Whether the run has model calls that a later run may replay.
fn is_of_use(RunConfig { settings, agents, .. }: &RunConfig, session: &Session) -> bool {
    let spend = session.runner.calls().spend();
    // A `#[baseline]` is the baseline of every run, unless `against` replaces it.
    (agents.baseline.is_none() || settings.run.against.is_some())
        && settings.run.has_recordings()
        && !settings.run.sends_nothing()
        && spend.calls + spend.cached_calls > 0
}

/// Whether the run shows what the agent does, and that this is good enough.
fn is_sound(config: &RunConfig, decision: &Decision) -> bool {
    let harmless = |it: &Reason| {
        it.verdict().passes() || matches!(it, Reason::NoBaseline | Reason::NotPromoted)
    };
    config.settings.gate.reruns
        && decision.reasons.iter().all(harmless)
        && !decision.caveats.contains(&Caveat::Drift)
}

/// It names the commit's files only if the checkout had just those, when the run started and now.
fn header(config: &RunConfig, checkout: Option<&Checkout>) -> RecordingHeader {
    let commit = checkout.map(|it| it.merge.as_ref().unwrap_or(&it.commit).clone());
    let files = || {
        let commit = commit.as_ref().filter(|_| checkout.is_some_and(|it| it.changes.is_none()))?;
        let repository = Repository::around(&config.package.root)?;
        let outputs = base::outputs(config.package, config.settings);
        let differs = repository.differs_from(commit, &outputs).ok()?;
        recordings::files_of(&repository, commit).filter(|_| !differs)
    };
    RecordingHeader { files: files(), commit, ..RecordingHeader::default() }
}

fn trial(case: usize, number: u32) -> TrialId {
    TrialId { case, side: Side::Candidate, number }
}
