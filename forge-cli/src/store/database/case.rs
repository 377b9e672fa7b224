//! One case over commits, and when it broke.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use sqlx::Row;

use super::{
    Break, CaseHistory, CasePoint, Flakiness, Revision, Store,
    runs::by_commit,
    sql::{flag, statement},
    text,
};

/// The branches that each commit has run on.
type Seen = HashSet<Place>;
/// A commit, whether it had changes on top, and a branch.
type Place = (Option<String>, bool, Option<String>);

impl Store {
    /// The ids of the cases that a suite has ever had and that hold `part`, sorted.
    pub async fn case_ids(&self, suite: i64, part: &str) -> Result<Vec<String>> {
        let ids = sqlx::query_scalar("SELECT id FROM cases WHERE suite = $1").bind(suite);
        let (mut ids, part): (Vec<String>, _) = (ids.fetch_all(self.pool()).await?, text(part));
        ids.retain(|id| id.contains(&part));
        ids.sort();
        Ok(ids)
    }

    /// The ids of the cases that any run of a suite had marked as held out.
    pub async fn held_out(&self, suite: i64) -> Result<HashSet<String>> {
        let ids = sqlx::query_scalar("SELECT id FROM cases WHERE suite = $1 AND held_out = 1");
        Ok(ids.bind(suite).fetch_all(self.pool()).await?.into_iter().collect())
    }

    /// A case's history, from the fresh trials of whole and partial runs.
    pub async fn case_history(
        &self,
        suite: i64,
        id: &str,
        branch: Option<&str>,
    ) -> Result<Option<CaseHistory>> {
        let case =
            sqlx::query_as("SELECT number, held_out FROM cases WHERE suite = $1 AND id = $2");
        let case: Option<(i64, i64)> =
            case.bind(suite).bind(text(id)).fetch_optional(self.pool()).await?;
        let Some((number, held_out)) = case else { return Ok(None) };
        let sql = format!(
            "SELECT r.key, r.id, r.started, r.code, {}, x.passed, x.trials, x.score, x.regressed \
             FROM results x JOIN runs r ON r.key = x.run \
             WHERE x.suite = $1 AND x.number = $2 AND ($3 IS NULL OR r.branch = $3) \
             ORDER BY r.started, r.key",
            Revision::COLUMNS
        );
        let rows = statement(sql).bind(suite).bind(number).bind(branch.map(text));
        let (mut runs, mut codes) = (Vec::new(), HashMap::<String, (i64, i64)>::new());
        for row in rows.fetch_all(self.pool()).await? {
            let run = CasePoint {
                revision: Revision::read(&row)?,
                run: row.try_get("key")?,
                run_id: row.try_get("id")?,
                started: row.try_get("started")?,
                passed: row.try_get("passed")?,
                trials: row.try_get("trials")?,
                score: row.try_get("score")?,
                regressed: flag(&row, "regressed")?,
            };
            let code: String = row.try_get("code")?;
            let (passed, trials) = codes.entry(code.clone()).or_default();
            (*passed, *trials) = (*passed + run.passed, *trials + run.trials);
            runs.push((code, run));
        }
        let mut flakiness = Flakiness::default();
        codes.into_values().for_each(|(passed, trials)| flakiness.add(passed, trials));
        let seen: Seen = runs.iter().map(|(_, run)| run.revision.place()).collect();
        let commits = by_commit(runs, |run| (&run.revision, run.started));
        let points: Vec<_> = commits
            .into_iter()
            .filter_map(|runs| runs.into_iter().reduce(CasePoint::and))
            .collect();
        let (id, held_out) = (id.into(), held_out != 0);
        let broke = last_break(&line(&points, &seen));
        Ok(Some(CaseHistory { id, held_out, broke, points, flakiness }))
    }
}

impl CasePoint {
    /// Whether most of its trials passed.
    pub fn is_good(&self) -> bool {
        self.passed * 2 > self.trials
    }

    fn and(self, later: Self) -> Self {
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

impl Revision {
    fn place(&self) -> Place {
        (self.commit.clone(), self.dirty, self.branch.clone())
    }

    /// Whether its branch is the one that others usually start from.
    pub fn is_on_trunk(&self) -> bool {
        matches!(self.branch.as_deref(), Some("main" | "master"))
    }
}

/// The points on the way to the newest: those of its branch, after those of the branch that it most
/// likely started from. What other branches did meanwhile is not this one's doing.
fn line<'a>(points: &'a [CasePoint], seen: &Seen) -> Vec<&'a CasePoint> {
    let is_on = |point: &CasePoint, other: &CasePoint| {
        let (commit, dirty, _) = point.revision.place();
        seen.contains(&(commit, dirty, other.revision.branch.clone()))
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
    // An edit that was never committed as it stood led to nothing.
    if let Some(last_clean) = line.iter().rposition(|point| !point.revision.dirty) {
        let recent = line.split_off(last_clean);
        line.retain(|point| !point.revision.dirty);
        line.extend(recent);
    }
    line
}

/// The last fall from good to bad.
fn last_break(line: &[&CasePoint]) -> Option<Break> {
    let fall = line.windows(2).rposition(|pair| pair[0].is_good() && !pair[1].is_good())?;
    Some(Break {
        last_good: line[fall].clone(),
        first_bad: line[fall + 1].clone(),
        fixed: line[fall + 1..].iter().find(|point| point.is_good()).map(|&point| point.clone()),
    })
}
