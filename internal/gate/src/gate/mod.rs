//! The gate as its caller sees it: trials are planned, results come in, and a verdict comes out.

mod phases;

use forge_harness_core::Digest;
use phases::GatePhase;

use crate::{
    Baselines, CaseInfo, Decision, Depth, Edit, GateInputs, Measurement, Planned, Policy, Purpose,
    Side, SnapshotInfo, StoredCase, TrialId, bar,
    case_test::{DropTests, FixTests, SecondLook, reach},
    decide::TestResults,
    drift::DriftTest,
    experiment::{Experiment, Reach},
    queue::TrialQueue,
    recorder::Recorder,
    solid_cases::SolidCasesTest,
    suite_test::SuiteTest,
};

/// Plans trials and decides what their scores prove. See the [crate] for an example.
#[derive(Debug)]
pub struct Gate {
    experiment: Experiment,
    queue: TrialQueue,
    phase: GatePhase,
    drops: DropTests,
    fixes: FixTests,
    suite: SuiteTest,
    solid_cases: SolidCasesTest,
    drift: Option<DriftTest>,
    second_look: Option<SecondLook>,
    recorder: Recorder,
    /// The whole rounds that are run before the suite is tested.
    min_rounds: u32,
}

impl Gate {
    /// A gate with its screening planned. `policy` should be [valid](Policy::validate).
    pub fn new(cases: Vec<CaseInfo>, baselines: Baselines, policy: Policy) -> Self {
        let min_rounds = policy.fixed_rounds().unwrap_or(policy.effort.min_rounds());
        let experiment = Experiment::new(cases, baselines, policy);
        let mut gate = Self {
            drops: DropTests::new(&experiment),
            experiment,
            queue: TrialQueue::default(),
            phase: GatePhase::Drops,
            fixes: FixTests::default(),
            suite: SuiteTest::default(),
            solid_cases: SolidCasesTest::default(),
            drift: None,
            second_look: None,
            recorder: Recorder::IDLE,
            min_rounds,
        };
        for case in 0..gate.cases().len() {
            match gate.experiment.case(case).reach() {
                Reach::Unknown => gate.replay(case),
                _ => gate.plan_round(case, 1, Purpose::Screen),
            }
        }
        gate.advance();
        gate
    }

    /// A gate with no baseline, which only records. Run it, call [`record`](Self::record), and run
    /// it again. Of `policy` it takes only `record_trials`.
    pub fn for_recording(cases: Vec<CaseInfo>, policy: &Policy) -> Self {
        let policy = Policy { record_trials: policy.record_trials, ..Policy::default() };
        Self::new(cases, Baselines::default(), policy)
    }

    /// The cases, in the order that trials refer to.
    pub fn cases(&self) -> &[CaseInfo] {
        self.experiment.infos()
    }

    /// What the gate was made from.
    pub fn inputs(&self) -> GateInputs {
        let baselines = self.experiment.design.baselines.clone();
        GateInputs::new(self.cases().to_vec(), baselines, self.policy().clone())
    }

    /// The number of whole rounds, where it does not depend on the scores.
    pub fn fixed_rounds(&self) -> Option<u32> {
        self.policy().fixed_rounds()
    }

    /// Whether the live baseline runs every case, and not only those in doubt.
    pub fn runs_baseline_in_rounds(&self) -> bool {
        self.experiment.live_in_rounds
    }

    /// How many trials have been planned so far.
    pub fn trials(&self) -> usize {
        self.experiment.cases().flat_map(|case| Side::BOTH.map(|side| case.all(side).len())).sum()
    }

    /// The trials that can start now and were not handed out before.
    pub fn plan(&mut self) -> Vec<Planned> {
        self.queue.take_plan(&self.experiment)
    }

