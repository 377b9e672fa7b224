//! One run of a suite, from the selected cases to the report: `suite` → `run` → `gate` →
//! `snapshot`, `report`.

mod base;
mod conclude;
mod merge;
mod needs;
mod no_passes;
mod notes;
mod origin;
#[cfg(feature = "http")]
mod pairwise;
pub mod place;
pub mod plan;
mod question;
mod recording;
mod rescore;
mod resume;
mod shard;
mod snapshot_file;
mod start;
mod update;
mod variants;

use std::{
    collections::{HashMap, HashSet},
    num::NonZeroUsize,
    sync::Arc,
};

pub use merge::merge;
use notes::Notes;
use origin::Origin;
use recording::Recorded;
use resume::{Recheck, Watch};
use shard::Identity;
pub use shard::{SHARD_NOTE, Slice};
pub use snapshot_file::SnapshotFile;

use crate::{
    libtest::console::Output,
    run::{Estimate, Halt, Runner},
    suite::{Agents, Case, Invalid, Package, Settings},
};
use forge_harness_core::Digest;
use forge_harness_gate as gate;
use forge_harness_gate::{Baselines, Gate, Measurement, Planned, Policy, Sharding, TrialId};
use forge_harness_store::{
    journal::{Inputs, Offset, TrialRecord},
    report::{Pairwise, PendingCheckout, Report, VariantReport},
    runs::RunFolder,
    snapshot::{Changes, Snapshot},
};
use snapshot_file::Mode;

/// What the command line asks for.
pub struct Request {
    pub cases: Vec<Arc<Case>>,
    /// Whether they are not exactly the suite's.
    pub partial: bool,
    /// The shard that they are cut down to.
    pub slice: Option<Slice>,
    /// The suite's other cases, unless the filters ask for some by name.
    pub skipped: Option<HashSet<Arc<str>>>,
    pub test_threads: Option<NonZeroUsize>,
    /// The seed of the order in which to run them.
    pub shuffle: Option<u64>,
    pub output: Output,
}

impl Request {
    /// Tells one choice of cases from another, unless it is the whole suite.
    fn selection(&self) -> Option<Digest> {
        let ids = || self.cases.iter().fold(Digest::default(), |all, case| all.and(&*case.id));
        (self.partial || self.slice.is_some()).then(ids)
    }
}

struct Session<'a> {
    package: &'a Package,
    settings: &'a Settings,
    request: Request,
    agents: Agents,
    mode: Mode,
    /// The accepted snapshot.
    accepted: Option<Snapshot>,
    /// The base branch's, whose scores count in its place.
    base: Option<Snapshot>,
    /// What a shard shares with the others.
    identity: Option<Identity>,
    inputs: Inputs,
    folder: RunFolder,
    origin: Origin,
    /// What a resumed run has yet to make sure of.
    recheck: Option<Recheck>,
    watch: Option<Watch>,
    /// Until the runner takes it over.
    estimate: Estimate,
    checkout: PendingCheckout,
    gate: Gate,
    notes: Notes,
    /// The trials that each variant had finished before the run was resumed.
    resumed_variants: HashMap<Arc<str>, Vec<(TrialId, Measurement)>>,
    variants: Vec<VariantReport>,
    pairwise: Option<Pairwise>,
}

/// Runs the cases. All that can be found wrong without an agent call is found first.
pub fn run(package: &Package, settings: &Settings, request: Request) -> Result<Report, Invalid> {
    let checkout = PendingCheckout::start(&package.root, Mode::from_env().ci);
    let agents = Agents::find()?;
    let base = base::snapshot(package, settings)?;
    let committed = SnapshotFile::of(package).read()?;
    // As the file has it: what the base branch adds to `accepted` differs from slice to slice.
    let snapshots = committed.iter().chain(&base).filter(|_| request.slice.is_some());
    let snapshots = snapshots.map(ToString::to_string).fold(Digest::default(), Digest::and);
    let accepted = base::reviewed(committed, base.as_ref(), &request.cases);
    let spec = start::read_spec(package, settings)?;
    let only_judges = request.slice.is_some() || settings.base.is_some();
    let mode = if only_judges { Mode::from_env().only_judging() } else { Mode::from_env() };
    let inputs = resume::inputs(&request.cases, spec.as_ref(), &settings.gate, mode.afresh)
        .map_err(|error| Invalid(format!("can't find the test binary: {error}")))?;
    let inputs = Inputs { selection: request.selection(), ..inputs };
    let (folder, origin) = origin::open(package, settings, &request, inputs)?;
    let mut session = Session {
        package,
        settings,
        agents,
        mode,
        gate: new_gate(&request, agents, accepted.as_ref(), base.as_ref(), &settings.gate, mode),
        notes: Notes::new(request.cases.len()),
        request,
        accepted,
        base,
        identity: None,
        inputs,
        folder,
        origin,
        recheck: None,
        watch: None,
        estimate: Estimate::default(),
        checkout,
        resumed_variants: HashMap::new(),
        variants: Vec::new(),
        pairwise: None,
    };
    session.identity = session.identify(spec.as_ref(), snapshots)?;
    let (mut runner, rescoring) =
        session.start(spec).map_err(|error| session.cannot_start(error))?;
    let recorded = session.judge(&mut runner, rescoring).and_then(|recorded| {
        #[cfg(feature = "http")]
        if session.request.slice.is_none() {
            session.pairwise = session.compare_pairwise(&mut runner);
        }
        runner.check_interrupted().map(|()| recorded)
    });
    let calls = runner.calls().clone();
    drop(runner);
    match recorded {
        Err(Halt::Changed(why)) => Err(session.cannot_start(why)),
        recorded => Ok(session.conclude(recorded, &calls)),
    }
}

