//! Finds the line that a snapshot has for a case under another id.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
    sync::Arc,
};

use forge_harness_core::Digest;

use super::{Fingerprint, Snapshot};

/// A case that the snapshot has no line for.
pub struct UnknownCase {
    /// Its id.
    pub id: Arc<str>,
    /// The digest that its line would have, and the one that 0.1.0 would have written.
    pub digests: [Digest; 2],
    /// Whether its task has rows.
    pub has_row: bool,
    /// Whether its task reads its row's id, so that equal rows are not interchangeable.
    pub reads_id: bool,
}

/// What can be told of a case's former id without running it.
#[derive(Clone, Debug, PartialEq)]
pub enum FormerId {
    /// It had this one.
    Known(Arc<str>),
    /// It may have had one of these. Only what it asks and checks can tell.
    OneOf(Arc<[Arc<str>]>),
}

/// The former ids of the `unknown` cases that may have one. `ids` are those of the whole suite.
pub fn former_ids(
    snapshot: &Snapshot,
    ids: &HashSet<&str>,
    unknown: Vec<UnknownCase>,
) -> HashMap<Arc<str>, FormerId> {
    let orphans = snapshot.cases.iter().filter(|(id, _)| !ids.contains(&***id));
    let lines: Vec<_> = orphans.map(|(id, line)| Entry::of_line(id, line.row)).collect();
    let stored: HashSet<_> = lines.iter().map(|line| line.digest).collect();
    let cases = unknown.iter().map(|UnknownCase { id, digests: [new, old], has_row, reads_id }| {
        let digest = if stored.contains(old) { *old } else { *new };
        Entry { id, digest, has_row: *has_row, reads_id: *reads_id }
    });
    let mut pairing = Pairing { lines, cases: cases.collect(), found: HashMap::new() };

    // From the strongest evidence to the weakest. First the task's module was renamed.
    pairing.by(|it| (it.digest, last_part(parent(it.id)), last_part(it.id)), only_pair);
    // The task was renamed. Several tasks may run over the same rows.
    pairing.by(
        |it| (it.digest, last_part(it.id)),
        |lines, cases| only_pair(lines, cases).or_else(|| any_of_rows(lines, cases)),
    );
    // The row's id changed.
    pairing.by(|it| (it.digest, parent(it.id)), equal_rows);
    // Both changed.
    pairing.by(
        |it| it.digest,
        |lines, cases| {
            let has_row = cases.iter().all(|case| case.has_row);
            only_pair(lines, cases).filter(|_| has_row).or_else(|| any_of_rows(lines, cases))
        },
    );
    // The task was renamed and the case edited: one task is gone, and a new one has its row's id.
    let old_tasks: HashSet<_> = snapshot.cases.keys().map(|id| parent(id)).collect();
    let new_tasks: HashSet<_> = ids.iter().map(|id| parent(id)).collect();
    let is_gone_or_new =
        |it: &Entry| !old_tasks.contains(parent(it.id)) || !new_tasks.contains(parent(it.id));
    pairing.by(
        |it| last_part(it.id),
        |lines, cases| {
            only_pair(lines, cases).filter(|_| lines.iter().chain(cases).all(is_gone_or_new))
        },
    );

    // Tasks without rows have much the same digest, and are known by their question.
    let Pairing { lines, cases, mut found } = pairing;
    let has_question = |id: &&Arc<str>| matches!(snapshot.cases[*id].asked, Some(Fingerprint::Fixed(it)) if it != Digest::default());
    let asking: Arc<[_]> = lines.iter().map(|line| line.id).filter(has_question).cloned().collect();
    let without_rows = cases.iter().filter(|case| !case.has_row && !asking.is_empty());
    found.extend(without_rows.map(|case| (case.id.clone(), FormerId::OneOf(asking.clone()))));
    found
}

/// A line without a case, or a case without a line.
#[derive(Clone, Copy)]
struct Entry<'a> {
    id: &'a Arc<str>,
    digest: Digest,
    has_row: bool,
    reads_id: bool,
}

impl<'a> Entry<'a> {
    fn of_line(id: &'a Arc<str>, digest: Digest) -> Self {
        Self { id, digest, has_row: false, reads_id: false }
    }
}

/// The lines and cases that are still unpaired, and the pairs.
struct Pairing<'a> {
    lines: Vec<Entry<'a>>,
    cases: Vec<Entry<'a>>,
    found: HashMap<Arc<str>, FormerId>,
}

/// A former id for each of a group's first cases. `None` leaves the group to weaker evidence.
type Pairs = Option<Vec<FormerId>>;

