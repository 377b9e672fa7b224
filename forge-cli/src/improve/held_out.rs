//! `forge-harness improve --check-held-out`.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use forge_harness_core::git;
use forge_harness_gate::{Verdict, proposal::Discard};
use forge_harness_store::loops::LoopLimits;

use super::{
    branch::resolve, display, executor::Executor, options::LoopOptions, preflight,
    suite::LoopSuite, trial_cache::TrialCache,
};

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
