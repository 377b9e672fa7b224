//! Getting a run's journal and runner ready.

use std::{io, num::NonZeroUsize, sync::Arc};

use forge_harness_agent::{
    Spec,
    calls::{Payer, Run},
};
use forge_harness_core::Spend;
use forge_harness_gate::Planned;
use forge_harness_store::journal::{Header, Writer};

use super::{Origin, Session};
use crate::{
    libtest::console,
    run::{Runner, Stage},
    suite::{Agents, Invalid, Package, Settings},
};

pub(super) const CONCURRENCY: usize = 16;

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
        header.inputs = self.inputs;
        header.debug = self.request.partial || self.is_rescoring() || !self.settings.gate.reruns;
        let mut rescoring = None;
        if let Origin::Rescored(earlier) = &self.origin {
            header.rescored = Some(earlier.id.clone());
            rescoring = Some(self.recording(&earlier.journal())?);
        }
        let (recording, plan) = rescoring.unzip();
        let (journal, spent) = match self.origin {
            Origin::Resumed => self.resume()?,
            _ => (self.begin(&header)?, Spend::default()),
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
            reruns: self.settings.gate.reruns,
            payer: Arc::new(Payer::new(&self.folder.id, matches!(self.origin, Origin::Resumed))),
        };
        console::intercept(self.request.output)?;
        let concurrency = settings.concurrency.or(self.request.test_threads);
        let concurrency = concurrency.map_or(CONCURRENCY, NonZeroUsize::get);
        let allowed_errors = self.settings.gate.allow_unmeasured;
        let mut runner = Runner::new(stage, concurrency, allowed_errors, console::terminal())?;
        match (&self.origin, &settings.resume) {
            (Origin::Resumed, _) => runner.say(format_args!("resuming {}", self.folder.id)),
            (_, Some(_)) => runner.say("no unfinished run of these cases; starting a new one"),
            _ => {}
        }
        if let Some(seed) = self.request.shuffle {
            runner.shuffle(seed);
        }
        Ok((runner, plan))
    }

    /// Makes the journal of a new run, and room for the run.
    fn begin(&mut self, header: &Header) -> io::Result<Writer> {
        if !self.is_rescoring() {
            self.watch_files()?;
        }
        let journal = Writer::create(&self.folder.journal(), header)?;
        // All shards have to stay for their merge.
        let shards =
            self.request.slice.as_ref().map_or(0, |slice| slice.shard.count().get().into());
        let keep = self.settings.run.keep_runs.get().max(shards);
        forge_harness_store::runs::prune(&self.package.store(), self.package.suite(), keep)?;
        Ok(journal)
    }
}
