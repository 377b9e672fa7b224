//! What fixed a failure. It is worked out when asked, so a run that arrives late is counted.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use forge_harness_core::redact;
use forge_harness_store::report::inert;
use sqlx::{Row, any::AnyRow};

use super::{Fix, FixingIteration, Hit, Memory, Passed, entry::changed};
use crate::{
    improve::{Iteration, git::Git},
    store::{Repo, Revision, sql::statement, text},
};

const DIFF_CHARACTERS: usize = 4000;

/// The failing case in one run.
struct Tried {
    result: Passed,
    /// The same in runs of the same code.
    code: String,
    /// Whether it failed in the way that is asked about.
    sighted: bool,
}

/// A time in which the case failed on one branch, up to the run that ended it.
struct Spell {
    start: i64,
    end: Passed,
    /// Whether the failure was seen there again.
    came_back: bool,
}

impl Memory {
    pub(super) async fn fix(&self, memory: i64, case: &str, hit: &Hit) -> Result<Option<Fix>> {
        let spell = last_spell(&self.runs_of(memory, hit.suite.key, case).await?);
        let since = spell.as_ref().map_or(hit.first_seen, |spell| spell.start);
        let mut iterations = self.committed_for(case, hit.suite.key, since).await?;
        let came_back = spell.as_ref().is_some_and(|spell| spell.came_back);
        let mut passed = spell.map(|spell| spell.end);
        if let Some(end) = passed.as_ref().map(|run| run.started) {
            // A loop that took the failure up after it came back is the later word.
            if came_back && iterations.last().is_some_and(|it| it.started > end) {
                passed = None;
            } else {
                iterations.retain(|it| it.started <= end);
            }
        }
        let mut iteration = iterations.pop();
        if let (Some(it), Some(Passed { revision, .. })) = (&mut iteration, &passed) {
            it.confirmed = !revision.dirty && revision.commit.as_ref() == Some(&it.commit);
        }
        // A loop's branch may wait to be merged, so a failure after it has not come back.
        let came_back = came_back && passed.is_some();
        Ok((passed.is_some() || iteration.is_some()).then_some(Fix {
            passed,
            iteration,
            came_back,
        }))
    }

    /// Oldest first.
    async fn runs_of(&self, memory: i64, suite: i64, case: &str) -> Result<Vec<Tried>> {
        let sql = format!(
            "SELECT r.key, r.started, r.code, {}, x.passed, x.trials, g.source FROM cases c \
             JOIN results x ON x.suite = c.suite AND x.number = c.number JOIN runs r ON r.key = x.run \
             LEFT JOIN sightings g ON g.memory = $1 AND g.source = r.key \
             WHERE c.suite = $2 AND c.id = $3 ORDER BY r.started, r.key",
            Revision::COLUMNS
        );
        let rows = statement(sql).bind(memory).bind(suite).bind(text(case));
        let read = |row: &AnyRow| {
            let result = Passed {
                run: row.try_get("key")?,
                started: row.try_get("started")?,
                revision: Revision::read(row)?,
                passed: row.try_get("passed")?,
                trials: row.try_get("trials")?,
                failed_at: None,
                diff: None,
            };
            let sighted = row.try_get::<Option<i64>, _>("source")?.is_some();
            Ok(Tried { result, code: row.try_get("code")?, sighted })
        };
        rows.fetch_all(self.store.pool()).await?.iter().map(read).collect()
    }

    /// The iterations that aimed at a case and stand committed, oldest first.
    async fn committed_for(
        &self,
        case: &str,
        suite: i64,
        since: i64,
    ) -> Result<Vec<FixingIteration>> {
        let sql = "SELECT l.key, l.id, l.started, i.number, i.commit_id, i.iteration \
                   FROM loops l JOIN iterations i ON i.loop_key = l.key WHERE l.suite = $1 \
                   AND l.started >= $2 AND i.fate = 'committed' ORDER BY l.started, i.number";
        let rows = sqlx::query_as(sql).bind(suite).bind(since);
        let rows: Vec<(_, _, _, _, _, String)> = rows.fetch_all(self.store.pool()).await?;
        let mut found = Vec::new();
        for (loop_key, loop_id, started, number, commit, json) in rows {
            let Iteration { aims, diff, .. } = serde_json::from_str(&json)?;
            if aims.iter().any(|aim| aim == case) {
                found.push(FixingIteration {
                    loop_key,
                    loop_id,
                    started,
                    number,
                    commit,
                    aims,
                    diff,
                    confirmed: false,
                });
            }
        }
        Ok(found)
    }
}

/// A pass is no fix if the same code mostly fails or failed this way, if it is of an older commit, or
/// if it is on another branch, which may never have had the fault.
fn last_spell(runs: &[Tried]) -> Option<Spell> {
    let mut tallies = HashMap::<&str, i64>::new();
    for Tried { result, code, .. } in runs {
        *tallies.entry(code).or_default() += 2 * result.passed - result.trials;
    }
    let is_good = |run: &Tried| tallies[&*run.code] > 0;
    let sighted: HashSet<_> = runs.iter().filter(|run| run.sighted).map(|run| &run.code).collect();
    let (mut failing, mut last) = (HashMap::<_, (i64, &Revision)>::new(), None::<Spell>);
    let follows = |new: &Revision, old: &Revision| {
        new.branch == old.branch
            && new.committed.zip(old.committed).is_none_or(|(new, old)| new >= old)
    };
    for run in runs {
        let Passed { started, revision, .. } = &run.result;
        if let Some(spell) = &mut last {
            spell.came_back |= run.sighted && follows(revision, &spell.end.revision);
        }
        if !is_good(run) {
            let start = failing.get(&revision.branch).map(|spell| spell.0);
            if let Some(start) = start.or(run.sighted.then_some(*started)) {
                failing.insert(&revision.branch, (start, revision));
            }
        } else if let Some(&(start, failed)) = failing.get(&revision.branch)
            && !sighted.contains(&run.code)
            && follows(revision, failed)
        {
            let end = Passed { failed_at: failed.commit.clone(), ..run.result.clone() };
            last = Some(Spell { start, end, came_back: false });
            // Uncommitted changes stand only until the commit that holds them passes.
            if !revision.dirty {
                failing.remove(&revision.branch);
            }
        }
    }
    last
}

impl Hit {
    /// Asks git what changed between the commit that failed and the one that passed, snapshots aside.
    /// That also tells whether an iteration's edit was merged, squashed or not. It does nothing where
    /// `repo` lacks the commits.
    pub fn read_diff(&mut self, repo: &Repo) {
        let Some(Fix { passed: Some(passed), iteration, .. }) = &mut self.fix else { return };
        let (Some(old), Some(new)) = (&passed.failed_at, &passed.revision.commit) else { return };
        let git = Git::at(&repo.root);
        let (false, Ok(old), Ok(new)) = (passed.revision.dirty, git.resolve(old), git.resolve(new))
        else {
            return;
        };
        let words = "--no-literal-pathspecs diff --no-color --no-ext-diff --no-textconv";
        let diff = git.run(words, &[&old, &new, &"--", &":!*.snap"]).ok();
        if let (Some(it), Some(whole)) = (iteration, &diff) {
            let whole: HashSet<_> = whole.lines().map(str::trim_end).collect();
            let edit = changed(it.diff.as_deref().unwrap_or_default());
            it.confirmed |=
                !edit.is_empty() && edit.iter().all(|line| whole.contains(line.trim_end()));
        }
        passed.diff = diff
            .filter(|diff| !diff.is_empty())
            .map(|diff| inert::clip(&redact(&diff), DIFF_CHARACTERS).into());
    }
}