impl<'a> Pairing<'a> {
    /// Groups lines and cases by `key`, and has `pair` decide on each group that has both.
    fn by<K: Hash + Eq>(
        &mut self,
        key: impl Fn(&Entry<'a>) -> K,
        pair: impl Fn(&[Entry], &[Entry]) -> Pairs,
    ) {
        let mut groups: HashMap<K, (Vec<_>, Vec<_>)> = HashMap::new();
        for line in &self.lines {
            groups.entry(key(line)).or_default().0.push(*line);
        }
        for case in &self.cases {
            groups.entry(key(case)).and_modify(|group| group.1.push(*case));
        }
        let mut taken = HashSet::new();
        for (lines, cases) in groups.values().filter(|(_, cases)| !cases.is_empty()) {
            let pairs = pair(lines, cases).unwrap_or_default();
            let used =
                if let [FormerId::OneOf(all), ..] = &pairs[..] { all.len() } else { pairs.len() };
            taken.extend(lines.iter().take(used).map(|line| line.id));
            self.found.extend(cases.iter().map(|case| case.id.clone()).zip(pairs));
        }
        self.lines.retain(|line| !taken.contains(line.id));
        self.cases.retain(|case| !self.found.contains_key(case.id));
    }
}

fn only_pair(lines: &[Entry], cases: &[Entry]) -> Pairs {
    let ([line], [_]) = (lines, cases) else { return None };
    Some(vec![FormerId::Known(line.id.clone())])
}

/// Equal rows of one task are the same question, so any of their lines serves any of them.
fn equal_rows(lines: &[Entry], cases: &[Entry]) -> Pairs {
    let is_one = lines.len() == 1 && cases.len() == 1;
    let are_equal = cases.iter().all(|case| case.has_row && (is_one || !case.reads_id));
    let pairs = lines.iter().zip(cases).map(|(line, _)| FormerId::Known(line.id.clone()));
    are_equal.then(|| pairs.collect())
}

fn any_of_rows(lines: &[Entry], cases: &[Entry]) -> Pairs {
    let any = FormerId::OneOf(lines.iter().map(|line| line.id.clone()).collect());
    cases.iter().all(|case| case.has_row).then(|| vec![any; cases.len()])
}

/// The task of a row, or the module of a task.
fn parent(id: &str) -> &str {
    id.rsplit_once("::").map_or("", |(parent, _)| parent)
}

fn last_part(id: &str) -> &str {
    id.rsplit_once("::").map_or(id, |(_, last)| last)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Both are words such as `task::id=row`, and `task=` for a task without rows.
    fn renames(before: &str, after: &str) -> String {
        let parts = |word| str::split_once(word, '=').unwrap();
        let lines = before.split(' ').map(parts).map(|(id, row)| {
            let asked = if row.is_empty() { " asked @000000000001" } else { "" };
            format!("{id} | candidate 3/3 | @{}{asked}\n", Digest::of(row))
        });
        let header = "forge-harness 1\nverdict hold\ncandidate agent\n".to_owned();
        let snapshot: Snapshot = (header + &String::from_iter(lines)).parse().unwrap();
        let cases = || after.split(' ').map(parts);
        let unknown = cases().filter(|(id, _)| !snapshot.cases.contains_key(*id));
        let unknown = unknown.map(|(id, row)| UnknownCase {
            id: id.into(),
            digests: [Digest::of(row); 2],
            has_row: !row.is_empty(),
            reads_id: row == "by_id",
        });
        let found = former_ids(&snapshot, &cases().map(|it| it.0).collect(), unknown.collect());
        let shown = cases().filter_map(|(id, _)| match found.get(id)? {
            FormerId::Known(former) => Some(format!("{former}>{id}")),
            FormerId::OneOf(any) => Some(format!("{}?{id}", any.join("|"))),
        });
        Vec::from_iter(shown).join(" ")
    }

    #[test]
    fn a_row_is_followed_through_a_new_task_name_a_new_id_or_both() {
        assert_eq!(renames("t::a=x t::b=y", "u::a=x u::b=y"), "t::a>u::a t::b>u::b");
        assert_eq!(renames("t::a=x t::b=y", "t::a=x t::c=y"), "t::b>t::c");
        assert_eq!(renames("t::a=x t::b=y", "u::b=x u::a=y"), "t::a>u::b t::b>u::a");
        assert_eq!(renames("t::a=x t::b=y", "t::a=x t::c=z"), "");
    }

    #[test]
    fn a_line_whose_case_is_still_there_is_not_taken() {
        assert_eq!(renames("t::a=x", "t::a=x t::b=x u::a=x"), "");
    }

    #[test]
    fn tasks_over_the_same_rows_keep_their_own_lines_or_have_to_run() {
        assert_eq!(renames("t::a=x u::a=x", "t::a=x v::a=x"), "u::a>v::a");
        assert_eq!(renames("t::a=x u::a=x", "u::b=x t::b=x"), "u::a>u::b t::a>t::b");
        assert_eq!(renames("t::a=x u::a=x", "m::u::a=x m::t::a=x"), "u::a>m::u::a t::a>m::t::a");
        assert_eq!(renames("t::a=x u::a=x", "v::a=x w::a=x"), "t::a|u::a?v::a t::a|u::a?w::a");
    }

    #[test]
    fn duplicate_rows_take_a_line_each_unless_the_task_reads_their_ids() {
        assert_eq!(renames("t::a=x t::b=x", "u::b=x u::a=x"), "t::b>u::b t::a>u::a");
        assert_eq!(renames("t::a=x t::b=x", "t::c=x t::d=x t::e=x"), "t::a>t::c t::b>t::d");
        assert_eq!(renames("t::a=by_id t::b=by_id", "t::c=by_id"), "t::a|t::b?t::c");
    }

    #[test]
    fn an_edited_row_is_followed_only_from_a_task_that_is_gone_to_a_new_one() {
        assert_eq!(renames("t::a=x t::b=y", "u::a=x u::b=z"), "t::a>u::a t::b>u::b");
        assert_eq!(renames("t::a=x t::b=y", "t::a=x u::b=z"), "");
    }

    #[test]
    fn a_task_without_rows_has_to_run_unless_only_its_module_changed() {
        assert_eq!(renames("t= u=", "m::u= m::t="), "u>m::u t>m::t");
        assert_eq!(renames("t= u= r::a=x", "t= v="), "u?v");
    }
}
