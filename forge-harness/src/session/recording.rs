//! When a run leaves a snapshot.

use forge_harness_gate::{Decision, Depth, Reason, Verdict};
use forge_harness_store::snapshot::Snapshot;

use super::{Session, update::Update};
use crate::run::{Halt, Runner};

/// The gate's last word, and the snapshot that the run leaves.
pub struct Recorded {
    pub decision: Decision,
    pub snapshot: Option<Snapshot>,
}

impl Session<'_> {
    /// Runs the trials that a new snapshot needs, if one is due.
    pub(super) fn record(&mut self, runner: &mut Runner) -> Result<Recorded, Halt> {
        let decision = self.gate.decision();
        let Some(mut update) = self.update_due(&decision) else {
            return Ok(Recorded { decision, snapshot: None });
        };
        let mut ran_more = self.run_for(&update, runner)?;
        // The few trials that speak for a steady agent could prove nothing about another.
        let was_steady = self.accepted.as_ref().is_some_and(|old| old.steady);
        if was_steady && !self.gate.is_steady() && !matches!(update, Update::Whole(_)) {
            update = Update::Whole(Depth::Full);
            ran_more |= self.run_for(&update, runner)?;
        }
        // More trials may have met a critical failure, or shown an edit to be a branch of the task.
        let decision = if ran_more { self.gate.decision() } else { decision };
        let snapshot = self.update_due(&decision).and_then(|_| {
            let verdict =
                if decision.verdict == Verdict::Promote { Verdict::Promote } else { Verdict::Hold };
            let cases = (&self.request.cases[..], &self.notes.shapes[..]);
            update.apply(self.accepted.as_ref(), &self.gate, cases, self.agents, verdict)
        });
        let snapshot = snapshot.filter(|new| self.accepted.as_ref() != Some(new));
        Ok(Recorded { decision, snapshot })
    }

    /// Runs the trials that an update needs, and says whether there were any.
    fn run_for(&mut self, update: &Update, runner: &mut Runner) -> Result<bool, Halt> {
        let before = self.gate.trials();
        update.plan(&mut self.gate);
        self.drive(runner)?;
        Ok(self.gate.trials() > before)
    }

    fn update_due(&self, decision: &Decision) -> Option<Update> {
        if !self.may_become_baseline(decision) {
            return None;
        }
        let Some(old) = self.accepted.as_ref().filter(|_| !self.mode.afresh) else {
            // A live baseline decides alone, so a snapshot beside it is not worth many calls.
            return match (self.mode.afresh, self.agents.baseline, self.settings.gate.rounds) {
                (true, ..) | (_, None, _) => Some(Update::Whole(Depth::Full)),
                (_, _, None) => Some(Update::Whole(Depth::WhileSteady)),
                (_, _, Some(_)) => Some(Update::AtHand),
            };
        };
        let changes = self.changes();
        if changes.is_out_of_date() {
            return Some(Update::of_changes(&changes, &self.request.cases));
        }
        // The trials at hand speak for a steady agent. Any other needs the calls of `cargo insta test`.
        let free = old.steady && self.gate.is_steady();
        (decision.verdict == Verdict::Promote && free).then(|| Update::of_promotion(&self.gate))
    }

    fn may_become_baseline(&self, decision: &Decision) -> bool {
        let passes = |reason: &Reason| reason.verdict().exit_code() == 0;
        !self.request.partial
            && self.settings.gate.reruns
            && decision.measured == decision.cases.len()
            && decision.reasons.iter().all(|reason| passes(reason) || *reason == Reason::NoBaseline)
    }
}
