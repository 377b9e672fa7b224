//! The `#[variant]` agents. They run when the verdict is in, and have no say in it.

use std::sync::Arc;

use forge_harness_agent::calls::Run;
use forge_harness_gate as gate;
use forge_harness_gate::{Baselines, Gate, Policy};
use forge_harness_store::report::VariantReport;

use super::Session;
use crate::{
    run::{Halt, Runner, Stage},
    suite::{Agents, registry::AgentFn},
};

impl Session<'_> {
    pub(super) fn try_variants(&mut self, runner: &mut Runner) -> Result<(), Halt> {
        for variant in Agents::variants() {
            let report = self.try_variant(runner, variant)?;
            self.variants.push(report);
        }
        Ok(())
    }

    fn try_variant(
        &mut self,
        runner: &mut Runner,
        variant: &'static AgentFn,
    ) -> Result<VariantReport, Halt> {
        // A run of its own, so that one variant's bad key does not stop the next.
        let calls = Run::new(runner.calls().settings().clone());
        calls.resume(runner.calls().spend());
        let agents = Agents { baseline: None, candidate: variant };
        runner.restage(|stage| Stage { agents, calls, ..stage.clone() });

        // The gate here only plans whole rounds and adds them up.
        let cases = self.gate.cases().iter().map(|case| gate::Case {
            critical: false,
            must_pass: false,
            stored: None,
            ..case.clone()
        });
        let rounds = self.settings.gate.rounds;
        let policy = Policy { rounds, reruns: rounds.is_some(), ..Policy::default() };
        let mut gate = Gate::new(cases.collect(), Baselines::default(), policy);
        for (id, measurement) in self.resumed_variants.remove(variant.name).unwrap_or_default() {
            gate.observe(id, measurement);
        }
        let mut error = None;
        let driven = runner.drive(&mut gate, |trial| {
            let stop = trial.record.stop.as_ref().filter(|stop| stop.is_error());
            error = error.take().or_else(|| stop.map(|stop| stop.why().to_owned()));
        });
        let error = match driven {
            Err(halt @ (Halt::Interrupted | Halt::Io(_))) => return Err(halt),
            driven => error.or(driven.err().map(|halt| halt.to_string())),
        };
        let decision = gate.decision();
        let scores = decision.cases.iter().map(|case| case.candidate.score).collect();
        Ok(VariantReport::new(Arc::from(variant.name), decision.candidate, scores, error))
    }
}
