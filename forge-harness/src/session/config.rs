//! All that is settled about a run before it starts.

use std::{env, fs, io, path::PathBuf, sync::Arc};

use forge_harness_agent::Spec;
use forge_harness_core::Digest;
use forge_harness_gate::{Baselines, Gate, Policy, Sharding, SnapshotInfo};
use forge_harness_store::journal::RunInputs;

use super::{request::RunRequest, snapshot_file::InstaMode, snapshots::Snapshots};
use crate::suite::{Agents, Invalid, Package, Settings, SuiteCase};

pub struct RunConfig<'a> {
    pub package: &'a Package,
    pub settings: &'a Settings,
    pub request: RunRequest,
    pub agents: Agents,
    pub snapshots: Snapshots,
    pub spec: Option<Spec>,
    pub insta: InstaMode,
    /// What an earlier run must share with this one, to be resumed by it.
    pub inputs: RunInputs,
}

impl<'a> RunConfig<'a> {
    pub fn load(
        package: &'a Package,
        settings: &'a Settings,
        request: RunRequest,
    ) -> Result<Self, Invalid> {
        let agents = Agents::find()?;
        let snapshots = Snapshots::read(package, settings, &request)?;
        let spec = read_spec(package, settings)?;
        let mut insta = InstaMode::from_env();
        if request.slice.is_some() || settings.base.is_some() {
            insta = insta.only_judging();
        }
        let mut inputs = inputs(&request.cases, spec.as_ref(), &settings.gate, insta.record_all)
            .map_err(|error| Invalid(format!("can't find the test binary: {error}")))?;
        inputs.selection = request.selection();
        Ok(Self { package, settings, request, agents, snapshots, spec, insta, inputs })
    }

    pub fn is_shard(&self) -> bool {
        self.request.slice.is_some()
    }

    /// Whether there is a live baseline or a snapshot to compare the candidate with.
    pub fn has_baseline(&self) -> bool {
        self.agents.baseline.is_some() || self.snapshots.accepted.is_some()
    }

    /// Whether the run has the cases and the reruns that a snapshot needs.
    pub fn can_record(&self) -> bool {
        !self.request.partial && self.settings.gate.reruns
    }

    /// A gate for the run's cases and baselines.
    pub fn gate(&self, policy: Policy) -> Gate {
        // An added case must pass, unless a recording that somebody sees makes it a known failure.
        let recording = self.insta.record_all && !self.insta.ci && self.can_record();
        let cases = self.request.cases.iter().map(|case| {
            let mut case = case.for_gate();
            if self.snapshots.accepted.is_some() {
                case.stored = self.snapshots.case(&case.id).map(|case| case.stored());
                case.must_pass |= case.stored.is_none() && !recording;
            }
            case
        });
        let bar = self.snapshots.bar();
        let snapshot = bar.map(|bar| SnapshotInfo { digest: bar.digest(), steady: bar.steady });
        let baselines = Baselines { live: self.agents.baseline_identity(), snapshot, base: None };
        let RunRequest { partial, ref slice, .. } = self.request;
        let sharding = slice.as_ref().map_or(Sharding::Off, |slice| Sharding::Slice(slice.shard));
        Gate::new(cases.collect(), baselines, Policy { partial, sharding, ..policy })
    }
}

/// Where the suite's spec is, or would be.
pub fn spec_path(package: &Package, settings: &Settings) -> PathBuf {
    package.root.join(settings.run.spec.as_deref().unwrap_or("AGENT.md".as_ref()))
}

/// The suite's spec. Only one that the settings name has to exist.
pub fn read_spec(package: &Package, settings: &Settings) -> Result<Option<Spec>, Invalid> {
    let optional = settings.run.spec.is_none();
    match Spec::read(spec_path(package, settings)) {
        Err(error) if optional && error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| Invalid(error.to_string())),
    }
}

/// The inputs of a run of the whole suite.
pub fn inputs(
    cases: &[Arc<SuiteCase>],
    spec: Option<&Spec>,
    gate: &Policy,
    record_all: bool,
) -> io::Result<RunInputs> {
    // Size and time stand for the binary, as reading all of a debug build would slow every start.
    let binary = fs::metadata(env::current_exe()?)?;
    Ok(RunInputs {
        binary: Digest::of_stamp(&binary),
        plan: gate.plan_digest(record_all),
        spec: spec.map(|spec| Digest::of(spec.text())),
        cases: cases.iter().fold(Digest::default(), |all, it| all.and(&*it.id).join(it.digest())),
        selection: None,
    })
}
