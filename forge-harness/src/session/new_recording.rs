//! Leaves a recording of a run that passed on a clean commit, or that recorded the snapshot.

use std::{
    collections::{BTreeMap, HashSet},
    io,
    sync::Arc,
};

use forge_harness_base::Repository;
use forge_harness_core::{Digest, whole_file};
use forge_harness_gate::{Caveat, Decision, Reason, Side, TrialId};
use forge_harness_store::{
    journal::{Journal, JournalOffset, ReplayResult},
    recording::{self, RecordedCase, RecordedTrial, Recording, RecordingHeader},
    report::Checkout,
    run::RunFolder,
    trials::{Entry, entries},
};

use super::{
    base,
    config::RunConfig,
    recordings::{self, FoundRecording},
    snapshot_trials::Judged,
    state::Session,
};
use crate::{
    run::{AsideTrials, EarlyStop, Replays},
    suite::Recordings,
};

/// How many trials of a noisy agent's case are kept, where there are as many and it needs no more.
const KEPT_TRIALS: u32 = 4;

pub fn leave(
    config: &RunConfig,
    run: &RunFolder,
    session: &mut Session,
    judged: &Judged,
    checkout: Option<&Checkout>,
) -> Result<(), EarlyStop> {
    let RunConfig { package, settings, request, insta, .. } = config;
    let commits = settings.run.recordings == Recordings::Git && insta.scope.is_some();
    let is_clean = checkout.is_some_and(|it| it.changes.is_none());
    let is_due =
        !request.partial && (is_clean || insta.scope.is_some() || judged.snapshot.is_some());
    let spend = session.runner.calls().spend();
    // A `#[baseline]` is the baseline of every run, unless `against` replaces it.
    let has_use = config.agents.baseline.is_none() || settings.run.against.is_some();
    let stores = settings.run.has_recordings() && !settings.run.sends_nothing();
    let has_calls = spend.calls + spend.cached_calls > 0;
    if !((is_due || commits)
        && stores
        && has_use
        && has_calls
        && is_sound(config, &judged.decision))
    {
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
    if commits { new.commit(session) } else { Ok(()) }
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

/// The trials that go into a recording.
struct NewRecording<'a> {
    config: &'a RunConfig<'a>,
    judged: &'a Judged,
    earlier: Option<&'a FoundRecording>,
    journal: Journal,
    cases: Vec<CaseTrials>,
    /// The trials that make up for what the run has too few of.
    further: AsideTrials,
}

struct CaseTrials {
    /// The candidate's first trials in the run's journal. None if one of them can't be replayed.
    offsets: Vec<JournalOffset>,
    needed: u32,
}

impl CaseTrials {
    /// The numbers of the further trials.
    fn lacking(&self) -> std::ops::Range<u32> {
        self.offsets.len() as u32..if self.offsets.is_empty() { 0 } else { self.needed }
    }
}

impl<'a> NewRecording<'a> {
    fn of(
        config: &'a RunConfig,
        run: &RunFolder,
        Session { runner, gate, .. }: &mut Session,
        judged: &'a Judged,
        earlier: Option<&'a FoundRecording>,
    ) -> Result<Self, EarlyStop> {
        let RunConfig { settings, request, snapshots, .. } = config;
        runner.context().journal.flush()?;
        let mut scored = vec![BTreeMap::new(); request.cases.len()];
        for entry in entries(run.open_journal()?, gate) {
            let Entry { id, offset, trial } = entry?;
            if id.side == Side::Candidate && trial.variant.is_none() && trial.score.is_some() {
                scored[id.case].insert(id.number, trial.can_be_replayed().then_some(offset));
            }
        }
        let is_steady = judged.snapshot.as_ref().or(snapshots.bar()).is_some_and(|it| it.steady);
        let first_trials = |(case, trials): (usize, BTreeMap<_, _>)| {
            let needed = gate.trials_to_replay(case);
            let kept = if is_steady { needed } else { needed.max(KEPT_TRIALS) };
            let offsets: Option<_> = trials.into_values().take(kept as usize).collect();
            CaseTrials { offsets: offsets.unwrap_or_default(), needed }
        };
        let cases: Vec<_> = scored.into_iter().enumerate().map(first_trials).collect();

        // A run without a base screens with fewer trials than a later one will replay. The further
        // ones start from the earlier recording, so they cost calls only where the agent has changed.
        let wants_more = settings.run.against.as_deref() != Some("off");
        let lacking = cases.iter().enumerate().filter(|_| wants_more);
        let lacking: Vec<_> = lacking
            .flat_map(|(case, it)| it.lacking().map(move |number| trial(case, number)))
            .collect();
        let is_usable = |case: usize| {
            earlier
                .is_some_and(|it| it.case(&request.cases[case].id, snapshots, settings).is_some())
        };
        // The earlier recording's first trials are its newest.
        let starts: Vec<_> = (cases.iter().enumerate())
            .map(|(case, it)| Some(it.lacking()).filter(|it| !it.is_empty() && is_usable(case)))
            .collect();
        let recorded =
            earlier.map(|it| recordings::by_number(it.recording.clone(), &request.cases));
        let fed = move |id: TrialId| {
            recorded.as_ref()?(trial(id.case, id.number - starts[id.case].as_ref()?.start))
        };
        let (spend, budget) = (runner.calls().spend(), runner.calls().settings().budget);
        let calls = (lacking.len() as u64 * spend.calls).div_ceil(gate.trials().max(1) as u64);
        let remote = if spend.remote_calls > 0 { calls } else { 0 };
        let may_call =
            if budget.admits(&spend, calls, remote).is_ok() { |_: &_| true } else { |_: &_| false };
        let further =
            AsideTrials::run(runner, Replays::new(Arc::new(fed), may_call), lacking.into_iter())?;
        Ok(Self { config, judged, earlier, journal: run.open_journal()?, cases, further })
    }

    /// `None` if the case has too few trials to be of use.
    fn case(&mut self, case: usize) -> Option<RecordedCase> {
        let (id, trials) = (&self.config.request.cases[case].id, &self.cases[case]);
        let own = trials.offsets.iter().map(|&offset| self.journal.trial(offset).ok());
        let further = trials.lacking().map(|number| self.further.get(trial(case, number)).ok()?);
        let trials = own.chain(further).map(|trial| RecordedTrial::of(trial?));
        let trials = trials.collect::<Option<Vec<_>>>().filter(|trials| !trials.is_empty())?;
        let mut recorded = RecordedCase::new(id.clone(), self.bars(id), trials);
        if self.judged.decision.cases[case].not_reached {
            recorded.made = self.earlier?.recording.case(id)?.made;
        }
        Some(recorded)
    }

    /// The bar that a case was judged by, and the one that the run leaves.
    fn bars(&self, id: &str) -> [Digest; 2] {
        let (snapshots, new) = (&self.config.snapshots, self.judged.snapshot.as_ref());
        let reviewed = || snapshots.reviewed_line(id).map(|(_, line)| line);
        let left = new.and_then(|new| new.cases.get(id)).or_else(reviewed);
        [snapshots.case(id), left].map(|line| recording::bar(line.map(|line| &line.candidate)))
    }

    /// Writes the recording beside the snapshot. A case's line stays while the agent replays it, so
    /// the file changes only where the agent does.
    fn commit(&mut self, session: &mut Session) -> Result<(), EarlyStop> {
        let RunConfig { package, settings, request, .. } = self.config;
        let path = package.committed_recording();
        let old = Recording::open(&path).ok().map(Arc::new);
        let old_case = |id: &str| old.as_ref()?.case(id);
        let is_current = |(case, it): &(usize, RecordedCase)| {
            it.age() < settings.run.recordings_expiry / 2
                && it.trials.len() as u32 >= self.cases[*case].needed
        };
        let current =
            request.cases.iter().enumerate().filter_map(|(at, it)| Some((at, old_case(&it.id)?)));
        let ids: Vec<_> = (current.filter(is_current))
            .flat_map(|(case, it)| {
                (0..it.trials.len() as u32).map(move |number| trial(case, number))
            })
            .collect();
        let mut unchanged: HashSet<_> = ids.iter().map(|id| id.case).collect();
        if let Some(old) = old.clone() {
            let replays = Replays::new(recordings::by_number(old, &request.cases), |_| false);
            let mut replayed = AsideTrials::run(&mut session.runner, replays, ids.iter().copied())?;
            for id in ids {
                if replayed.get(id)?.and_then(|trial| trial.replay) != Some(ReplayResult::Same) {
                    unchanged.remove(&id.case);
                }
            }
        }
        let skipped = request.skipped.iter().map(|case| (&*case.id, None));
        let run = request.cases.iter().enumerate().map(|(at, case)| (&*case.id, Some(at)));
        let cases =
            BTreeMap::from_iter(skipped.chain(run)).into_iter().filter_map(|(id, position)| {
                let Some(position) = position else { return old_case(id) };
                let Some(kept) = old_case(id).filter(|_| unchanged.contains(&position)) else {
                    return self.case(position);
                };
                let bars = Some(self.bars(id)).filter(|[_, left]| !kept.bars.contains(left));
                Some(RecordedCase { bars: bars.unwrap_or(kept.bars), ..kept })
            });
        let template = old.as_ref().map(|old| old.header.template.clone()).unwrap_or_default();
        let header = RecordingHeader { template, ..RecordingHeader::default() };
        let write = || -> io::Result<()> {
            std::fs::create_dir_all(path.with_file_name(""))?;
            whole_file::write_with(&path, |file| Recording::write(file, header, cases))
        };
        Ok(write()?)
    }
}

fn trial(case: usize, number: u32) -> TrialId {
    TrialId { case, side: Side::Candidate, number }
}
