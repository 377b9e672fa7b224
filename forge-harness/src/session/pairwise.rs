//! Has a judge compare the two agents' conversations in the journal, once the verdict stands.

use std::{io, rc::Rc, sync::Arc, time::Duration};

use forge_harness_agent::{
    __private::{CallPurpose, ModelDescription},
    Model,
    calls::Scope,
};
use forge_harness_core::{Message, redact};
use forge_harness_gate::{Gate, Purpose, Side};
use forge_harness_store::{
    escape::clip,
    journal::JournalOffset,
    report::{PairwiseCase, PairwiseReport},
    run::RunFolder,
    trials::{Entry, entries},
};
use tokio::task::{JoinSet, LocalSet};

use super::{config::RunConfig, state::Session};
use crate::{score::Judge, suite::PairwiseSettings};

/// A judge that fails on this many cases in a row is not asked further.
const MAX_ERRORS_IN_A_ROW: usize = 8;
/// How much of the judge's reasons the report keeps.
const WHY_CHARS: usize = 600;

/// Does nothing unless `[pairwise]` is set. An error goes into the result, and never fails the run.
pub fn compare(config: &RunConfig, run: &RunFolder, session: &mut Session) {
    let Some(settings) = &config.settings.run.pairwise else { return };
    let Session { runner, gate, extras, .. } = session;
    let mut answers = JudgeAnswers::default();
    let ended = if config.agents.baseline.is_none() && !config.base_judges_alone() {
        Err("there is no `#[baseline]` to compare with; a snapshot holds no answers".into())
    } else {
        let judge = PairJudge {
            judge: Judge::new(model(settings)),
            rubric: settings.rubric.clone(),
            timeout: config.settings.run.timeout,
            scope: Scope::new(runner.calls(), 0, CallPurpose::Judge),
        };
        let (local, work) = (LocalSet::new(), answers.collect(judge, run, gate, runner.width()));
        match runner.wait_for(local.run_until(work)) {
            Ok(read) => read.map_err(|error| format!("can't read the journal back: {error}")),
            Err(stop) => Err(stop.to_string()),
        }
    };
    answers.compared.sort_by_key(|(position, _)| *position);
    let cases = answers.compared.into_iter().map(|(_, case)| case).collect();
    let mut report = PairwiseReport::of(&settings.model, gate.cases().len(), cases);
    report.error = ended.err().or(answers.error).map(|error| redact(&error).into());
    extras.pairwise = Some(report);
}

/// What the judge has said so far. It outlasts an interruption.
#[derive(Default)]
struct JudgeAnswers {
    /// Each after its case's position.
    compared: Vec<(usize, PairwiseCase)>,
    error: Option<String>,
}

impl JudgeAnswers {
    /// Asks about `width` cases at once.
    async fn collect(
        &mut self,
        judge: PairJudge,
        run: &RunFolder,
        gate: &Gate,
        width: usize,
    ) -> io::Result<()> {
        let (judge, mut journal) = (Rc::new(judge), run.open_journal()?);
        let (mut pairs, mut asking, mut errors) = (pairs(run, gate)?, JoinSet::new(), 0);
        while errors < MAX_ERRORS_IN_A_ROW {
            for (position, [baseline, candidate]) in pairs.by_ref().take(width - asking.len()) {
                let mut read = |at| journal.trial(at).map(|trial| trial.transcript.messages);
                let both = [read(baseline)?, read(candidate)?];
                let (judge, id) = (judge.clone(), gate.cases()[position].id.clone());
                asking.spawn_local(async move { (position, judge.compare(id, both).await) });
            }
            match asking.join_next().await.transpose()? {
                Some((position, Ok(case))) => {
                    self.compared.push((position, case));
                    errors = 0;
                }
                Some((_, Err(error))) => {
                    self.error.get_or_insert(error);
                    errors += 1;
                }
                None => break,
            }
        }
        Ok(())
    }
}

/// For each case, each agent's first trial that was measured, if both got to their last answer.
/// The first is a fair sample, where the best or the worst would not be.
fn pairs(
    run: &RunFolder,
    gate: &Gate,
) -> io::Result<impl Iterator<Item = (usize, [JournalOffset; 2])>> {
    let mut firsts = vec![[None::<(u32, Option<JournalOffset>)>; 2]; gate.cases().len()];
    for entry in entries(run.open_journal()?, gate) {
        let Entry { id, offset, trial } = entry?;
        let first = &mut firsts[id.case][id.side as usize];
        let measured = trial.score.is_some() && trial.variant.is_none();
        let is_recorded = trial.purpose == Purpose::Replay && trial.side == Side::Baseline;
        if measured && !is_recorded && first.is_none_or(|(number, _)| id.number < number) {
            let answered = matches!(
                trial.transcript.messages.last(),
                Some(Message::Assistant { tool_calls, .. }) if tool_calls.is_empty()
            );
            *first = Some((id.number, answered.then_some(offset)));
        }
    }
    let firsts = firsts.into_iter().enumerate();
    Ok(firsts.filter_map(|(at, [one, other])| Some((at, [one?.1?, other?.1?]))))
}

struct PairJudge {
    judge: Judge,
    rubric: String,
    timeout: Duration,
    scope: Scope,
}

impl PairJudge {
    async fn compare(
        &self,
        id: Arc<str>,
        [baseline, candidate]: [Vec<Message>; 2],
    ) -> Result<PairwiseCase, String> {
        let asking = self.judge.compare(&self.rubric, &baseline, &candidate);
        let asking = tokio::time::timeout(self.timeout, asking);
        match self.scope.auxiliary(CallPurpose::Judge).enter(asking).await {
            Ok(Ok((preference, why))) => {
                Ok(PairwiseCase { id, preference, why: clip(&why, WHY_CHARS).into() })
            }
            Ok(Err(error)) => Err(format!("{id}: {error}")),
            Err(_) => Err(format!("{id}: the judge missed the deadline of {:?}", self.timeout)),
        }
    }
}

fn model(settings: &PairwiseSettings) -> Model {
    let PairwiseSettings { model, provider, base_url, parameters, .. } = settings.clone();
    ModelDescription { model, provider, base_url, parameters, guidance: None }.to_model()
}
