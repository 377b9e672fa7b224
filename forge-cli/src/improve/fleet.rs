//! A loop that a worker of the fleet runs. The worker keeps its folder, and may resume it elsewhere.

use std::path::Path;

use anyhow::{Result, ensure};
use forge_harness_agent::__private::Budget;
use forge_harness_store::loops::{History, LoopLimits, PermanentError};
use forge_harness_team::fleet::{JobOptions, LoopSetup};

use super::{
    branch::resolve,
    budget::LimitReached,
    command::{CheckedLoop, find_and_lock, new_history},
    options::LoopOptions,
    proposer::Proposer,
    suite::LoopSuite,
};

/// Fails if a worker's options and the environment give no proposer.
pub fn check_proposer(options: JobOptions) -> Result<()> {
    Proposer::choose(&loop_options(options)).map(drop)
}

/// Begins or resumes a loop from `HEAD` of the current folder's repository, and returns why it
/// stopped. It calls `checkpoint` before each batch of trials and after each decision, and goes on
/// only if that succeeds.
pub fn run(setup: LoopSetup, checkpoint: fn() -> Result<()>) -> Result<String> {
    let LoopSetup { id, branch, options, allowed, asked } = setup;
    let options = loop_options(options);
    let proposer = Proposer::choose(&options)?;
    let (target, mut lock) = find_and_lock(&options)?;
    lock.keeps_worktree = true;
    let (folder, start) = (History::folder(&lock.checkout, &id)?, resolve(&lock.git(), "HEAD")?);
    let suite = LoopSuite::build(lock, &target, &start, &options)?;
    let mut history = new_history(id, &target, branch, start);
    if let Some(History { start_scores, iterations, held, spent, .. }) = History::read(&folder)? {
        history = History { start_scores, iterations, held, spent, ..history };
        refuse_foreign_commits(&suite, &history).map_err(PermanentError::new)?;
    }
    let iterations = lower(Some(allowed.max_iterations()), asked.iterations);
    let limits = LoopLimits { iterations, ..allowed };
    let checked = CheckedLoop::new(suite, proposer, limits).map_err(PermanentError::new)?;
    history.limits = narrow(limits, asked, checked.settings.budget);
    let mut improver = checked.start(folder, history)?;
    improver.executor.checkpoint = checkpoint;
    improver.run().or_else(|error| Ok(error.downcast::<LimitReached>()?.without_advice().into()))
}

fn loop_options(options: JobOptions) -> LoopOptions {
    let JobOptions { package, suite: test, features, target_dir, proposer_model, proposer_command } =
        options;
    LoopOptions {
        package,
        test,
        features,
        target_dir,
        proposer_model,
        proposer_command,
        ..LoopOptions::default()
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
