//! Has a judge compare the two agents' conversations in the journal, once the verdict stands.

use std::{io, sync::Arc, time::Duration};

use forge_harness_agent::{
    Model,
    calls::{Purpose, Scope},
};
use forge_harness_core::{Message, redact};
use forge_harness_store::{
    journal::{Journal, Offset},
    report::{Comparison, Pairwise, inert::clip},
};
use tokio::task::{JoinSet, LocalSet};

use super::Session;
use crate::{run::Runner, score::Judge, suite::PairwiseSettings};

/// A judge that has broken on this many cases running is not asked further.
const ERRORS_RUNNING: usize = 8;
const WHY_CHARS: usize = 600;

/// What the judge has said so far. It outlasts an interruption.
#[derive(Default)]
struct Tally {
    /// Each after its case's position.
    compared: Vec<(usize, Comparison)>,
    error: Option<String>,
}

impl Session<'_> {
    /// Whatever goes wrong here is told in the result, and nowhere else.
    pub(super) fn compare_pairwise(&self, runner: &mut Runner) -> Option<Pairwise> {
        let settings = self.settings.run.pairwise.as_ref()?;
        let mut tally = Tally::default();
        let ended = if self.agents.baseline.is_none() {
            Err("there is no `#[baseline]` to compare with; a snapshot holds no answers".into())
        } else {
            let (scope, width) = (Scope::new(runner.calls(), 0, Purpose::Judge), runner.width());
            let (local, work) = (LocalSet::new(), self.ask(settings, &scope, width, &mut tally));
            match runner.wait_for(local.run_until(work)) {
                Ok(read) => read.map_err(|error| format!("can't read the journal back: {error}")),
                Err(halt) => Err(halt.to_string()),
            }
        };
        tally.compared.sort_by_key(|(position, _)| *position);
        let cases = tally.compared.into_iter().map(|(_, comparison)| comparison).collect();
        let mut pairwise = Pairwise::of(&settings.model, self.request.cases.len(), cases);
        pairwise.error = ended.err().or(tally.error).map(|error| redact(&error).into());
        Some(pairwise)
    }

    async fn ask(
        &self,
        settings: &PairwiseSettings,
        scope: &Scope,
        width: usize,
        tally: &mut Tally,
    ) -> io::Result<()> {
        let mut journal = Journal::open(&self.folder.journal())?;
        let mut pairs = self.pairs(&mut journal)?.into_iter();
        let judge = Arc::new((Judge::new(model(settings)), settings.rubric.clone()));
        let (mut asking, mut errors_running) = (JoinSet::new(), 0);
        while errors_running < ERRORS_RUNNING {
            for (position, [baseline, candidate]) in pairs.by_ref().take(width - asking.len()) {
                let mut read = |at| journal.trial(at).map(|trial| trial.transcript.messages);
                let both = [read(baseline)?, read(candidate)?];
                let id = self.request.cases[position].id.clone();
                let comparing = compare(judge.clone(), id, both, self.settings.run.timeout);
                let comparing = scope.aside(Purpose::Judge).enter(comparing);
                asking.spawn_local(async move { (position, comparing.await) });
            }
            match asking.join_next().await.transpose()? {
                Some((position, Ok(comparison))) => {
                    tally.compared.push((position, comparison));
                    errors_running = 0;
                }
                Some((_, Err(error))) => {
                    tally.error.get_or_insert(error);
                    errors_running += 1;
                }
                None => break,
            }
        }
        Ok(())
    }

    /// For each case, each agent's first trial that was measured, if both got to their last answer.
    /// The first is a fair sample, where the best or the worst would not be.
    fn pairs(&self, journal: &mut Journal) -> io::Result<Vec<(usize, [Offset; 2])>> {
        let positions = self.positions();
        let mut firsts = vec![[None::<(u32, Option<Offset>)>; 2]; self.request.cases.len()];
        for entry in journal {
            let (offset, trial) = entry?;
            let measured = trial.score.is_some() && trial.variant.is_none();
            let Some(&position) = positions.get(&trial.case).filter(|_| measured) else { continue };
            let first = &mut firsts[position][trial.side as usize];
            if first.is_none_or(|(number, _)| trial.number < number) {
                let answered = matches!(
                    trial.transcript.messages.last(),
                    Some(Message::Assistant { tool_calls, .. }) if tool_calls.is_empty()
                );
                *first = Some((trial.number, answered.then_some(offset)));
            }
        }
        let pairs = firsts.into_iter().zip(0..);
        Ok(pairs.filter_map(|([one, other], at)| Some((at, [one?.1?, other?.1?]))).collect())
    }
}

async fn compare(
    judge: Arc<(Judge, String)>,
    id: Arc<str>,
    [baseline, candidate]: [Vec<Message>; 2],
    timeout: Duration,
) -> Result<Comparison, String> {
    let (judge, rubric) = &*judge;
    match tokio::time::timeout(timeout, judge.compare(rubric, &baseline, &candidate)).await {
        Ok(Ok((preference, why))) => {
            Ok(Comparison { id, preference, why: clip(&why, WHY_CHARS).into() })
        }
        Ok(Err(error)) => Err(format!("{id}: {error}")),
        Err(_) => Err(format!("{id}: the judge missed the deadline of {timeout:?}")),
    }
}

fn model(settings: &PairwiseSettings) -> Model {
    let mut model = Model::new(&settings.model);
    if let Some(provider) = settings.provider {
        model = model.provider(provider);
    }
    if let Some(url) = &settings.base_url {
        model = model.base_url(url);
    }
    settings
        .parameters
        .iter()
        .fold(model, |model, (name, value)| model.parameter(name, value.clone()))
}
