//! Merges two branches' versions of a snapshot.

use std::{collections::BTreeSet, sync::Arc};

use forge_harness_core::Digest;
use forge_harness_gate::Verdict;

use super::{
    Fingerprint, FormerId, Snapshot, SnapshotCase, SnapshotCheck, UnknownCase, former_ids,
};

/// A three-way merge, case by case. Also returns the cases that both sides changed, for each of
/// which the higher bar stays.
pub fn merge(
    base: Option<&Snapshot>,
    ours: &Snapshot,
    theirs: &Snapshot,
) -> (Snapshot, Vec<Arc<str>>) {
    let (mut base, mut ours, mut theirs) = (base.cloned(), ours.clone(), theirs.clone());
    if let Some(base) = &mut base {
        follow_renames(&ours, base, &mut theirs);
        follow_renames(&theirs, base, &mut ours);
    }
    let (base, ours, theirs) = (base.as_ref(), &ours, &theirs);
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
    let merged_models = match base.map(|base| &base.models) {
        Some(models) if *models == ours.models => theirs.models.clone(),
        Some(models) if *models == theirs.models => ours.models.clone(),
        _ => &ours.models | &theirs.models,
    };
    let merged = Snapshot {
        cases: cases.collect(),
        verdict: if ours.verdict == theirs.verdict { ours.verdict } else { Verdict::Hold },
        steady: ours.steady && theirs.steady,
        models: merged_models,
        baseline,
        candidate,
    };
    (merged, contested)
}

/// Gives the lines of `base` and `other` the ids that they have in `renamed`. Otherwise a line that
/// `other` raised would stay under its old id, and be dropped as that of a removed case.
fn follow_renames(renamed: &Snapshot, base: &mut Snapshot, other: &mut Snapshot) {
    let new = renamed.cases.iter().filter(|(id, _)| !base.cases.contains_key(*id));
    let unknown = new.map(|(id, line)| UnknownCase {
        id: id.clone(),
        digests: [line.row; 2],
        has_row: line.asked == Some(Fingerprint::Fixed(Digest::default())),
        reads_id: false,
    });
    let ids = renamed.cases.keys().map(|id| &**id).collect();
    let found = former_ids(base, &ids, unknown.collect());
    for (id, line) in &renamed.cases {
        let former = match found.get(id) {
            Some(FormerId::Known(former)) => former,
            Some(FormerId::OneOf(any)) => {
                let fits =
                    |it: &&Arc<str>| base.cases.get(*it).is_some_and(|it| is_alike(it, line));
                let [only] = Vec::from_iter(any.iter().filter(fits))[..] else { continue };
                only
            }
            None => continue,
        };
        if other.cases.contains_key(former) && !other.cases.contains_key(id) {
            for cases in [&mut base.cases, &mut other.cases] {
                let moved = cases.remove(former);
                cases.extend(moved.map(|line| (id.clone(), line)));
            }
        }
    }
}

/// Whether two lines are of cases that ask and check the same.
fn is_alike(a: &SnapshotCase, b: &SnapshotCase) -> bool {
    let check = |it: &SnapshotCheck| (it.stored.id.clone(), it.arguments);
    (a.row, a.asked) == (b.row, b.asked)
        && a.checks.iter().map(check).eq(b.checks.iter().map(check))
}

fn higher_bar<'a>(a: &'a SnapshotCase, b: &'a SnapshotCase) -> &'a SnapshotCase {
    let bar = |case: &SnapshotCase| (case.candidate.mean, case.candidate.trials);
    if bar(a) > bar(b) { a } else { b }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two rows of `task`, and a task without rows. The first row and that task pass `passed` trials.
    fn snapshot(task: &str, rowless: &str, passed: u32) -> Snapshot {
        let text = format!(
            "forge-harness 1\nverdict hold\ncandidate agent\n\
             {task}::a | candidate {passed}/3 | @00000000000a\n\
             {task}::b | candidate 3/3 | @00000000000b\n\
             {rowless} | candidate {passed}/3 | @00000000000c asked @000000000001\n"
        );
        text.parse().unwrap()
    }

    #[test]
    fn a_line_that_one_side_changed_gets_the_id_that_the_other_gave_it() {
        for (before, after) in [(0, 3), (3, 0)] {
            let base = snapshot("old", "greets", before);
            let renamed = snapshot("new", "welcomes", before);
            let changed = snapshot("old", "greets", after);
            let both = (snapshot("new", "welcomes", after), vec![]);
            assert_eq!(merge(Some(&base), &renamed, &changed), both);
            assert_eq!(merge(Some(&base), &changed, &renamed), both);
        }
    }
}
