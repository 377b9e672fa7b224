//! Checks and starts what the command line asks for: a loop, or only the check of the held-out cases.

use std::{env, fs, path::PathBuf, time::SystemTime};

use anyhow::{Context, Result, bail, ensure};
use forge_harness::plan;
use forge_harness_agent::__private::CallSettings;
use forge_harness_core::{Git, git};
use forge_harness_gate::{
    Policy, Verdict,
    proposal::{Discard, ProposalGate, hold_out_a_share},
};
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
    proposer::Proposer,
    rules::{EditRules, normalize},
    suite::{LoopSuite, RepoLock},
    trial_cache::TrialCache,
};
use crate::{
    driver::SuiteTarget,
    exit::{self, Exit, say},
};

/// Improve an agent's spec on a branch of its own: a model proposes, and the gate decides
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: LoopOptions,
    /// Only check the held-out cases: the spec at HEAD against the one at this git ref
    #[arg(long, value_name = "REF", conflicts_with_all = ["resume", "dry_run"])]
    check_held_out: Option<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    forge_harness_agent::__private::install_tls_provider();
    let (text, ended) = match &args.check_held_out {
        Some(base) => {
            let (text, verdict) = check_held_out(&args.options, base)?;
            (text, Ok(Exit::Judged(verdict)))
        }
        None => {
            let (text, ended) = improve(&args.options)?;
            (text, ended.map(|()| Exit::Done))
        }
    };
    exit::print(|out| writeln!(out, "{text}"))?;
    ended
}

/// Runs a loop in the current folder's repository. Once it has started there is a summary to print,
/// which is returned along with the error that ended the loop, if one did.
fn improve(options: &LoopOptions) -> Result<(String, Result<()>)> {
    let proposer = Proposer::choose(options)?;
    let (target, lock) = find_and_lock(options)?;
    let git = lock.git();
    let (folder, mut history) = if options.resume {
        last_loop(&lock, &target)?
    } else {
        new_loop(&lock, &target, options)?
    };
    history.limits = options.limits(history.limits);
    let suite = LoopSuite::build(lock, &target, &history.start, options)?;
    if !options.resume {
        refuse_uncommitted_spec(&git, &suite)?;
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
    Ok((folder, new_history(id, target, branch, resolve(&git, "HEAD")?)))
}

/// Compares the spec at `HEAD` with the one at `base`, on the held-out cases alone. Returns the text
/// to print, and the verdict.
fn check_held_out(options: &LoopOptions, base: &str) -> Result<(String, Verdict)> {
    let (target, lock) = find_and_lock(options)?;
    let (git, folder) = (lock.git(), lock.home.join("held-out"));
    let (base, head) = (resolve(&git, base)?, resolve(&git, "HEAD")?);
    let suite = LoopSuite::build(lock, &target, &head, options)?;
    refuse_uncommitted_spec(&git, &suite)?;
    let (gate, _, settings) = gate_and_settings(&suite)?;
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

/// A loop that has passed the checks that come before it spends or writes anything.
pub struct CheckedLoop {
    suite: LoopSuite,
    proposer: Proposer,
    gate: ProposalGate,
    rules: EditRules,
    spec: String,
    pub settings: CallSettings,
}

impl CheckedLoop {
    /// Checks the suite's settings and spec, and prints an estimate of the cost.
    pub fn new(suite: LoopSuite, proposer: Proposer, limits: LoopLimits) -> Result<Self> {
        let (gate, policy, settings) = gate_and_settings(&suite)?;
        let path = suite.spec.display();
        let spec = fs::read_to_string(suite.worktree.root.join(&suite.spec))
            .with_context(|| format!("can't read the spec {path}"))?;
        let rules = EditRules::new(&normalize(&spec), limits.growth)?;
        say(&format!("improving {path}, with {proposer} as the proposer"));
        say(&display::estimate(&gate, &policy, limits.max_iterations()));
        Ok(Self { suite, proposer, gate, rules, spec, settings })
    }

    /// Opens the loop's folder, to go on from `history`.
    pub fn start(self, folder: PathBuf, history: History) -> Result<Improver> {
        let Self { suite, proposer, gate, rules, spec, settings } = self;
        let executor = Executor::open(suite, folder, settings, history.limits)?;
        executor.folder.write_spec(0, spec)?;
        Ok(Improver { executor, gate, proposer, rules, history })
    }
}

/// Finds the suite that the options name, from the current folder, and locks its repository.
pub fn find_and_lock(options: &LoopOptions) -> Result<(SuiteTarget, RepoLock)> {
    let here = dunce::canonicalize(env::current_dir()?)?;
    let target = SuiteTarget::choose(&here, options.package.as_deref(), options.test.as_deref());
    Ok((target.map_err(PermanentError::new)?, RepoLock::acquire(&here)?))
}

/// The history of a loop that has done nothing yet.
pub fn new_history(id: String, target: &SuiteTarget, branch: String, start: String) -> History {
    let (package, suite) = (target.package.clone(), target.name_in_runs.clone());
    History { id, package, suite, branch, start, ..History::default() }
}

/// Fails if the user has uncommitted changes to the spec, and warns of any others.
fn refuse_uncommitted_spec(checkout: &Git, suite: &LoopSuite) -> Result<()> {
    let status = "--literal-pathspecs status --porcelain --untracked-files=no --";
    ensure!(
        checkout.run(status, &[&suite.spec])?.is_empty(),
        "{} has changes that are not committed, and the loop starts from HEAD; commit or stash them",
        suite.spec.display()
    );
    if !checkout.run(status, &[])?.is_empty() {
        say("note: the loop starts from HEAD, without your uncommitted changes");
    }
    Ok(())
}

/// Reads the suite's settings, and fails if a loop can't work under them.
fn gate_and_settings(suite: &LoopSuite) -> Result<(ProposalGate, Policy, CallSettings)> {
    let (policy, settings) = plan::settings(&suite.binary.root)?;
    ensure!(policy.reruns, "with `reruns` off, the loop would take noise for gain");
    let mut cases = suite.description.cases.clone();
    hold_out_a_share(&mut cases);
    let gate = ProposalGate::new(cases, policy.clone());
    ensure!(!gate.visible.is_empty(), "the suite has no case that is not held out or ignored");
    Ok((gate, policy, settings))
}
