//! All that is settled about a run before it starts.

use std::{env, fs, io, path::PathBuf, sync::Arc};

use forge_harness_agent::Spec;
use forge_harness_core::Digest;
use forge_harness_gate::{Baselines, Gate, Policy, Sharding, SnapshotInfo};
use forge_harness_store::journal::RunInputs;

use super::{
    base::{Base, Search},
    reach::{self, BaseRecording},
    record_scope::RecordScope,
    request::RunRequest,
    snapshot_file::InstaMode,
    snapshots::Snapshots,
};
use crate::suite::{
    Agents, Invalid, Package, Settings, SuiteCase,
    registry::{AgentFn, Items},
};

pub struct RunConfig<'a> {
    pub package: &'a Package,
    pub settings: &'a Settings,
    pub request: RunRequest,
    /// Without the `#[baseline]`, if the base takes its place.
    pub agents: Agents,
    pub base: Option<Base>,
    /// Why there is no base, where the user may expect one.
    pub why_no_base: Option<String>,
    /// Whether the run judges a change, and so has looked for a recording of the base.
    pub judges_a_change: bool,
    pub recording: Option<BaseRecording>,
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
        mut insta: InstaMode,
    ) -> Result<Self, Invalid> {
        let agents = Agents::among(package.items()?)?;
        let snapshots = Snapshots::read(package, settings, &request)?;
        let spec = read_spec(package, settings)?;
        if request.slice.is_some() || settings.base.is_some() {
            insta = insta.only_judging();
        }
        let mut inputs = inputs(&request.cases, spec.as_ref(), &settings.gate, insta.records_all())
            .map_err(|error| Invalid(format!("can't find the test binary: {error}")))?;
        if insta.scope == Some(RecordScope::Changed) {
            inputs.plan = inputs.plan.and("changed");
        }
        inputs.selection = request.selection();
        // A change that brings the first snapshot has recorded it itself, so that sets no bar.
        let has_snapshot = match settings.base {
            Some(_) => snapshots.is_of_base_branch(),
            None => snapshots.accepted.is_some(),
        };
        let has_baseline = agents.baseline.is_some();
        let (base, why_no_base) = (None, None);
        let mut config = Self {
            package,
            settings,
            request,
            agents,
            base,
            why_no_base,
            judges_a_change: false,
            recording: None,
            snapshots,
            spec,
            insta,
            inputs,
        };
        if settings.run.rescore.is_none() {
            match Base::find(package, settings, has_baseline, has_snapshot)? {
                Search::Found(base) => config.set_base(base),
                Search::Hindered(why) => config.why_no_base = Some(why),
                Search::None => {}
            }
            // What goes into a snapshot has to be live.
            if reach::judges_a_change(settings) && insta.scope.is_none() {
                config.find_recording();
            }
        }
        Ok(config)
    }

    fn find_recording(&mut self) {
        let Self { package, settings, .. } = *self;
        let live = self.live_base().map(|base| base.agent.revision.clone());
        let has_base = live.is_some();
        let without_keys = || reach::revision_without_keys(package, settings);
        let Some(revision) = live.or_else(without_keys).filter(|_| self.agents.baseline.is_none())
        else {
            return;
        };
        let (request, snapshots) = (&self.request, &self.snapshots);
        self.judges_a_change = true;
        self.recording =
            BaseRecording::find((package, settings), request, snapshots, &revision, has_base);
        self.recording.iter().for_each(|it| self.inputs.plan = self.inputs.plan.join(it.digest()));
    }

    pub fn set_base(&mut self, base: Base) {
        if base.is_live() {
            self.agents.baseline = None;
            self.inputs.base = Some(Digest::of(&base.agent.revision.commit));
        }
        self.base = Some(base);
    }

    /// The base, while it is the live baseline.
    pub fn live_base(&self) -> Option<&Base> {
        self.base.as_ref().filter(|base| base.is_live())
    }

    /// Whether the base is the live baseline, with no snapshot beside it.
    pub fn base_judges_alone(&self) -> bool {
        self.live_base().is_some_and(|base| base.agent.is_required)
    }

    /// What the journal calls the live baseline.
    pub fn baseline_name(&self) -> Option<String> {
        let of_base = self.live_base().map(|base| base.agent.revision.to_string());
        of_base.or(self.agents.baseline.map(|agent| agent.name.into()))
    }

    pub fn variants(&self) -> impl Iterator<Item = &'static AgentFn> {
        self.package.items().into_iter().flat_map(Items::variants)
    }

    pub fn is_shard(&self) -> bool {
        self.request.slice.is_some()
    }

    /// Whether there is a live baseline or a snapshot to compare the candidate with.
    pub fn has_baseline(&self) -> bool {
        self.baseline_name().is_some() || self.snapshots.accepted.is_some()
    }

    /// Whether the run has the cases and the reruns that a snapshot needs.
    pub fn can_record(&self) -> bool {
        let suffices = self.insta.scope.is_some_and(RecordScope::allows_partial_run);
        (suffices || !self.request.partial) && self.settings.gate.reruns
    }

    /// A gate for the run's cases and baselines.
    pub fn gate(&self, policy: Policy) -> Gate {
        // An added case must pass, unless a recording that somebody sees makes it a known failure.
        let recording = self.insta.scope.is_some() && !self.insta.ci && self.can_record();
        let bar = self.snapshots.bar().filter(|_| !self.base_judges_alone());
        let cases = self.request.cases.iter().enumerate().map(|(position, case)| {
            let mut case = case.for_gate();
            self.recording.iter().for_each(|recording| recording.describe(position, &mut case));
            if bar.is_some() {
                case.stored = self.snapshots.case(&case.id).map(|case| case.stored());
                case.must_pass |= case.stored.is_none() && !recording;
            }
            case
        });
        let snapshot = bar.map(|bar| SnapshotInfo { digest: bar.digest(), steady: bar.steady });
        let baselines = match self.live_base() {
            Some(base) => Baselines::with_base(base.info(), snapshot),
            None => Baselines { live: self.agents.baseline_identity(), snapshot, base: None },
        };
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
        base: None,
    })
}
