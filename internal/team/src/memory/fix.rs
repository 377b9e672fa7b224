//! What fixed a failure. It is computed at each search, so that a run that arrives late counts.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use anyhow::Result;
use forge_harness_core::{Git, redact};
use forge_harness_store::{escape, loops::Iteration};
use serde::Serialize;
use sqlx::FromRow;

use super::content::changed_lines;
use crate::database::{
    Database, Revision,
    sql::{statement, text},
};

const MAX_DIFF_CHARACTERS: usize = 4000;

/// The last time that a failure went away. It has a run that passed, an iteration, or both.
#[derive(Clone, Debug, Serialize)]
pub struct Fix {
    /// The run in which the failure was gone.
    pub passed: Option<PassingRun>,
    /// The last committed iteration that aimed at the case while it was failing.
    pub iteration: Option<FixingIteration>,
    /// Whether the failure was seen again on that run's branch.
    pub came_back: bool,
}

/// A run in which the case mostly passed, on the branch where it had failed and with other code.
#[derive(Clone, Debug, Serialize, FromRow)]
pub struct PassingRun {
    /// The run's key.
    pub run: i64,
    /// When the run started.
    pub started: i64,
    /// The code that it tested.
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub revision: Revision,
    /// How many of the case's trials passed.
    pub passed: i64,
    /// How many trials the case had.
    pub trials: i64,
    /// The commit of the last run that failed.
    #[sqlx(skip)]
    pub failed_at: Option<String>,
    /// The diff between the two commits, after [`Hit::read_diff`](super::Hit::read_diff).
    #[sqlx(skip)]
    pub diff: Option<String>,
}

/// An iteration of an improve loop.
#[derive(Clone, Debug, Serialize)]
pub struct FixingIteration {
    /// The loop's key.
    pub loop_key: i64,
    /// The loop's id.
    pub loop_id: String,
    /// When the loop started.
    pub started: i64,
    /// The iteration's number.
    pub number: i64,
    /// The iteration's commit.
    pub commit: String,
    /// The cases that it aimed at.
    pub aims: Vec<String>,
    /// Its edit of the spec.
    pub diff: Option<String>,
    /// Whether the code that passed is known to have that edit. A loop's branch may never be merged.
    pub confirmed: bool,
}

/// The case's result in one run.
#[derive(FromRow)]
struct CaseRun {
    #[sqlx(flatten)]
    result: PassingRun,
    /// Equal between runs of the same code.
    code: String,
    /// Set if this run showed the failure in question.
    sighting: Option<i64>,
}

/// A period in which the case failed on one branch, up to the run that ended it.
struct FailingPeriod {
    start: i64,
    end: PassingRun,
    /// Whether the failure was seen on that branch again.
    came_back: bool,
}

impl Fix {
    /// The iteration, unless the case passed on code that may lack its edit.
    pub fn edit(&self) -> Option<&FixingIteration> {
        self.iteration.as_ref().filter(|it| it.confirmed || self.passed.is_none())
    }

    /// Asks git for the diff from the commit that failed to the one that passed, without snapshots.
    /// The diff also shows whether the iteration's edit was merged, even if it was squashed.
    pub(super) fn read_diff(&mut self, repo: &Path) {
        let Some(passed) = &mut self.passed else { return };
        let (Some(old), Some(new)) = (&passed.failed_at, &passed.revision.commit) else { return };
        let git = Git::at(repo);
        let resolve =
            |id| git.run("rev-parse --verify --end-of-options", &[&format!("{id}^{{commit}}")]);
        let (false, Ok(old), Ok(new)) = (passed.revision.dirty, resolve(old), resolve(new)) else {
            return;
        };
        let words = "--no-literal-pathspecs diff --no-color --no-ext-diff --no-textconv";
        let diff = git.run(words, &[&old, &new, &"--", &":!*.snap"]).ok();
        if let (Some(it), Some(whole)) = (&mut self.iteration, &diff) {
            let whole: HashSet<_> = whole.lines().map(str::trim_end).collect();
            let edit = changed_lines(it.diff.as_deref().unwrap_or_default());
            it.confirmed |=
                !edit.is_empty() && edit.iter().all(|line| whole.contains(line.trim_end()));
        }
        passed.diff = diff
            .filter(|diff| !diff.is_empty())
            .map(|diff| escape::clip(&redact(&diff), MAX_DIFF_CHARACTERS).into());
    }
}

