//! One run of a suite, from the selected cases to the report: `suite` → `run` → `gate` →
//! `snapshot`, `report`.

mod base;
mod conclude;
mod merge;
mod notes;
#[cfg(feature = "http")]
mod pairwise;
pub mod plan;
mod question;
mod recording;
mod rescore;
mod resume;
mod shard;
mod start;
mod variants;

use std::{
    collections::{HashMap, HashSet},
    num::NonZeroUsize,
    sync::Arc,
};

pub use merge::merge;
use notes::Notes;
use recording::Recorded;
use shard::Identity;
pub use shard::{SHARD_NOTE, Slice};
use start::Origin;

use crate::{
    Digest,
    gate::{self, Baselines, Gate, Measurement, Planned, Policy, Sharding, TrialId},
    report::{Pairwise, PendingCheckout, Report, VariantReport},
    run::{Halt, Offset, RunFolder, Runner, TrialRecord},
    snapshot::{Changes, Mode, Snapshot, SnapshotFile},
    suite::{Agents, Case, Invalid, Package, Settings},
};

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
    pub capture: bool,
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
    folder: RunFolder,
    origin: Origin,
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
    let shards = request.slice.as_ref().map_or(0, |slice| slice.shard.count().get().into());
    let (folder, origin) = start::open(package, settings, shards)?;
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
        folder,
        origin,
        checkout,
        resumed_variants: HashMap::new(),
        variants: Vec::new(),
        pairwise: None,
    };
    session.identity = session.identify(spec.as_ref(), snapshots)?;
    let (mut runner, rescoring) = session.start(spec).map_err(|error| {
        let verb = if let Origin::Resumed = session.origin { "resume" } else { "start" };
        Invalid(format!("can't {verb} the run {}: {error}", session.folder.id))
    })?;
    let recorded = session.judge(&mut runner, rescoring).and_then(|recorded| {
        #[cfg(feature = "http")]
        if session.request.slice.is_none() {
            session.pairwise = session.compare_pairwise(&mut runner);
        }
        runner.check_interrupted().map(|()| recorded)
    });
    let calls = runner.calls().clone();
    drop(runner);
    Ok(session.conclude(recorded, &calls))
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
        runner.announce(self.likely_trials());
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
        let mut changes = Changes::find(old, cases, &self.notes.shapes, skipped.as_ref());
        changes.removed.retain(|id| slice.as_ref().is_none_or(|slice| slice.shard.holds(id)));
        changes
    }
}
