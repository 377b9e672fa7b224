//! Getting a run's folder, journal and runner ready.

use std::{io, num::NonZeroUsize, sync::Arc};

use forge_harness_agent::{
    Spec,
    calls::{Run, Spend},
};

use super::{Session, resume};
use crate::{
    gate::Planned,
    libtest::console,
    run::{Header, RunFolder, Runner, Stage, Writer},
    suite::{Agents, Invalid, Package, Settings},
};

pub(super) const CONCURRENCY: usize = 16;

/// Where a run's replies come from.
pub enum Origin {
    Fresh,
    /// Its own folder has some already.
    Resumed,
    /// All are this earlier run's.
    Rescored(RunFolder),
}

/// The folder of this run, new or resumed. `shards` is how many of its kind have to stay for a merge.
pub fn open(
    package: &Package,
    settings: &Settings,
    shards: usize,
) -> Result<(RunFolder, Origin), Invalid> {
    let (store, suite, settings) = (package.store(), package.suite(), &settings.run);
    let unusable =
        |error| Invalid(format!("can't keep the run in {}: {error}", package.show(&store)));
    let keep = settings.keep_runs.get().max(shards);
    let create = || RunFolder::create(&store, suite, keep).map_err(unusable);
    let find = |id| RunFolder::find(&store, suite, id).map_err(unusable);
    let unknown =
        |id| Invalid(format!("there is no run `{id}` of this suite in {}", package.show(&store)));
    match (settings.resume.as_deref(), settings.rescore.as_deref()) {
        (None, None) => Ok((create()?, Origin::Fresh)),
        (Some(id), None) => match find(id)?.filter(|run| id != "last" || !run.is_complete()) {
            Some(folder) => Ok((folder, Origin::Resumed)),
            // So that one command serves for the first attempt and for every later one.
            None if id == "last" => Ok((create()?, Origin::Fresh)),
            None => Err(unknown(id)),
        },
        (None, Some(id)) => {
            let earlier = find(id)?.ok_or_else(|| unknown(id))?;
            Ok((create()?, Origin::Rescored(earlier)))
        }
        (Some(_), Some(_)) => Err(Invalid("set `resume` or `rescore`, not both".into())),
    }
}

pub fn read_spec(package: &Package, settings: &Settings) -> Result<Option<Spec>, Invalid> {
    let named = settings.run.spec.as_deref();
    match Spec::read(package.root.join(named.unwrap_or("AGENT.md".as_ref()))) {
        Err(error) if named.is_none() && error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|error| Invalid(error.to_string())),
    }
}

impl Session<'_> {
    /// Gives the runner and, for a rescoring, the trials to score again.
    pub(super) fn start(
        &mut self,
        spec: Option<Spec>,
    ) -> io::Result<(Runner, Option<Vec<Planned>>)> {
        let Agents { baseline, candidate } = self.agents;
        let baseline = baseline.map(|agent| agent.name);
        let mut header =
            Header::new(&self.folder.id, self.package.suite(), baseline, candidate.name);
        header.inputs = resume::inputs(
            &self.request.cases,
            spec.as_ref(),
            &self.settings.gate,
            self.mode.afresh,
        )?;
        let mut rescoring = None;
        if let Origin::Rescored(earlier) = &self.origin {
            header.rescored = Some(earlier.id.clone());
            rescoring = Some(self.recording(&earlier.journal())?);
        }
        let (recording, plan) = rescoring.unzip();
        let (journal, spent) = match self.origin {
            Origin::Resumed => self.resume(&header)?,
            _ => (Writer::create(&self.folder.journal(), &header)?, Spend::default()),
        };
        let settings = &self.settings.run;
        let calls = Run::new(settings.calls(&self.package.root));
        calls.resume(spent);
        let stage = Stage {
            cases: self.request.cases.as_slice().into(),
            agents: self.agents,
            recording: recording.map(Arc::new),
            spec,
            calls,
            root: self.package.root.as_path().into(),
            folder: self.folder.path.as_path().into(),
            journal: journal.into(),
            timeout: settings.timeout,
            retries: settings.trial_retries,
        };
        if self.request.capture {
            console::capture()?;
        }
        let concurrency = settings.concurrency.or(self.request.test_threads);
        let concurrency = concurrency.map_or(CONCURRENCY, NonZeroUsize::get);
        let allowed_errors = self.settings.gate.allow_unmeasured;
        Ok((Runner::new(stage, concurrency, allowed_errors, console::terminal())?, plan))
    }

    /// How many trials an unchanged agent of usual noise takes.
    pub(super) fn likely_trials(&self) -> usize {
        let (live, gate) = (self.agents.baseline.is_some(), &self.settings.gate);
        let (sides, usual) = if live { (2.0, 3.5) } else { (1.0, 1.6) };
        let judging = match self.gate.fixed_rounds() {
            Some(rounds) => sides * f64::from(rounds),
            None if !live && self.accepted.is_none() => 0.0,
            None => usual,
        };
        let records = self.mode.afresh || (!live && self.accepted.is_none());
        let records = records && gate.reruns && !self.request.partial;
        let recording = if records { gate.record_trials } else { 0 };
        let variants = Agents::variants().filter(|_| self.request.slice.is_none()).count() as f64
            * f64::from(gate.rounds.unwrap_or(1));
        ((judging + f64::from(recording) + variants) * self.request.cases.len() as f64).ceil()
            as usize
    }
}
