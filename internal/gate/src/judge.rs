//! Reaches one case's finding.

use super::{
    Accept, Against, CaseResult, Counts, CriticalFailure, Finding, Gate, Regression, Side,
    StoredCheck, TOLERANCE, TrialEnding,
    evidence::Proof,
    inquiry::{Inquiry, Suspects},
    ledger::{CheckKey, State},
};

/// What a case means for the verdict. Its finding names only the gravest of these.
#[derive(Default)]
pub(super) struct Charges {
    /// A critical failure that the policy does not allow.
    pub critical: bool,
    pub regression: Option<Regression>,
    pub must_pass: bool,
    pub suspected: bool,
    /// The positions of the accept entries that covered something.
    pub accepted: Vec<usize>,
}

impl Gate {
    /// The accept entries that name a case, with their positions.
    pub(super) fn entries(&self, case: usize) -> impl Iterator<Item = (usize, &Accept)> {
        let positions = self.accepts.get(&case).into_iter().flatten();
        positions.map(|&position| (position, &self.policy.accepts[position]))
    }

    /// The position of an entry for the whole suite that holds against this baseline.
    pub(super) fn suite_entry(&self, against: Against) -> Option<usize> {
        let holds = |entry: &Accept| entry.case.is_none() && entry.holds(against, &self.baselines);
        self.policy.accepts.iter().position(holds)
    }

    /// The position of an entry for the suite's score that covers a case too.
    ///
    /// A drop spread over the suite is cases that flake more, and chance picks which of them a run
    /// proves. So the entry covers those that still match their baseline in a quarter of trials.
    pub(super) fn suite_entry_covering(&self, case: usize, against: Against) -> Option<usize> {
        let position = self.suite_entry(against)?;
        let before = match against {
            Against::Live => self.counts(case, Side::Baseline).score?,
            Against::Snapshot => self.cases[case].stored.as_ref()?.total.mean,
        };
        let trials = self.ledger.scored(case, Side::Candidate);
        let matching = trials.iter().filter(|trial| trial.score >= before - TOLERANCE).count();
        (matching * 4 >= trials.len() && matching < trials.len()).then_some(position)
    }

    pub(super) fn charges(&self, case: usize) -> Charges {
        let critical = self.critical_failures(case, Side::Candidate) > 0
            && !(self.policy.allow_known_critical && self.baseline_fails_too(case));
        let mut charges = Charges { critical, ..Charges::default() };
        match self.inquiries.get(&case) {
            None => {}
            Some(inquiry) if self.unscreened == 0 => self.charge(case, inquiry, &mut charges),
            // Stopped in screening: any case still out might have been one more suspect.
            Some(_) => {
                let suspects = self.pool(case).suspects;
                let live = suspects.live + self.unscreened;
                let must_pass = suspects.must_pass + self.unscreened;
                self.charge(case, &self.inquire(case, Suspects { live, must_pass }), &mut charges);
            }
        }
        charges
    }

    fn charge(&self, case: usize, inquiry: &Inquiry, charges: &mut Charges) {
        // An entry's `down_to` is the worst trial that it was written for. Noise will give a worse
        // one some day, so it stops covering only when every trial is worse.
        let scores = self.ledger.scored(case, Side::Candidate).iter().map(|trial| trial.score);
        let best = scores.fold(0.0, f64::max);
        let entries = || self.entries(case).filter(|(_, entry)| best >= entry.down_to - TOLERANCE);
        for against in Against::BOTH {
            let change = inquiry.against(against);
            if change.proof != Proof::Proven {
                continue;
            }
            let checks = self.names(change.checks.iter().copied());
            let covers = |entry: &Accept| {
                entry.holds(against, &self.baselines)
                    && (entry.checks.is_empty() || checks.iter().all(|c| entry.checks.contains(c)))
            };
            let own = entries().find(|(_, entry)| covers(entry)).map(|(position, _)| position);
            match own.or_else(|| self.suite_entry_covering(case, against)) {
                Some(position) => charges.accepted.push(position),
                None => drop(charges.regression.get_or_insert(Regression { against, checks })),
            }
        }
        if inquiry.must_pass == Proof::Proven {
            match entries().find(|(_, entry)| !entry.has_lapsed(&self.baselines)) {
                Some((position, _)) => charges.accepted.push(position),
                None => charges.must_pass = true,
            }
        }
        charges.suspected =
            inquiry.proofs().iter().any(|proof| matches!(proof, Proof::Suspected | Proof::Open(_)));
    }

    fn names(&self, checks: impl Iterator<Item = CheckKey>) -> Vec<String> {
        let mut ids: Vec<_> = checks.map(|check| self.ledger.id(check)).collect();
        ids.sort();
        ids.dedup();
        ids.iter().map(ToString::to_string).collect()
    }

