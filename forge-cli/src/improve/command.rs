//! What the command line can ask for: a loop, or only the check of the held-out cases.

use std::{fs, path::PathBuf, time::SystemTime};

use anyhow::{Context, Result, bail, ensure};
use forge_harness_core::git;
use forge_harness_gate::{Verdict, proposal::Discard};
use forge_harness_store::{
    loops::{History, LoopLimits, PermanentError},
    run::timestamp,
};

use super::{
    branch::resolve,
    budget::LimitReached,
    display,
    executor::Executor,
    improver::Improver,
    options::LoopOptions,
    preflight::{self, CheckedLoop},
    proposer::Proposer,
    suite::{LoopSuite, RepoLock},
    trial_cache::TrialCache,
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

/// Compares the spec at `HEAD` with the one at `base`, on the held-out cases alone. Returns the text
/// to print, and the verdict.
pub fn check_held_out(options: &LoopOptions, base: &str) -> Result<(String, Verdict)> {
    let (target, lock) = preflight::find_and_lock(options)?;
    let (git, folder) = (lock.git(), lock.home.join("held-out"));
    let (base, head) = (resolve(&git, base)?, resolve(&git, "HEAD")?);
    let suite = LoopSuite::build(lock, &target, &head, options)?;
    preflight::refuse_uncommitted_spec(&git, &suite)?;
    let (gate, _, settings) = preflight::gate_and_settings(&suite)?;
    ensure!(!gate.held_out.is_empty(), "the suite has no case to hold out");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let mut executor =
        Executor::open(suite, folder, settings, options.limits(LoopLimits::default()))?;
    // The two specs take the places of a loop's start and of its first proposal.
    let mut record = |iteration, commit: &str| {
        let object = format!("{commit}:{}", executor.suite.spec.display()).replace('\\', "/");
        let spec = git::bytes(git.command("cat-file --filters").arg(&object)).ok();
        let spec = spec.with_context(|| format!("there is no spec {object}"))?;
        executor.folder.write_spec(iteration, spec)?;
        let scores =
            gate.record(&mut TrialCache::new(&mut executor, iteration, 0), &gate.held_out)?;
        scores.with_context(|| executor.unmeasured())
    };
    let (before, after) = (record(0, &base)?, record(1, &head)?);
    let (word, verdict) =
        match gate.check_held_out(&mut TrialCache::new(&mut executor, 1, 0), &before) {
            Ok(()) => ("held", Verdict::Hold),
            Err(error) => match error.downcast_ref() {
                Some(Discard::HeldOut) => ("got worse", Verdict::Reject),
                Some(Discard::Unmeasured) => bail!(executor.unmeasured()),
                _ => return Err(error),
            },
        };
    let [from, to] = [before, after].map(|it| gate.score(&it, &gate.held_out).unwrap_or(0.0));
    let (change, cost) = (display::change(from, to), display::cost(&executor.budget.spending));
    Ok((format!("the held-out cases {word}, {change}\ncost: {cost}"), verdict))
}
