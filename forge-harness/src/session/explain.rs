//! Explains the cases that fell, by feeding the candidate the replies that the baseline got. That
//! calls no model.

use std::{collections::BTreeMap, sync::Arc};

use forge_harness_gate::{Against, CaseResult, Decision, Finding, Reason, Side, TrialId, Verdict};
use forge_harness_store::{
    journal::{Outcome, ReplayResult},
    recording::RecordedTrial,
    run::RunFolder,
};

use super::{
    config::RunConfig,
    recordings::{self, FoundRecording},
    state::{Explanation, Session},
};
use crate::run::{AsideTrials, EarlyStop, Replays};

/// Each one runs the agent's tools a few more times, so no more cases are explained than this.
const MAX_CASES: usize = 20;

/// Leaves explanations in the session, if the run is rejected.
pub fn rejection(
    config: &RunConfig,
    run: &RunFolder,
    session: &mut Session,
    decision: &Decision,
) -> Result<(), EarlyStop> {
    let RunConfig { package, settings, request, snapshots, .. } = config;
    if decision.verdict != Verdict::Reject
        || session.notes.models.is_empty() && config.recording.is_none()
    {
        return Ok(());
    }
    let find = || {
        let commit = config.base.as_ref().map_or("HEAD", |base| &base.agent.revision.commit);
        FoundRecording::find(&recordings::folder(package, settings, request), package, commit)
    };
    let own = (config.recording.is_none() && settings.run.has_recordings()).then(find).flatten();
    let found = config.recording.as_ref().map(|it| &it.found).or(own.as_ref());

    // For each case the live baseline's best trial, if there is one, and then the recording's.
    session.runner.context().journal.flush()?;
    let (mut journal, mut sources) = (run.open_journal()?, BTreeMap::new());
    for case in fallen(decision) {
        let live = session.notes.baseline_trial(case).map(|at| journal.trial(at)).transpose()?;
        let recorded = found.and_then(|it| it.case(&request.cases[case].id, snapshots, settings));
        let recorded = recorded.into_iter().flat_map(|case| case.trials).map(Some);
        let trials = [live.and_then(RecordedTrial::of)].into_iter().chain(recorded).zip(0..);
        let id = |number| TrialId { case, side: Side::Candidate, number };
        sources.extend(trials.filter_map(|(trial, number)| Some((id(number), trial?))));
    }
    let sources = Arc::new(sources);
    let fed = sources.clone();
    let replays = Replays::new(Arc::new(move |id| fed.get(&id).cloned()), |_| false);
    let mut replayed = AsideTrials::run(&mut session.runner, replays, sources.keys().copied())?;

    for trials in Vec::from_iter(sources.iter()).chunk_by(|a, b| a.0.case == b.0.case) {
        let (case, mut divergence, mut same) = (trials[0].0.case, None, Vec::new());
        for (id, _) in trials {
            let result = replayed.get(**id)?.and_then(|trial| trial.replay);
            same.extend((id.number > 0).then_some(result == Some(ReplayResult::Same)));
            if let (None, Some(ReplayResult::Differs(first))) = (&divergence, result) {
                divergence = Some(*first);
            }
        }
        let excerpts = || trials.iter().map(|(_, trial)| &trial.excerpt);
        let best = excerpts().find(|it| it.outcome == Outcome::Pass).or(excerpts().next());
        let is_recorded = !same.is_empty() && !same.contains(&false);
        let has_drifted = is_recorded && !is_below_live(&decision.cases[case], decision);
        let explanation = Explanation { case, baseline: best.cloned(), divergence, has_drifted };
        session.extras.explanations.push(explanation);
    }
    Ok(())
}

/// The red cases or, where there are none, those that are furthest below their baselines.
fn fallen(decision: &Decision) -> Vec<usize> {
    let fall = |case: &CaseResult| {
        let before = case.snapshot.or(case.baseline).and_then(|counts| counts.score);
        before.zip(case.candidate.score).map_or(0.0, |(before, after)| before - after)
    };
    let (cases, any_red) = (&decision.cases, decision.cases.iter().any(|case| case.red));
    let fell = |it: &CaseResult| if any_red { it.red } else { fall(it) > 0.0 && !it.not_reached };
    let mut fallen: Vec<_> = (0..cases.len()).filter(|&case| fell(&cases[case])).collect();
    fallen.sort_by(|&a, &b| fall(&cases[b]).total_cmp(&fall(&cases[a])));
    fallen.truncate(MAX_CASES);
    fallen
}

/// Whether the case is rejected for something that the model alone can't explain.
fn is_below_live(case: &CaseResult, decision: &Decision) -> bool {
    let of_snapshot =
        |it: &Reason| matches!(it, Reason::LowerScore { against: Against::Snapshot, .. });
    match &case.finding {
        Finding::Regressed(regression) => regression.against == Against::Live,
        _ => !case.red && !decision.reasons.iter().any(of_snapshot),
    }
}
