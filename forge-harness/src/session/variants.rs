//! The `#[variant]` agents. They run when the verdict is in, and have no say in it.

use forge_harness_agent::__private::RunContext;
use forge_harness_gate::{Baselines, CaseInfo, Gate, Policy};
use forge_harness_store::{report::VariantReport, trials::replay};

use super::{config::RunConfig, origin::OpenRun, state::Session};
use crate::{
    run::{EarlyStop, Runner, RunnerContext},
    suite::{Agents, registry::AgentFn},
};

/// Adds each variant's report to the session, so that those that finished outlast a stop.
pub fn run_all(config: &RunConfig, run: &OpenRun, session: &mut Session) -> Result<(), EarlyStop> {
    for variant in config.variants() {
        let mut gate = tallying_gate(session.gate.cases(), config.settings.gate.rounds);
        if run.is_resumed() {
            replay(run.folder.open_journal()?, &mut gate, |entry| {
                Ok(entry.trial.variant.as_deref() == Some(variant.name))
            })?;
        }
        session.extras.variants.push(run_one(variant, gate, &mut session.runner)?);
    }
    Ok(())
}

/// A gate that only plans whole rounds and adds them up.
fn tallying_gate(cases: &[CaseInfo], rounds: Option<u32>) -> Gate {
    let unmarked = |case: &CaseInfo| CaseInfo {
        critical: false,
        must_pass: false,
        stored: None,
        replays: 0,
        ..case.clone()
    };
    let policy = Policy { rounds, reruns: rounds.is_some(), ..Policy::default() };
    Gate::new(cases.iter().map(unmarked).collect(), Baselines::default(), policy)
}

fn run_one(
    variant: &'static AgentFn,
    mut gate: Gate,
    runner: &mut Runner,
) -> Result<VariantReport, EarlyStop> {
    // Its model calls are kept apart, so that one variant's bad key does not stop the next.
    let calls = RunContext::new(runner.calls().settings().clone());
    calls.resume(runner.calls().spend());
    let agents = Agents { baseline: None, candidate: variant };
    runner.switch_context(RunnerContext { agents, base: None, calls, ..runner.context().clone() });

    let mut error = None;
    let driven = runner.drive(&mut gate, |trial| {
        let stop = trial.record.stop.as_ref().filter(|stop| stop.is_error());
        error = error.take().or_else(|| stop.map(|stop| stop.why().to_owned()));
    });
    let error = match driven {
        Err(stop @ (EarlyStop::Interrupted | EarlyStop::Io(_))) => return Err(stop),
        driven => error.or(driven.err().map(|stop| stop.to_string())),
    };
    let decision = gate.decision();
    let scores = decision.cases.iter().map(|case| case.candidate.score).collect();
    Ok(VariantReport::new(variant.name.into(), decision.candidate, scores, error))
}