    /// Whether single cases already reject, so that a higher score could not promote.
    pub(super) fn case_rejects(&self) -> bool {
        let mut regressions = 0;
        (0..self.cases.len()).map(|case| self.charges(case)).any(|charges| {
            regressions += usize::from(charges.regression.is_some());
            charges.critical || charges.must_pass || regressions > self.policy.allow_regressions
        })
    }

    /// A case's result, red where it is so whatever the other cases did.
    pub(super) fn result(&self, case: usize, charges: &Charges) -> CaseResult {
        let stored = self.cases[case].stored.as_ref().map(|stored| Counts::from(&stored.total));
        let (baseline, snapshot) = match self.baselines.live {
            Some(_) => (Some(self.counts(case, Side::Baseline)), stored),
            None => (stored, None),
        };
        let candidate = self.counts(case, Side::Candidate);
        let finding = if charges.critical {
            let trials = self.ledger.all(case, Side::Candidate).iter();
            Finding::CriticalFailure(Box::new(CriticalFailure {
                failed: self.critical_failures(case, Side::Candidate),
                checks: self.names(trials.flat_map(|trial| self.failed_critical(trial))),
                regressed: charges.regression.is_some(),
            }))
        } else if let Some(regression) = &charges.regression {
            Finding::Regressed(Box::new(regression.clone()))
        } else if charges.must_pass {
            Finding::MustPassBroken
        } else if !self.is_measured(case) {
            Finding::Unmeasured
        } else if !charges.accepted.is_empty() {
            Finding::Accepted
        } else if charges.suspected {
            Finding::Suspected
        } else {
            self.harmless_finding(case, baseline, candidate)
        };
        let (id, red) = (self.cases[case].id.clone(), charges.critical || charges.must_pass);
        let red = red || self.is_unchecked(case);
        CaseResult { id, finding, red, baseline, snapshot, candidate }
    }

    fn harmless_finding(
        &self,
        case: usize,
        baseline: Option<Counts>,
        candidate: Counts,
    ) -> Finding {
        let mixed = |counts: Counts| counts.passed > 0 && counts.passed < counts.trials;
        let before = baseline.and_then(|counts| counts.score);
        if self.fixes.get(&case) == Some(&Proof::Proven) && candidate.passed > 0 {
            Finding::Fixed
        } else if mixed(candidate) || baseline.is_some_and(mixed) {
            Finding::Flaky
        } else if candidate.passed == 0 {
            Finding::KnownFailure
        } else if baseline.is_some_and(|counts| counts.passed == 0) && before < candidate.score {
            Finding::Improved
        } else {
            Finding::Passed
        }
    }

    fn counts(&self, case: usize, side: Side) -> Counts {
        let (mut counts, mut sum) = (Counts::default(), 0.0);
        for trial in self.ledger.all(case, side) {
            match trial.state {
                State::Pending => {}
                State::Error => counts.errors += 1,
                State::Scored(_) => {
                    counts.trials += 1;
                    counts.passed += u32::from(trial.passed);
                    sum += trial.score;
                }
            }
        }
        Counts { score: (counts.trials > 0).then(|| sum / f64::from(counts.trials)), ..counts }
    }

    /// Whether a side gave no reply in any trial of a case.
    pub(super) fn was_silent(&self, case: usize, side: Side) -> bool {
        let trials = self.ledger.scored(case, side);
        let silent =
            |state| matches!(state, State::Scored(TrialEnding::NoReply | TrialEnding::Mute));
        !trials.is_empty() && trials.iter().all(|trial| silent(trial.state))
    }

    /// The entry that would accept a case as it is now.
    pub(super) fn entry_for(&self, case: usize) -> Accept {
        let trials = self.ledger.scored(case, Side::Candidate);
        let worst = trials.iter().map(|trial| trial.score).fold(1.0, f64::min);
        let mut entry = Accept::propose(Some(&self.cases[case].id), worst, &self.baselines);
        // Every check that lost anything, since noise decides which of them a run proves.
        let marks = trials.iter().flat_map(|trial| self.ledger.marks(trial));
        let before = self.stored_checks(self.ledger.scored(case, Side::Baseline));
        let stored = self.cases[case].stored.as_ref().map_or(&[][..], |stored| &stored.checks);
        let lower = marks.filter(|mark| {
            let id = self.ledger.id(mark.check);
            let mut found =
                [&before, stored].into_iter().flat_map(|all| StoredCheck::find(all, id));
            found.any(|check| check.tally.max - f64::from(mark.score) > TOLERANCE)
        });
        entry.checks = self.names(lower.map(|mark| mark.check));
        entry
    }
}