fn new_gate(
    request: &Request,
    agents: Agents,
    accepted: Option<&Snapshot>,
    base: Option<&Snapshot>,
    policy: &Policy,
    mode: Mode,
) -> Gate {
    // In CI nobody is there to see what a recording let through.
    let records = mode.afresh && !mode.ci && !request.partial && policy.reruns;
    let cases = request.cases.iter().map(|case| {
        let mut case = case.for_gate();
        if let Some(snapshot) = accepted {
            let line = base.and_then(|base| base.cases.get(&case.id));
            case.stored = line.or(snapshot.cases.get(&case.id)).map(|line| line.stored());
            // Recording is the way to make an added case a known failure.
            case.must_pass |= case.stored.is_none() && !records;
        }
        case
    });
    let snapshot =
        base.or(accepted).map(|old| gate::Snapshot { digest: old.digest(), steady: old.steady });
    let baselines = Baselines { live: agents.baseline_identity(), snapshot };
    let sharding = request.slice.as_ref().map_or(Sharding::Off, |it| Sharding::Slice(it.shard));
    Gate::new(
        cases.collect(),
        baselines,
        Policy { partial: request.partial, sharding, ..policy.clone() },
    )
}

impl Session<'_> {
    fn cannot_start(&self, why: impl std::fmt::Display) -> Invalid {
        let verb = if let Origin::Resumed = self.origin { "resume" } else { "start" };
        Invalid(format!("can't {verb} the run {}: {why}", self.folder.id))
    }

    fn judge(
        &mut self,
        runner: &mut Runner,
        rescoring: Option<Vec<Planned>>,
    ) -> Result<Recorded, Halt> {
        runner.set_up()?;
        if let Some(plan) = rescoring {
            self.rescore(runner, plan)?;
            return Ok(Recorded { decision: self.gate.decision(), snapshot: None });
        }
        self.recheck(runner)?;
        self.announce(runner)?;
        self.drive(runner)?;
        if self.request.slice.is_some() {
            return Ok(Recorded { decision: self.gate.decision(), snapshot: None });
        }
        let recorded = self.record(runner)?;
        self.try_variants(runner)?;
        Ok(recorded)
    }

    fn drive(&mut self, runner: &mut Runner) -> Result<(), Halt> {
        let notes = &mut self.notes;
        runner.drive(&mut self.gate, |trial| {
            notes.add(trial.planned.id.case, &trial.record, trial.offset)
        })
    }

    /// Counts a trial that is in the journal already.
    fn take_up(&mut self, case: usize, trial: &TrialRecord, offset: Offset) {
        let (id, measurement) =
            (TrialId { case, side: trial.side, number: trial.number }, trial.measurement());
        if let Some(variant) = &trial.variant {
            return self
                .resumed_variants
                .entry(variant.clone())
                .or_default()
                .push((id, measurement));
        }
        self.notes.add(case, trial, offset);
        self.estimate.count(id, &measurement);
        self.gate.observe(id, measurement);
    }

    fn positions(&self) -> HashMap<Arc<str>, usize> {
        self.request.cases.iter().map(|case| case.id.clone()).zip(0..).collect()
    }

    fn changes(&self) -> Changes {
        self.accepted.as_ref().map(|old| self.changes_since(old)).unwrap_or_default()
    }

    fn changes_since(&self, old: &Snapshot) -> Changes {
        let Request { cases, skipped, slice, .. } = &self.request;
        let mut changes = update::changes(old, cases, &self.notes.shapes, skipped.as_ref());
        changes.removed.retain(|id| slice.as_ref().is_none_or(|slice| slice.shard.holds(id)));
        changes
    }
}
