//! The checks before a loop spends or writes anything.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use forge_harness::plan;
use forge_harness_agent::__private::CallSettings;
use forge_harness_core::Git;
use forge_harness_gate::{
    Policy,
    proposal::{ProposalGate, hold_out_a_share},
};
use forge_harness_store::loops::{History, LoopLimits, PermanentError};

use super::{
    display,
    executor::Executor,
    improver::Improver,
    options::LoopOptions,
    proposer::Proposer,
    rules::{EditRules, normalize},
    suite::{LoopSuite, RepoLock},
};
use crate::driver::SuiteTarget;

/// A loop that has passed the checks, and can be started.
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
        display::say(&format!("improving {path}, with {proposer} as the proposer"));
        display::say(&display::estimate(&gate, &policy, limits.max_iterations()));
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
pub fn refuse_uncommitted_spec(checkout: &Git, suite: &LoopSuite) -> Result<()> {
    let status = "--literal-pathspecs status --porcelain --untracked-files=no --";
    ensure!(
        checkout.run(status, &[&suite.spec])?.is_empty(),
        "{} has changes that are not committed, and the loop starts from HEAD; commit or stash them",
        suite.spec.display()
    );
    if !checkout.run(status, &[])?.is_empty() {
        display::say("note: the loop starts from HEAD, without your uncommitted changes");
    }
    Ok(())
}

/// Reads the suite's settings, and fails if a loop can't work under them.
pub fn gate_and_settings(suite: &LoopSuite) -> Result<(ProposalGate, Policy, CallSettings)> {
    let (policy, settings) = plan::settings(&suite.binary.root)?;
    ensure!(policy.reruns, "with `reruns` off, the loop would take noise for gain");
    let mut cases = suite.description.cases.clone();
    hold_out_a_share(&mut cases);
    let gate = ProposalGate::new(cases, policy.clone());
    ensure!(!gate.visible.is_empty(), "the suite has no case that is not held out or ignored");
    Ok((gate, policy, settings))
}
