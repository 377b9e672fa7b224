//! The code that a run tested, and the grouping of runs by it.

use std::collections::HashMap;

use serde::Serialize;
use sqlx::FromRow;

use super::sql::Flag;

/// The code that a run tested.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, FromRow)]
pub struct Revision {
    /// The commit, unless the run was outside git.
    #[sqlx(rename = "commit_id")]
    pub commit: Option<String>,
    /// When the commit was made.
    pub committed: Option<i64>,
    /// The first line of the commit's message.
    pub subject: Option<String>,
    /// The branch.
    pub branch: Option<String>,
    /// Whether there were uncommitted changes.
    #[sqlx(try_from = "Flag")]
    pub dirty: bool,
    /// The pull request's number.
    pub pull_request: Option<i64>,
}

impl Revision {
    pub(crate) const COLUMNS: &str = "commit_id, committed, subject, branch, dirty, pull_request";

    /// Whether the branch is `main` or `master`.
    pub fn is_on_trunk(&self) -> bool {
        matches!(self.branch.as_deref(), Some("main" | "master"))
    }
}

/// Groups runs by commit. `runs` is oldest first, each with the digest of its code, and `of` gives
/// a run's revision and start.
///
/// The groups are in the order that the commits were made, so rerunning an old commit does not move
/// it. Uncommitted changes form a group after their commit's, and a run outside git is a group of
/// its own. A group keeps only the runs with the same code as its last run, since a mean over
/// different agents would describe none of them.
pub(super) fn by_commit<T>(runs: Vec<(String, T)>, of: fn(&T) -> (&Revision, i64)) -> Vec<Vec<T>> {
    let (mut groups, mut positions, mut first_runs) = (Vec::new(), HashMap::new(), HashMap::new());
    for (code, run) in runs {
        let (Revision { commit, committed, dirty, .. }, started) = of(&run);
        let next = groups.len();
        let (position, first_run) = match commit {
            None => (next, started),
            Some(commit) => (
                *positions.entry((commit.clone(), *dirty)).or_insert(next),
                *first_runs.entry(commit.clone()).or_insert(started),
            ),
        };
        if position == next {
            // Git has times only to the second, so the first run breaks ties.
            groups.push(((committed.unwrap_or(first_run) / 1000, first_run, *dirty), Vec::new()));
        }
        groups[position].1.push((code, run));
    }
    groups.sort_by_key(|(order, _)| *order);
    let of_last_code = |(_, runs): (_, Vec<(String, T)>)| {
        let last = runs.last().map(|(code, _)| code.clone()).unwrap_or_default();
        runs.into_iter().filter(|(code, _)| *code == last).map(|(_, run)| run).collect()
    };
    groups.into_iter().map(of_last_code).collect()
}
