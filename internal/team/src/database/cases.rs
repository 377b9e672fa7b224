//! One case over commits, and when it broke.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde::Serialize;
use sqlx::{FromRow, Row};

use super::{
    Database,
    flaky::Flakiness,
    revision::{Revision, by_commit},
    sql::{Flag, statement, text},
};

/// All that is known of one case.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CaseHistory {
    /// The case's id.
    pub id: String,
    /// Whether any run had it held out.
    pub held_out: bool,
    /// Its results at each commit, oldest first.
    pub points: Vec<CasePoint>,
    /// When it last broke.
    pub broke: Option<Break>,
    /// How flaky it has been, over all of its runs.
    pub flakiness: Flakiness,
}

/// One case at one commit.
#[derive(Clone, Debug, PartialEq, Serialize, FromRow)]
pub struct CasePoint {
    /// The code that was tested.
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub revision: Revision,
    /// The key of the commit's last run.
    pub run: i64,
    /// That run's id.
    pub run_id: String,
    /// When that run started.
    pub started: i64,
    /// How many of the candidate's trials passed.
    pub passed: i64,
    /// How many passed or failed.
    pub trials: i64,
    /// Their mean score.
    pub score: f64,
    /// Whether a gate proved the case worse at this commit.
    #[sqlx(try_from = "Flag")]
    pub regressed: bool,
}

/// The last time that a case went from mostly passing to mostly failing.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Break {
    /// The last commit at which it passed before that.
    pub last_good: CasePoint,
    /// The first commit at which it failed.
    pub first_bad: CasePoint,
    /// The commit at which it passed again, if it has.
    pub fixed: Option<CasePoint>,
}

impl CasePoint {
    /// Whether most of its trials passed.
    pub fn is_good(&self) -> bool {
        self.passed * 2 > self.trials
    }

    fn merge(self, later: Self) -> Self {
        let trials = self.trials + later.trials;
        let sum = self.score * self.trials as f64 + later.score * later.trials as f64;
        Self {
            passed: self.passed + later.passed,
            trials,
            score: sum / trials as f64,
            regressed: self.regressed || later.regressed,
            ..later
        }
    }
}

/// The ids that contain `part`, of all the cases that a suite has ever had, sorted.
pub async fn ids(db: &Database, suite: i64, part: &str) -> Result<Vec<String>> {
    let ids = sqlx::query_scalar("SELECT id FROM cases WHERE suite = $1").bind(suite);
    let (mut ids, part): (Vec<String>, _) = (ids.fetch_all(db.pool()).await?, text(part));
    ids.retain(|id| id.contains(&part));
    ids.sort();
    Ok(ids)
}

/// A case's history, from the fresh trials of whole and partial runs.
pub async fn history(
    db: &Database,
    suite: i64,
    id: &str,
    branch: Option<&str>,
) -> Result<Option<CaseHistory>> {
    let case = sqlx::query("SELECT number, held_out FROM cases WHERE suite = $1 AND id = $2");
    let case: Option<(i64, Flag)> = db.fetch_optional(case.bind(suite).bind(text(id))).await?;
    let Some((number, held_out)) = case else { return Ok(None) };
    let sql = format!(
        "SELECT x.run, r.id AS run_id, r.started, r.code, {}, x.passed, x.trials, x.score, \
         x.regressed FROM results x JOIN runs r ON r.key = x.run \
         WHERE x.suite = $1 AND x.number = $2 AND ($3 IS NULL OR r.branch = $3) \
         ORDER BY r.started, r.key",
        Revision::COLUMNS
    );
    let rows = statement(sql).bind(suite).bind(number).bind(branch.map(text));
    let (mut runs, mut codes) = (Vec::new(), HashMap::<String, (i64, i64)>::new());
    for row in rows.fetch_all(db.pool()).await? {
        let (code, run): (String, _) = (row.try_get("code")?, CasePoint::from_row(&row)?);
        let (passed, trials) = codes.entry(code.clone()).or_default();
        (*passed, *trials) = (*passed + run.passed, *trials + run.trials);
        runs.push((code, run));
    }
    let mut flakiness = Flakiness::default();
    codes.into_values().for_each(|(passed, trials)| flakiness.add(passed, trials));
    let tested = runs.iter().map(|(_, run)| on_branch_of(&run.revision, &run.revision)).collect();
    let commits = by_commit(runs, |run| (&run.revision, run.started)).into_iter();
    let points: Vec<_> = commits.filter_map(|it| it.into_iter().reduce(CasePoint::merge)).collect();
    let broke = last_break(&ancestry(&points, &tested));
    Ok(Some(CaseHistory { id: id.into(), held_out: held_out.into(), broke, points, flakiness }))
}

/// A commit, whether it had uncommitted changes, and a branch.
type CommitOnBranch = (Option<String>, bool, Option<String>);

fn on_branch_of(code: &Revision, branch: &Revision) -> CommitOnBranch {
    (code.commit.clone(), code.dirty, branch.branch.clone())
}

/// Guesses which points lead to the newest, since the history knows no commit's parents: first
/// those of the branch that the newest one's most likely started from, then those of its own. So a
/// break is not blamed on what other branches did meanwhile.
fn ancestry<'a>(points: &'a [CasePoint], tested: &HashSet<CommitOnBranch>) -> Vec<&'a CasePoint> {
    let is_on = |point: &CasePoint, other: &CasePoint| {
        tested.contains(&on_branch_of(&point.revision, &other.revision))
    };
    let Some(newest) = points.last() else { return Vec::new() };
    let (before, since) =
        points.split_at(points.iter().take_while(|it| !is_on(it, newest)).count());
    let mut before: Vec<_> = before.iter().filter(|point| !point.revision.dirty).collect();
    let mut commits = HashMap::<_, usize>::new();
    before.iter().for_each(|point| *commits.entry(&point.revision.branch).or_default() += 1);
    let rank = |it: &&CasePoint| (it.revision.is_on_trunk(), commits[&it.revision.branch]);
    if let Some(origin) = before.iter().copied().max_by_key(rank) {
        before.retain(|point| is_on(point, origin));
    }
    let mut line = before;
    line.extend(since.iter().filter(|point| is_on(point, newest)));
    // Uncommitted changes that a later commit followed are not its ancestors.
    if let Some(last_clean) = line.iter().rposition(|point| !point.revision.dirty) {
        let recent = line.split_off(last_clean);
        line.retain(|point| !point.revision.dirty);
        line.extend(recent);
    }
    line
}

fn last_break(line: &[&CasePoint]) -> Option<Break> {
    let fall = line.windows(2).rposition(|pair| pair[0].is_good() && !pair[1].is_good())?;
    Some(Break {
        last_good: line[fall].clone(),
        first_bad: line[fall + 1].clone(),
        fixed: line[fall + 1..].iter().find(|point| point.is_good()).map(|&point| point.clone()),
    })
}
