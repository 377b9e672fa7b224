//! The tests between a promotion and its commit.

use anyhow::Result;
use forge_harness_gate::{Case, Decision, Finding, Policy, Verdict};

use super::{Bench, Loss, Recording, Referee, Step, TOLERANCE, has};

/// A wrong discard costs less than a wrong commit, so the held-out check is quicker to find fault.
const HELD_OUT_ERROR_RATE: f64 = 0.05;
/// Aims are the cases that were recorded lowest, some of them by bad luck, so it has to be small.
const CONTROL_ERROR_RATE: f64 = 0.001;

/// The scores that a proposal is held against.
#[derive(Clone, Copy, Debug)]
pub struct Earlier<'a> {
    /// Those of the spec to beat.
    pub current: &'a Recording,
    /// Those of the spec that the loop started with, so that small losses can't add up.
    pub start: &'a Recording,
    /// Those of the committed snapshot, which the loop's branch will be merged over.
    pub snapshot: Option<&'a Recording>,
}

/// A proposal that has passed every test.
#[derive(Clone, Debug)]
pub struct Confirmed {
    /// Its scores.
    pub recording: Recording,
    /// Whether it has regressions, which the policy allows or trades.
    pub has_regressions: bool,
}

impl Referee {
    /// Makes sure that a gain is the proposal's doing, by trying the spec to beat on its aims again.
    /// A dataset behind a link, a service or the model may have changed since that was recorded. In
    /// a trade both specs have run live already.
    pub fn control(
        &self,
        bench: &mut impl Bench,
        current: &Recording,
        aims: &[usize],
    ) -> Result<Result<(), Loss>> {
        if self.trades() {
            return Ok(Ok(()));
        }
        let policy = Policy { error_rate: CONTROL_ERROR_RATE, ..Policy::default() };
        let decision = self.unmarked().judge(bench, Step::Control, aims, current, policy)?;
        Ok(match decision.verdict {
            Verdict::Promote => Err(Loss::Drift),
            _ if has(&decision, Finding::Unmeasured) => Err(Loss::Unmeasured),
            _ => Ok(()),
        })
    }

    /// Records a proposal that the gate promoted, and judges that recording on every case.
    pub fn confirm(
        &self,
        bench: &mut impl Bench,
        Earlier { current, start, snapshot }: Earlier<'_>,
    ) -> Result<Result<Confirmed, Loss>> {
        let Some(new) = self.record(bench, &self.all())? else { return Ok(Err(Loss::Unmeasured)) };
        let score = |recording| self.score(recording, &self.visible).unwrap_or(0.0);
        let excused = self.policy.allow_known_critical && new.critical.is_subset(&start.critical);
        if !new.critical.is_empty() && !excused {
            return Ok(Err(Loss::Critical));
        }
        if score(&new) < score(start) - TOLERANCE {
            return Ok(Err(Loss::BelowStart));
        }
        let mut earlier = vec![current, start];
        earlier.dedup();
        for before in &earlier {
            if let Err(loss) = self.check_held_out(bench, before)? {
                return Ok(Err(loss));
            }
        }
        let mut policy = self.policy.clone();
        if self.trades() {
            // Only the spec to beat runs live, and stored scores can't show what was traded.
            earlier.truncate(1);
        } else {
            earlier.extend(snapshot);
            policy.rounds = policy.rounds.max(new.trials());
        }
        let mut has_regressions = false;
        for before in earlier {
            let decision = self.judge(bench, Step::Record, &self.all(), before, policy.clone())?;
            if !matches!(decision.verdict, Verdict::Hold | Verdict::Promote) {
                return Ok(Err(Loss::of(&decision, Loss::WholeSuite)));
            }
            has_regressions |= regressions(&decision) > 0;
        }
        Ok(Ok(Confirmed { recording: new, has_regressions }))
    }

    /// Finds fault if the held-out cases are worse than in `before`, one of them or their total. It
    /// judges the trials of the candidate's recording, so a bench that has those at hand runs few more.
    pub fn check_held_out(
        &self,
        bench: &mut impl Bench,
        before: &Recording,
    ) -> Result<Result<(), Loss>> {
        if self.held_out.is_empty() {
            return Ok(Ok(()));
        }
        let rounds = before.trials();
        let policy = Policy { error_rate: HELD_OUT_ERROR_RATE, rounds, ..Policy::default() };
        let decision =
            self.unmarked().judge(bench, Step::Record, &self.held_out, before, policy)?;
        let is_lower = decision.difference.is_some_and(|by| by.estimate < -TOLERANCE)
            && !matches!(decision.verdict, Verdict::Hold | Verdict::Promote);
        let broke = !self.trades() && regressions(&decision) > self.policy.allow_regressions;
        Ok(if decision.measured < self.held_out.len() {
            Err(Loss::Unmeasured)
        } else if is_lower || broke {
            Err(Loss::HeldOut)
        } else {
            Ok(())
        })
    }

    /// The referee of the same cases, none of them critical or `must_pass`, for a test of scores alone.
    fn unmarked(&self) -> Self {
        let unmarked = |case: &Case| Case { critical: false, must_pass: false, ..case.clone() };
        Self::new(self.cases.iter().map(unmarked).collect(), self.policy.clone())
    }
}

fn regressions(decision: &Decision) -> usize {
    decision.cases.iter().filter(|case| case.finding.is_regression()).count()
}
