//! The gate, driven through its public interface by scripted agents.

mod accepts;
mod bar;
mod base;
mod bisect;
mod cached;
mod errors;
mod invalid;
mod measure;
mod order;
mod policies;
mod replays;
mod shards;
mod snapshots;
mod verdicts;

use forge_harness_core::Digest;

use super::*;

fn cases(count: usize) -> Vec<CaseInfo> {
    (0..count).map(|case| CaseInfo::new(format!("case_{case}"))).collect()
}

fn critical_case() -> Vec<CaseInfo> {
    vec![CaseInfo { critical: true, ..CaseInfo::new("case_0") }]
}

fn check(name: &str, score: f64) -> CheckScore {
    let id = CheckId { name: name.into(), ordinal: 1 };
    CheckScore { id, weight: 1.0, critical: false, score, passed: score >= 1.0 }
}

fn checks(checks: impl Into<Vec<CheckScore>>) -> Scores {
    Scores { checks: checks.into(), ..Scores::default() }
}

fn graded(score: f64) -> Measurement {
    checks([check("judge", score)]).into()
}

fn passes(passed: bool) -> Measurement {
    Scores::pass_or_fail("equals", passed).into()
}

fn is_candidate(id: TrialId) -> bool {
    id.side == Side::Candidate
}

/// Runs all that the gate plans, and returns those trials.
fn serve(gate: &mut Gate, mut agent: impl FnMut(TrialId) -> Measurement) -> Vec<Planned> {
    let mut served = Vec::new();
    while !gate.is_finished() {
        let plan = gate.plan();
        assert!(!plan.is_empty(), "the gate is stuck");
        for trial in &plan {
            gate.observe(trial.id, agent(trial.id));
        }
        served.extend(plan);
    }
    served
}

fn decide(
    cases: Vec<CaseInfo>,
    baselines: Baselines,
    policy: Policy,
    agent: impl FnMut(TrialId) -> Measurement,
) -> Decision {
    let mut gate = Gate::new(cases, baselines, policy);
    serve(&mut gate, agent);
    gate.decision()
}

fn live() -> Baselines {
    Baselines::live("old")
}

fn against_stored(
    (cases, baselines): (Vec<CaseInfo>, Baselines),
    agent: impl FnMut(TrialId) -> Measurement,
) -> Decision {
    decide(cases, baselines, Policy::default(), agent)
}

fn against_live(count: usize, agent: impl FnMut(TrialId) -> Measurement) -> Decision {
    decide(cases(count), live(), Policy::default(), agent)
}

/// At `quick` screening is one trial a side, so a scripted agent knows what each trial is for.
fn quickly(count: usize, agent: impl FnMut(TrialId) -> Measurement) -> Decision {
    decide(cases(count), live(), Policy { effort: Effort::Quick, ..Policy::default() }, agent)
}

/// The same cases and snapshot, with a base.
fn with_base((cases, baselines): (Vec<CaseInfo>, Baselines)) -> (Vec<CaseInfo>, Baselines) {
    (cases, Baselines::with_base(BaseInfo::default(), baselines.snapshot))
}

/// Passes half the trials of case 0, and all of the others. Its snapshot is not steady.
fn flaky(id: TrialId) -> Measurement {
    passes(id.case > 0 || id.number.is_multiple_of(2))
}

/// Records an agent, and returns the cases and baselines that its snapshot gives, as rounded there.
fn recorded(
    count: usize,
    mut agent: impl FnMut(TrialId) -> Measurement,
) -> (Vec<CaseInfo>, Baselines) {
    let mut gate = Gate::new(cases(count), Baselines::default(), Policy::default());
    serve(&mut gate, &mut agent);
    gate.record(0..count, Depth::Full);
    serve(&mut gate, &mut agent);
    let mut cases = cases(count);
    for (index, case) in cases.iter_mut().enumerate() {
        let mut stored = gate.stored(index, Side::Candidate).unwrap();
        for tally in stored.checks.iter_mut().map(|c| &mut c.tally).chain([&mut stored.total]) {
            for number in [&mut tally.mean, &mut tally.min, &mut tally.max, &mut tally.spread] {
                *number = (*number * 1e4).round() / 1e4;
            }
        }
        case.stored = Some(stored);
    }
    let snapshot = SnapshotInfo { digest: Digest::of("first"), steady: gate.is_steady() };
    (cases, Baselines { snapshot: Some(snapshot), ..Baselines::default() })
}

fn regression(against: Against, check: &str) -> Finding {
    Finding::Regressed(Box::new(Regression { against, checks: vec![check.to_owned()] }))
}
