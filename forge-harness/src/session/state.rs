//! A run in progress, and how it starts: afresh, resumed, or from the replies of an earlier run.

use std::{collections::HashSet, io, sync::Arc};

use forge_harness_agent::__private::{CacheOwner, RunContext};
use forge_harness_gate::{Effort, Gate, Measurement, Planned, Policy, Side, TrialId, Verdict};
use forge_harness_store::{
    journal::{Divergence, JournalHeader, JournalWriter},
    report::{PairwiseReport, TrialExcerpt, VariantReport},
    run::RunStore,
    trials::{Entry, TrialNotes, replay},
};

use super::{
    config::RunConfig,
    origin::{OpenRun, Origin},
    resume::{self, FileWatcher, Recheck},
};
use crate::{
    capture,
    run::{EarlyStop, Estimate, RescoredRun, Runner, RunnerContext},
};

/// A run in progress: what runs its trials, and what they have shown so far.
pub struct Session {
    pub runner: Runner,
    pub gate: Gate,
    pub notes: TrialNotes,
    pub extras: Extras,
}

/// What replaying the baseline's trials on the candidate shows about a case that fell.
pub struct Explanation {
    pub case: usize,
    pub baseline: Option<TrialExcerpt>,
    pub divergence: Option<Divergence>,
    /// Whether the candidate is the agent that was recorded, so that only the model can have changed.
    pub has_drifted: bool,
}

/// What a run gathers besides its verdict. It outlasts an early stop.
#[derive(Default)]
pub struct Extras {
    pub variants: Vec<VariantReport>,
    pub pairwise: Option<PairwiseReport>,
    /// What the report should say about how the run was resumed.
    pub note: Option<String>,
    pub watcher: Option<FileWatcher>,
    pub explanations: Vec<Explanation>,
}

impl Session {
    /// Runs what the gate plans, until it is finished.
    pub fn drive(&mut self) -> Result<(), EarlyStop> {
        self.runner.drive(&mut self.gate, |trial| {
            self.notes.add(trial.planned.id.case, &trial.record, trial.offset)
        })
    }

    /// Goes on without the base, which has failed. The candidate's trials so far still count.
    pub fn drop_base(&mut self, config: &RunConfig, run: &OpenRun) -> io::Result<()> {
        config.base.iter().for_each(|base| base.drop_out());
        self.runner.switch_context(RunnerContext { base: None, ..self.runner.context().clone() });
        self.gate = config.gate(config.settings.gate.clone());
        self.notes = TrialNotes::new(config.request.cases.len());
        replay(run.folder.open_journal()?, &mut self.gate, |Entry { id, offset, trial }| {
            let counts = id.side == Side::Candidate && trial.variant.is_none();
            if counts {
                self.notes.add(id.case, trial, *offset);
            }
            Ok(counts)
        })
    }

    /// Scores an earlier run's replies with today's checks, and keeps the gate that decides.
    pub fn rescore(&mut self, config: &RunConfig, trials: Vec<Planned>) -> Result<(), EarlyStop> {
        let Self { runner, gate, notes, .. } = self;
        let quick = Policy { effort: Effort::Quick, ..config.settings.gate.clone() };
        let one_round = Policy { reruns: false, rounds: None, ..quick.clone() };
        let mut fallbacks = [quick, one_round].map(|policy| config.gate(policy));
        let second = trials.iter().filter(|it| (it.id.side, it.id.number) == (Side::Baseline, 1));
        let rerun: HashSet<_> = second.map(|trial| trial.id.case).collect();
        runner.run(trials, |mut trial| {
            // A cached trial has to count where no fresh one was recorded to take its place.
            if let Measurement::Scored(scores) = &mut trial.measurement {
                let TrialId { case, side, .. } = trial.planned.id;
                scores.cached &= side == Side::Baseline && rerun.contains(&case);
            }
            notes.add(trial.planned.id.case, &trial.record, trial.offset);
            for gate in fallbacks.iter_mut().chain([&mut *gate]) {
                gate.identify_baseline(&trial.record.specs_at);
                gate.observe(trial.planned.id, trial.measurement.clone());
            }
        })?;
        // New checks may call for trials that were never run. A gate that needs fewer then decides.
        for fallback in fallbacks {
            if gate.is_finished() {
                break;
            }
            let so_far = gate.decision();
            let erred = so_far.cases.iter().any(|case| case.candidate.errors > 0);
            if so_far.verdict != Verdict::Reject && !erred {
                *gate = fallback;
            }
        }
        Ok(())
    }
}

/// What a session starts from.
pub enum Start {
    Fresh,
    /// The gate has seen the trials that were finished, and the estimate has counted them.
    Resumed(Box<Recheck>, Estimate),
    /// These trials of an earlier run are to be scored again.
    Rescoring(Vec<Planned>),
}

pub fn start(config: &RunConfig, run: &OpenRun) -> io::Result<(Session, Start)> {
    let RunConfig { package, settings, request, .. } = config;
    let mut gate = config.gate(settings.gate.clone());
    let mut notes = TrialNotes::new(request.cases.len());
    let calls = RunContext::new(settings.run.calls(&package.root));
    let (start, journal, rescored) = match &run.origin {
        Origin::Fresh => (Start::Fresh, new_journal(config, run)?, None),
        Origin::Rescored(earlier) => {
            let (source, trials) = RescoredRun::of(earlier, &gate)?;
            (Start::Rescoring(trials), new_journal(config, run)?, Some(Arc::new(source)))
        }
        Origin::Resumed => {
            let (journal, recheck, estimate) =
                resume::resume(config, &run.folder, &mut gate, &mut notes, &calls)?;
            (Start::Resumed(recheck.into(), estimate), journal, None)
        }
    };
    let (cases, agents) = (&request.cases, config.agents);
    let context = RunnerContext {
        base: config.live_base().map(|base| base.agent.clone()),
        rescored,
        replays: config.recording.as_ref().map(|recording| recording.replays(request)),
        spec: config.spec.clone(),
        cache_owner: Arc::new(CacheOwner::new(run.folder.name(), run.is_resumed())),
        ..RunnerContext::new(package, settings, cases, agents, calls, &run.folder, journal)
    };
    capture::intercept(request.output)?;
    let mut runner = Runner::new(context, settings, request.test_threads)?;
    if run.is_resumed() {
        runner.println(format_args!("resuming {}", run.folder.name()));
    } else if settings.run.resume.is_some() {
        runner.println("no unfinished run of these cases; starting a new one");
    }
    if let Some(seed) = request.shuffle {
        runner.shuffle(seed);
    }
    Ok((Session { runner, gate, notes, extras: Extras::default() }, start))
}

/// Makes the journal of a new run, and prunes old runs.
fn new_journal(config: &RunConfig, run: &OpenRun) -> io::Result<JournalWriter> {
    let RunConfig { package, agents, .. } = config;
    let (name, baseline) = (run.folder.name(), config.baseline_name());
    let mut header =
        JournalHeader::new(name, package.suite(), baseline.as_deref(), agents.candidate.name);
    header.base = config.live_base().map(|base| base.agent.revision.commit.clone());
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
