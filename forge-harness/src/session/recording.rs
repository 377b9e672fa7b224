//! When a run leaves a snapshot.

use forge_harness_gate::{Decision, Depth, Gate, Reason, Verdict};
use forge_harness_store::snapshot::Snapshot;

use super::{config::RunConfig, state::Session, update::SnapshotUpdate};
use crate::run::EarlyStop;

/// What the scores show, and the snapshot that the run leaves.
pub struct Judged {
    pub decision: Decision,
    pub snapshot: Option<Snapshot>,
}

impl Judged {
    pub fn without_snapshot(gate: &Gate) -> Self {
        Self { decision: gate.decision(), snapshot: None }
    }
}

/// Runs the trials that a new snapshot needs, if one is due.
pub fn record(config: &RunConfig, session: &mut Session) -> Result<Judged, EarlyStop> {
    let (old, mut decision) = (config.snapshots.accepted.as_ref(), session.gate.decision());
    let Some(mut update) = update_due(config, session, &decision) else {
        return Ok(Judged { decision, snapshot: None });
    };
    let trials_before = session.gate.trials();
    update.plan(&mut session.gate);
    session.drive()?;
    // A steady agent's snapshot has too few trials to keep any line of it for a noisy one.
    let turned_noisy = old.is_some_and(|old| old.steady) && !session.gate.is_steady();
    if turned_noisy && !matches!(update, SnapshotUpdate::Whole(_)) {
        update = SnapshotUpdate::Whole(Depth::Full);
        update.plan(&mut session.gate);
        session.drive()?;
    }
    // More trials may have met a critical failure, or shown an edit to be a branch of the task.
    if session.gate.trials() > trials_before {
        decision = session.gate.decision();
    }
    let snapshot = update_due(config, session, &decision).and_then(|_| {
        let verdict =
            if decision.verdict == Verdict::Promote { Verdict::Promote } else { Verdict::Hold };
        let cases = (&config.request.cases[..], &session.notes.observed[..]);
        update.apply(old, &session.gate, cases, config.agents, verdict)
    });
    Ok(Judged { decision, snapshot: snapshot.filter(|new| old != Some(new)) })
}

fn update_due(
    config: &RunConfig,
    session: &Session,
    decision: &Decision,
) -> Option<SnapshotUpdate> {
    let harmless = |reason: &Reason| reason.verdict().passes() || *reason == Reason::NoBaseline;
    let sound = decision.measured == decision.cases.len() && decision.reasons.iter().all(harmless);
    if !config.can_record() || !sound {
        return None;
    }
    let Some(old) = config.snapshots.accepted.as_ref().filter(|_| !config.insta.record_all) else {
        // A live baseline decides alone, so a snapshot beside it is not worth many calls.
        let optional = config.agents.baseline.is_some() && !config.insta.record_all;
        return Some(match config.settings.gate.rounds {
            None if optional => SnapshotUpdate::Whole(Depth::WhileSteady),
            Some(_) if optional => SnapshotUpdate::WithoutMoreTrials,
            _ => SnapshotUpdate::Whole(Depth::Full),
        });
    };
    let changes = config.snapshots.changes(&config.request, &session.notes.observed);
    if changes.is_out_of_date() {
        return Some(SnapshotUpdate::of_changes(&changes, &config.request.cases));
    }
    // A steady agent's promotion is cheap to record. A noisy one's waits until the user asks.
    let cheap = old.steady && session.gate.is_steady();
    (decision.verdict == Verdict::Promote && cheap)
        .then(|| SnapshotUpdate::of_promotion(&session.gate))
}
