//! The first trial of each case that may be a renamed one, where only running it can tell.

use forge_harness_gate::{Planned, Purpose, Side, TrialId};
use forge_harness_store::trials::{TrialNotes, entries, replay};

use super::{
    config::RunConfig,
    origin::{OpenRun, Origin},
    state::Session,
};
use crate::run::EarlyStop;

/// Runs those trials, and gives the session a gate that has the cases' lines. They are the trials
/// that the gate would have started with, so this costs no call.
pub fn renamed_cases(
    config: &RunConfig,
    run: &OpenRun,
    session: &mut Session,
) -> Result<(), EarlyStop> {
    let (cases, Session { runner, gate, notes, .. }) = (&config.request.cases, session);
    let in_doubt = |&case: &usize| config.snapshots.needs_trial(&cases[case].id);
    let mut doubts: Vec<_> = (0..cases.len()).filter(in_doubt).collect();
    if doubts.is_empty() {
        return Ok(());
    }
    if let Origin::Rescored(earlier) = &run.origin {
        let mut notes = TrialNotes::new(cases.len());
        for entry in entries(earlier.open_journal()?, gate) {
            entry.map(|entry| notes.add(entry.id.case, &entry.trial, entry.offset))?;
        }
        config.snapshots.identify(cases, &notes.observed);
    } else {
        doubts.retain(|&case| !notes.observed[case].was_tried());
        let first = |case| TrialId { case, side: Side::Candidate, number: 0 };
        let plan = doubts.into_iter().map(|it| Planned { id: first(it), purpose: Purpose::Screen });
        runner.run(plan.collect(), |it| notes.add(it.planned.id.case, &it.record, it.offset))?;
        config.snapshots.identify(cases, &notes.observed);
    }
    *gate = config.gate(config.settings.gate.clone());
    runner.context().journal.flush()?;
    Ok(replay(run.folder.open_journal()?, gate, |entry| Ok(entry.trial.variant.is_none()))?)
}