/// What fixed the failure with the key `memory`, if anything has.
pub async fn find(
    db: &Database,
    memory: i64,
    suite: i64,
    case: &str,
    first_seen: i64,
) -> Result<Option<Fix>> {
    let period = last_failing_period(&case_runs(db, memory, suite, case).await?);
    let since = period.as_ref().map_or(first_seen, |period| period.start);
    let mut iterations = committed_iterations(db, suite, case, since).await?;
    let came_back = period.as_ref().is_some_and(|period| period.came_back);
    let mut passed = period.map(|period| period.end);
    if let Some(end) = passed.as_ref().map(|run| run.started) {
        // If the failure came back and a loop then addressed it, that loop is the newer fix.
        if came_back && iterations.last().is_some_and(|it| it.started > end) {
            passed = None;
        } else {
            iterations.retain(|it| it.started <= end);
        }
    }
    let mut iteration = iterations.pop();
    if let (Some(it), Some(PassingRun { revision, .. })) = (&mut iteration, &passed) {
        it.confirmed = !revision.dirty && revision.commit.as_ref() == Some(&it.commit);
    }
    // A loop's branch may not be merged yet, so a failure after the loop has not come back.
    let came_back = came_back && passed.is_some();
    Ok((passed.is_some() || iteration.is_some()).then_some(Fix { passed, iteration, came_back }))
}

/// The runs that measured a case, oldest first.
async fn case_runs(db: &Database, memory: i64, suite: i64, case: &str) -> Result<Vec<CaseRun>> {
    let sql = format!(
        "SELECT x.run, r.started, r.code, {}, x.passed, x.trials, g.source AS sighting FROM cases c \
         JOIN results x ON x.suite = c.suite AND x.number = c.number JOIN runs r ON r.key = x.run \
         LEFT JOIN sightings g ON g.memory = $1 AND g.source = r.key \
         WHERE c.suite = $2 AND c.id = $3 ORDER BY r.started, r.key",
        Revision::COLUMNS
    );
    db.fetch_all(statement(sql).bind(memory).bind(suite).bind(text(case))).await
}

/// The iterations that aimed at a case and are still committed, oldest first.
async fn committed_iterations(
    db: &Database,
    suite: i64,
    case: &str,
    since: i64,
) -> Result<Vec<FixingIteration>> {
    let sql = "SELECT l.key, l.id, l.started, i.number, i.commit_id, i.iteration \
               FROM loops l JOIN iterations i ON i.loop_key = l.key WHERE l.suite = $1 \
               AND l.started >= $2 AND i.fate = 'committed' ORDER BY l.started, i.number";
    let rows: Vec<(_, _, _, _, _, String)> =
        db.fetch_all(statement(sql).bind(suite).bind(since)).await?;
    let (mut found, confirmed) = (Vec::new(), false);
    for (loop_key, loop_id, started, number, commit, json) in rows {
        let Iteration { aims, diff, .. } = serde_json::from_str(&json)?;
        let it =
            FixingIteration { loop_key, loop_id, started, number, commit, aims, diff, confirmed };
        found.extend(it.aims.iter().any(|aim| aim == case).then_some(it));
    }
    Ok(found)
}

/// A passing run does not end a period if other runs of its code mostly fail or show this failure,
/// if its commit is older, or if it is on another branch, which may never have had the fault.
fn last_failing_period(runs: &[CaseRun]) -> Option<FailingPeriod> {
    // Passes minus failures, by code.
    let mut margins = HashMap::<&str, i64>::new();
    for CaseRun { result, code, .. } in runs {
        *margins.entry(code).or_default() += 2 * result.passed - result.trials;
    }
    let sighted: HashSet<_> =
        runs.iter().filter_map(|run| run.sighting.and(Some(&run.code))).collect();
    let (mut failing, mut last) = (HashMap::<_, (i64, &Revision)>::new(), None::<FailingPeriod>);
    let follows = |new: &Revision, old: &Revision| {
        new.branch == old.branch
            && new.committed.zip(old.committed).is_none_or(|(new, old)| new >= old)
    };
    for run in runs {
        let PassingRun { started, revision, .. } = &run.result;
        if let Some(period) = &mut last {
            period.came_back |= run.sighting.is_some() && follows(revision, &period.end.revision);
        }
        if margins[&*run.code] <= 0 {
            let start = failing.get(&revision.branch).map(|period| period.0);
            if let Some(start) = start.or(run.sighting.and(Some(*started))) {
                failing.insert(&revision.branch, (start, revision));
            }
        } else if let Some(&(start, failed)) = failing.get(&revision.branch)
            && !sighted.contains(&run.code)
            && follows(revision, failed)
        {
            let end = PassingRun { failed_at: failed.commit.clone(), ..run.result.clone() };
            last = Some(FailingPeriod { start, end, came_back: false });
            // Uncommitted changes count as the fix only until a commit passes.
            if !revision.dirty {
                failing.remove(&revision.branch);
            }
        }
    }
    last
}
