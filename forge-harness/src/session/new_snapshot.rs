//! Makes a run's snapshot from its recorded trials and from the lines that stay.

use std::sync::Arc;

use forge_harness_gate::{Gate, Side, SnapshotInfo, Verdict};
use forge_harness_store::{
    snapshot::{ObservedCase, Snapshot, SnapshotCase},
    trials::TrialNotes,
};

use super::{config::RunConfig, state::Session};
use crate::suite::{Agents, SuiteCase};

/// A snapshot with a new line for every case. `None` if a case was not measured.
pub fn whole(
    gate: &Gate,
    (cases, notes): (&[Arc<SuiteCase>], &TrialNotes),
    agents: Agents,
    verdict: Verdict,
) -> Option<Snapshot> {
    let lines =
        cases.iter().zip(&notes.observed).enumerate().map(|(position, (case, observed))| {
            Some((case.id.clone(), new_line(gate, position, case, observed, agents)?))
        });
    Some(Snapshot {
        verdict: if verdict == Verdict::Promote { verdict } else { Verdict::Hold },
        baseline: agents.baseline.map(|agent| agent.name.into()),
        candidate: agents.candidate.name.into(),
        steady: gate.is_steady(),
        models: notes.models.clone(),
        cases: lines.collect::<Option<_>>()?,
    })
}

/// The suite's snapshot after a run. Only the lines that the gate names are replaced.
pub fn of_run(config: &RunConfig, session: &Session, verdict: Verdict) -> Option<Snapshot> {
    let (RunConfig { request, snapshots, agents, .. }, gate) = (config, &session.gate);
    let mut new = whole(gate, (&request.cases, &session.notes), *agents, verdict)?;
    let Some(old) = &snapshots.accepted else { return Some(new) };
    let replaced = gate.lines_to_replace();

    let mut others = if request.partial { old.cases.clone() } else { Default::default() };
    let mut kept_lines_are_steady = true;
    for (position, case) in request.cases.iter().enumerate() {
        let line = snapshots.reviewed_line(&case.id);
        line.inspect(|(former, _)| drop(others.remove(*former)));
        match line {
            _ if replaced.binary_search(&position).is_ok() => {}
            Some((_, line)) => {
                kept_lines_are_steady &= line.candidate.min == line.candidate.max;
                let row = if case.has_digest(line.row) { case.digest() } else { line.row };
                new.cases.insert(case.id.clone(), SnapshotCase { row, ..line.clone() });
            }
            // An added case that was not recorded has too few trials for a line.
            None => drop(new.cases.remove(&case.id)),
        }
    }
    new.cases.append(&mut others);

    // The header changes with a line, so that an unchanged agent's file stays the same.
    if request.partial || replaced.is_empty() {
        new.verdict = old.verdict;
    }
    if request.partial || !config.insta.records_all() {
        new.models.retain(|_| !replaced.is_empty());
        new.models.extend(old.models.iter().cloned());
    } else if replaced.is_empty() && new.models.is_subset(&old.models) {
        new.models.clone_from(&old.models);
    }
    new.steady = match (request.partial, replaced.is_empty()) {
        (false, false) => new.steady && (old.steady || kept_lines_are_steady),
        (false, true) if config.insta.records_all() => new.steady && old.steady,
        _ => old.steady,
    };
    Some(new)
}

/// Puts back the lines of `old` that a [whole] recording has no reason to replace.
pub fn keep_lines(new: &mut Snapshot, old: &Snapshot, gate: Gate, cases: &[Arc<SuiteCase>]) {
    let line = |case: &SuiteCase| old.cases.get(&case.id).filter(|line| case.has_digest(line.row));
    let stored = cases.iter().map(|case| line(case).map(SnapshotCase::stored));
    let info = SnapshotInfo { digest: old.digest(), steady: old.steady };
    let replaced = gate.lines_to_replace_in(info, stored);
    for (position, case) in cases.iter().enumerate() {
        if let Some(line) = line(case).filter(|_| replaced.binary_search(&position).is_err()) {
            new.steady &= line.candidate.min == line.candidate.max;
            new.cases.insert(case.id.clone(), SnapshotCase { row: case.digest(), ..line.clone() });
        }
    }
}

fn new_line(
    gate: &Gate,
    position: usize,
    case: &SuiteCase,
    observed: &ObservedCase,
    agents: Agents,
) -> Option<SnapshotCase> {
    let stored = gate.stored(position, Side::Candidate)?;
    // The base's scores are left out, as it is another agent on every branch.
    let baseline = agents.baseline.and_then(|_| gate.stored(position, Side::Baseline));
    Some(SnapshotCase {
        candidate: stored.total,
        baseline: baseline.map(|stored| stored.total),
        checks: stored.checks.into_iter().map(|check| observed.describe(check)).collect(),
        row: case.digest(),
        asked: observed.asked(),
    })
}
