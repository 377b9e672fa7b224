//! Starts or resumes a loop from the command line.

use std::{path::PathBuf, time::SystemTime};

use anyhow::{Context, Result, ensure};
use forge_harness_store::{
    loops::{History, PermanentError},
    run::timestamp,
};

use super::{
    branch::resolve,
    budget::LimitReached,
    display,
    improver::Improver,
    lock::RepoLock,
    options::LoopOptions,
    preflight::{self, CheckedLoop},
    proposer::Proposer,
    suite::LoopSuite,
};
use crate::driver::SuiteTarget;

/// Runs a loop in the current folder's repository. Once it has started there is a summary to print,
/// which is returned along with the error that ended the loop, if one did.
pub fn improve(options: &LoopOptions) -> Result<(String, Result<()>)> {
    let proposer = Proposer::choose(options)?;
    let (target, lock) = preflight::find_and_lock(options)?;
    let git = lock.git();
    let (folder, mut history) = if options.resume {
        last_loop(&lock, &target)?
    } else {
        new_loop(&lock, &target, options)?
    };
    history.limits = options.limits(history.limits);
    let suite = LoopSuite::build(lock, &target, &history.start, options)?;
    if !options.resume {
        preflight::refuse_uncommitted_spec(&git, &suite)?;
    }
    let checked = CheckedLoop::new(suite, proposer, history.limits)?;
    if options.dry_run {
        return Ok(("this was a dry run: no model was called, and no branch made".into(), Ok(())));
    }
    let mut improver = checked.start(folder.clone(), history)?;
    let ended: Result<String> = (improver.run())
        .or_else(|error| Ok(format!("{}, and add --resume", error.downcast::<LimitReached>()?)));

    let Improver { executor, history, .. } = &improver;
    let diff = git.run(
        "--literal-pathspecs diff --no-color --no-ext-diff",
        &[&history.start, &history.after(history.held).0, &"--", &executor.suite.spec],
    )?;
    let why = match &ended {
        Ok(why) => why,
        Err(error) if error.is::<PermanentError>() => "by an error",
        Err(_) => "by an error; once that is mended, add --resume",
    };
    let summary = display::summary(history, &diff, &executor.budget.spending, &folder, why);
    Ok((summary, ended.map(drop)))
}

fn last_loop(lock: &RepoLock, target: &SuiteTarget) -> Result<(PathBuf, History)> {
    let names = [&target.name, &target.name_in_runs];
    let is_ours = |it: &History| it.package == target.package && names.contains(&&it.suite);
    let last = History::all(&lock.checkout)?.into_iter().rfind(|(_, history)| is_ours(history));
    last.context("this suite has no loop to resume; start one without --resume")
}

fn new_loop(
    lock: &RepoLock,
    target: &SuiteTarget,
    options: &LoopOptions,
) -> Result<(PathBuf, History)> {
    let (git, id) = (lock.git(), timestamp(SystemTime::now()));
    let branch = options.branch.clone().unwrap_or_else(|| format!("forge/improve-{id}"));
    let name = format!("refs/heads/{branch}");
    ensure!(git.run("check-ref-format", &[&name]).is_ok(), "`{branch}` can't name a branch");
    ensure!(resolve(&git, &name).is_err(), "the branch {branch} exists; name another, or --resume");
    let folder = History::folder(&lock.checkout, &id)?;
    Ok((folder, preflight::new_history(id, target, branch, resolve(&git, "HEAD")?)))
}