    /// Takes a trial's result, which may add trials to the plan.
    ///
    /// A journal can be replayed in any order and without asking for plans: a result that comes
    /// early waits until its trial is planned, and a second result for a trial is ignored.
    pub fn observe(&mut self, id: TrialId, measurement: Measurement) {
        self.queue.receive(&self.experiment, id, measurement);
        self.advance();
    }

    /// Adds the specs that a trial of the live baseline read at a git ref to what identifies it, so
    /// that accept entries lapse when one of those changes. The order of trials makes no difference.
    pub fn identify_baseline(&mut self, specs: &[Digest]) {
        if let (Some(live), [_, ..]) = (&mut self.experiment.design.baselines.live, specs) {
            let mut parts: Vec<_> = live.split('+').map(String::from).collect();
            parts.extend(specs.iter().map(Digest::to_string));
            parts[1..].sort();
            parts.dedup();
            *live = parts.join("+");
        }
    }

    /// Whether nothing is planned or in flight.
    pub fn is_finished(&self) -> bool {
        self.phase == GatePhase::Finished
    }

    /// The verdict on what was observed so far. Before the gate is finished that is `invalid`,
    /// unless a reject is already proven.
    pub fn decision(&self) -> Decision {
        let Self { experiment, drops, fixes, suite, solid_cases, .. } = self;
        let (drift, finished) = (self.drift.as_ref(), self.is_finished());
        TestResults { experiment, drops, fixes, suite, solid_cases, drift, finished }.decide()
    }

    /// Says which cases were edited since the snapshot, which only running them shows. A base judges
    /// what changed in place of the old lines, so a finished gate may plan more trials.
    pub fn mark_edited(&mut self, edits: impl IntoIterator<Item = (usize, Edit)>) {
        let changed = self.experiment.set_edits(edits);
        if changed && self.is_finished() && self.experiment.design.has_base_and_snapshot() {
            self.start_over();
            self.advance();
        }
    }

    /// Plans the candidate's trials for a snapshot of these cases. Run them like any others: they
    /// are evidence, so they may call for more trials and change the decision.
    ///
    /// Does nothing before the gate is finished, or with `reruns` off.
    pub fn record(&mut self, cases: impl IntoIterator<Item = usize>, depth: Depth) {
        if self.is_finished() && self.policy().reruns {
            self.recorder = Recorder::new(&self.experiment, cases.into_iter(), depth);
            self.phase = GatePhase::Recording;
            self.advance();
        }
    }

    /// The recorded cases whose lines are to be written: new and edited ones, those that are shown
    /// to have risen, and those that an accept entry lets fall. Every other line stays as it is.
    pub fn lines_to_replace(&self) -> Vec<usize> {
        bar::lines_to_replace(&self.experiment, &self.recorder, &self.fixes)
    }

    /// The same for a gate that was made [for recording](Self::for_recording), and so has not tested
    /// its trials against the `snapshot` that has these `lines`, one for each case.
    pub fn lines_to_replace_in(
        mut self,
        snapshot: SnapshotInfo,
        lines: impl IntoIterator<Item = Option<StoredCase>>,
    ) -> Vec<usize> {
        self.experiment.set_snapshot(snapshot, lines);
        self.lines_to_replace()
    }

    /// What a snapshot should hold for a case and side. `None` if the case was not measured.
    pub fn stored(&self, case: usize, side: Side) -> Option<StoredCase> {
        self.recorder.stored(&self.experiment.case(case), side)
    }

    /// Whether the candidate answered the same each time, in at least 3 trials of every case. A
    /// case that keeps its scores from a steady snapshot needs no such trials.
    pub fn is_steady(&self) -> bool {
        self.recorder.is_steady(&self.experiment)
    }

    /// How many of the candidate's trials a recording needs of a case, for its replays to be of use.
    pub fn trials_to_replay(&self, case: usize) -> u32 {
        let case = self.experiment.case(case);
        reach::trials_needed(&case, case.scored(Side::Candidate))
    }

    fn policy(&self) -> &Policy {
        &self.experiment.design.policy
    }
}
