//! Gets a run's journal and runner ready.

use std::{io, num::NonZeroUsize, sync::Arc};

use forge_harness_agent::__private::{CacheOwner, RunContext};
use forge_harness_gate::Planned;
use forge_harness_store::{
    journal::{JournalHeader, JournalWriter},
    run::RunStore,
    trials::TrialNotes,
};

use super::{
    config::RunConfig,
    origin::{OpenRun, Origin},
    rescore,
    resume::{self, Recheck},
    state::Session,
};
use crate::{
    capture,
    run::{Estimate, Runner, RunnerContext},
};

/// How many trials run at once by default.
pub const CONCURRENCY: usize = 16;

/// What a session starts from.
pub enum Start {
    Fresh,
    /// The gate has seen the trials that were finished, and `estimate` has counted them.
    Resumed {
        recheck: Box<Recheck>,
        estimate: Estimate,
    },
    /// These trials of an earlier run are to be scored again.
    Rescoring(Vec<Planned>),
}

pub fn start(config: &RunConfig, run: &OpenRun) -> io::Result<(Session, Start)> {
    let RunConfig { package, settings, request, .. } = config;
    let mut gate = config.gate(settings.gate.clone());
    let mut notes = TrialNotes::new(request.cases.len());
    let calls = RunContext::new(settings.run.calls(&package.root));
    let (start, journal, recording) = match &run.origin {
        Origin::Fresh => (Start::Fresh, new_journal(config, run)?, None),
        Origin::Rescored(earlier) => {
            let (source, trials) = rescore::recorded_trials(earlier, &gate)?;
            (Start::Rescoring(trials), new_journal(config, run)?, Some(Arc::new(source)))
        }
        Origin::Resumed => {
            let resume::Resumed { journal, spent, recheck, estimate } =
                resume::resume(config, &run.folder, &mut gate, &mut notes)?;
            calls.resume(spent);
            (Start::Resumed { recheck: recheck.into(), estimate }, journal, None)
        }
    };
    let context = RunnerContext {
        cases: request.cases.as_slice().into(),
        agents: config.agents,
        recording,
        spec: config.spec.clone(),
        calls,
        root: package.root.as_path().into(),
        folder: run.folder.path().into(),
        journal: journal.into(),
        timeout: settings.run.timeout,
        retries: settings.run.trial_retries,
        reruns: settings.gate.reruns,
        payer: Arc::new(CacheOwner::new(run.folder.name(), run.is_resumed())),
    };
    capture::intercept(request.output)?;
    let width = settings.run.concurrency.or(request.test_threads);
    let width = width.map_or(CONCURRENCY, NonZeroUsize::get);
    let mut runner =
        Runner::new(context, width, settings.gate.allow_unmeasured, capture::terminal())?;
    if run.is_resumed() {
        runner.say(format_args!("resuming {}", run.folder.name()));
    } else if settings.run.resume.is_some() {
        runner.say("no unfinished run of these cases; starting a new one");
    }
    if let Some(seed) = request.shuffle {
        runner.shuffle(seed);
    }
    Ok((Session { runner, gate, notes }, start))
}

/// Makes the journal of a new run, and prunes old runs.
fn new_journal(config: &RunConfig, run: &OpenRun) -> io::Result<JournalWriter> {
    let RunConfig { package, agents, .. } = config;
    let baseline = agents.baseline.map(|agent| agent.name);
    let mut header =
        JournalHeader::new(run.folder.name(), package.suite(), baseline, agents.candidate.name);
    header.inputs = config.inputs;
    header.debug = !config.can_record() || run.is_rescoring();
    if let Origin::Rescored(earlier) = &run.origin {
        header.rescored = Some(earlier.name().into());
    }
    let journal = JournalWriter::create(&run.folder.journal(), &header)?;
    // All shards have to stay for their merge.
    let shards = config.request.slice.as_ref().map_or(0, |slice| slice.shard.count().get().into());
    let keep = config.settings.run.keep_runs.get().max(shards);
    RunStore::of_package(&package.root).prune(package.suite(), keep);
    Ok(journal)
}
