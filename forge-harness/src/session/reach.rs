//! The recording by which a run tells the cases that its change reaches from the others.

use forge_harness_base::{Repository, Revision};
use forge_harness_core::Digest;
use forge_harness_gate::{CaseInfo, Planned};

use super::{
    base,
    recordings::{self, FoundRecording, Source},
    request::RunRequest,
    snapshots::Snapshots,
};
use crate::{
    run::Replays,
    suite::{Package, Settings},
};

/// Whether the run judges a change, and so may go by recordings. Any other run is live, since a
/// model can change behind its name.
pub fn judges_a_change(settings: &Settings) -> bool {
    let is_asked = match &settings.base {
        Some(branch) => !branch.is_merged,
        None => settings.run.against.is_some(),
    };
    // A trade weighs the latency and cost of every case.
    is_asked && settings.run.has_recordings() && settings.gate.reruns && !settings.gate.trades()
}

/// The base branch's commit for a run that has no keys, and therefore no live base.
pub fn revision_without_keys(package: &Package, settings: &Settings) -> Option<Revision> {
    let branch = settings.base.as_ref().filter(|_| settings.run.sends_nothing())?;
    let against = settings.run.against.as_deref();
    let repository = Repository::around(&package.root).filter(|_| settings.run.may_have_base())?;
    base::of_the_action(&repository, &branch.folder, against).ok()?
}

pub struct BaseRecording {
    pub found: FoundRecording,
    /// How many trials it has of each of the run's cases.
    trials: Vec<u32>,
    /// Whether it counts without being replayed by the base.
    is_trusted: bool,
}

impl BaseRecording {
    /// `None` if there is none of the agent at `revision` that could save a call.
    pub fn find(
        (package, settings): (&Package, &Settings),
        request: &RunRequest,
        snapshots: &Snapshots,
        revision: &Revision,
        has_live_base: bool,
    ) -> Option<Self> {
        let folder = recordings::folder(package, settings, request);
        let found = FoundRecording::find(&folder, package, &revision.commit)?;
        // Without a base the snapshot is the whole bar, and a committed recording is the snapshot's.
        let is_trusted = match found.source {
            Source::SameFiles => true,
            Source::Committed => !has_live_base,
            Source::OtherFiles => false,
        };
        let count = |id: &str| {
            let case = found.case(id, snapshots, settings).filter(|_| !snapshots.needs_trial(id));
            case.map_or(0, |case| case.trials.len() as u32)
        };
        let trials: Vec<_> = request.cases.iter().map(|case| count(&case.id)).collect();
        let is_of_use = (is_trusted || has_live_base) && trials.iter().any(|&count| count > 0);
        is_of_use.then_some(Self { found, trials, is_trusted })
    }

    /// Tells the gate what there is to replay of the case at this position.
    pub fn describe(&self, position: usize, case: &mut CaseInfo) {
        (case.replays, case.recorded_by_base) = (self.trials[position], self.is_trusted);
    }

    /// Covers all of it that decides which trials are planned.
    pub fn digest(&self) -> Digest {
        let start = Digest::of(self.found.name()).and([u8::from(self.is_trusted)]);
        self.trials.iter().fold(start, |all, count| all.and(count.to_le_bytes()))
    }

    pub fn replays(&self, request: &RunRequest) -> Replays {
        let trials = recordings::by_number(self.found.recording.clone(), &request.cases);
        Replays::new(trials, Planned::may_call)
    }
}
