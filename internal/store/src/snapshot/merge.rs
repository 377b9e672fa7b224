use std::{collections::BTreeSet, sync::Arc};

use forge_harness_gate::Verdict;

use super::{Snapshot, SnapshotCase};

/// A three-way merge, case by case. Also returns the cases that both sides changed, for each of
/// which the higher bar stays.
pub fn merge(
    base: Option<&Snapshot>,
    ours: &Snapshot,
    theirs: &Snapshot,
) -> (Snapshot, Vec<Arc<str>>) {
    let mut contested = Vec::new();
    let ids: BTreeSet<_> = ours.cases.keys().chain(theirs.cases.keys()).collect();
    let cases = ids.into_iter().filter_map(|id| {
        let was = base.and_then(|base| base.cases.get(id));
        let case = match (ours.cases.get(id), theirs.cases.get(id)) {
            (our, their) if our == was => their,
            (our, their) if their == was || their == our => our,
            (our, their) => {
                contested.push(id.clone());
                // An edit wins over a removal, so that the next run asks for the removal's review.
                [their, our].into_iter().flatten().reduce(higher_bar)
            }
        };
        Some((id.clone(), case?.clone()))
    });
    let names = |snapshot: &Snapshot| (snapshot.baseline.clone(), snapshot.candidate.clone());
    let (baseline, candidate) =
        names(if base.map(names) == Some(names(ours)) { theirs } else { ours });
    let merged = Snapshot {
        cases: cases.collect(),
        verdict: if ours.verdict == theirs.verdict { ours.verdict } else { Verdict::Hold },
        steady: ours.steady && theirs.steady,
        baseline,
        candidate,
    };
    (merged, contested)
}

fn higher_bar<'a>(a: &'a SnapshotCase, b: &'a SnapshotCase) -> &'a SnapshotCase {
    let bar = |case: &SnapshotCase| (case.candidate.mean, case.candidate.trials);
    if bar(a) > bar(b) { a } else { b }
}
