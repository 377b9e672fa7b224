//! A loop that a worker of the fleet runs. The worker keeps its folder, and may resume it elsewhere.

use std::path::Path;

use anyhow::{Result, ensure};
use forge_harness_agent::__private::Budget;
use forge_harness_store::loops::{History, LoopLimits, PermanentError};

use super::{
    branch::resolve,
    budget::LimitReached,
    options::LoopOptions,
    preflight::{self, CheckedLoop},
    proposer::Proposer,
    suite::LoopSuite,
};

/// A loop to begin or to resume, from `HEAD` of the current folder's repository.
pub struct Assignment {
    /// Its [`History::id`].
    pub id: String,
    /// Its branch.
    pub branch: String,
    /// The suite, its build and the proposer. The limits in it are ignored.
    pub options: LoopOptions,
    /// The worker's limits. Those that are left out have the command's defaults.
    pub allowed: LoopLimits,
    /// The job's limits, which can only lower the worker's.
    pub asked: LoopLimits,
}

impl Assignment {
    /// Fails if these options and the environment make no proposer.
    pub fn check_proposer(options: &LoopOptions) -> Result<()> {
        Proposer::choose(options).map(drop)
    }

    /// Runs the loop, and returns why it stopped. It calls `checkpoint` before each batch of trials
    /// and after each decision, and goes on only if that succeeds.
    pub fn carry_out(self, checkpoint: fn() -> Result<()>) -> Result<String> {
        let proposer = Proposer::choose(&self.options)?;
        let (target, mut lock) = preflight::find_and_lock(&self.options)?;
        lock.keeps_worktree = true;
        let folder = History::folder(&lock.checkout, &self.id)?;
        let start = resolve(&lock.git(), "HEAD")?;
        let suite = LoopSuite::build(lock, &target, &start, &self.options)?;
        let mut history = preflight::new_history(self.id, &target, self.branch, start);
        if let Some(History { start_scores, iterations, held, spent, .. }) = History::read(&folder)?
        {
            history = History { start_scores, iterations, held, spent, ..history };
            refuse_foreign_commits(&suite, &history).map_err(PermanentError::new)?;
        }
        let iterations = lower(Some(self.allowed.max_iterations()), self.asked.iterations);
        let limits = LoopLimits { iterations, ..self.allowed };
        let checked = CheckedLoop::new(suite, proposer, limits).map_err(PermanentError::new)?;
        history.limits = narrow(limits, self.asked, checked.settings.budget);
        let mut improver = checked.start(folder, history)?;
        improver.executor.checkpoint = checkpoint;
        improver
            .run()
            .or_else(|error| Ok(error.downcast::<LimitReached>()?.without_advice().into()))
    }
}

/// A restored history comes from another machine, and its commits will be pushed as this loop's. So
/// each must follow the one before, and change only the spec and the snapshot.
fn refuse_foreign_commits(suite: &LoopSuite, history: &History) -> Result<()> {
    let git = suite.worktree.git();
    let mut parent = &*history.start;
    for number in 1..=history.iterations.len() {
        let commit = history.after(number).0;
        if commit == parent {
            continue;
        }
        let foreign = || format!("the loop's history names a commit that no loop makes: {commit}");
        ensure!(resolve(&git, commit)? == commit, foreign());
        let parents = git.run("rev-parse", &[&format!("{commit}^@")])?;
        let changed = git.run("diff-tree -r -z --name-only", &[&parent, &commit])?;
        let is_ours = |path| [&suite.spec, &suite.snapshot].iter().any(|it| *it == Path::new(path));
        ensure!(parents == parent && changed.split_terminator('\0').all(is_ours), foreign());
        parent = commit;
    }
    Ok(())
}

/// The worker's limits, or else the suite's budget, lowered to those that the job asked for.
fn narrow(allowed: LoopLimits, asked: LoopLimits, suite: Budget) -> LoopLimits {
    // Any limit on calls lifts the default one on remote calls.
    let calls = allowed.calls.or(suite.calls).or(asked.calls.and(Some(Budget::REMOTE_CALLS)));
    LoopLimits {
        calls: lower(calls, asked.calls),
        dollars: lower(allowed.dollars.or(suite.dollars), asked.dollars),
        time: lower(allowed.time, asked.time),
        ..allowed
    }
}

fn lower<T: PartialOrd>(allowed: Option<T>, asked: Option<T>) -> Option<T> {
    match (allowed, asked) {
        (Some(allowed), Some(asked)) if asked < allowed => Some(asked),
        (allowed, asked) => allowed.or(asked),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_asked_for_lowers_a_budget_and_never_raises_it() {
        let calls = |allowed, suite, asked| {
            let limits = |calls| LoopLimits { calls, ..LoopLimits::default() };
            narrow(limits(allowed), limits(asked), Budget { calls: suite, ..Budget::default() })
                .calls
        };
        assert_eq!(calls(Some(50), Some(10), None), Some(50));
        assert_eq!(calls(Some(50), Some(10), Some(20)), Some(20));
        assert_eq!(calls(Some(50), None, Some(99)), Some(50));
        assert_eq!(calls(None, Some(10), Some(99)), Some(10));
        assert_eq!(calls(None, None, Some(u64::MAX)), Some(Budget::REMOTE_CALLS));
        assert_eq!(calls(None, None, None), None);
    }
}
