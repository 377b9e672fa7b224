//! Adds the cases' findings and the last look at the suite up to a decision.

use super::{
    Accept, AcceptStatus, AcceptUse, Against, CaseResult, Caveat, Decision, Finding, Gate, Limit,
    Reason, Sharding, Side, Verdict,
    limit::Standing,
    look::Fall,
    own_errors::{Excess, ExcessStanding},
};

/// The cases' charges, added up.
#[derive(Default)]
struct Docket {
    results: Vec<CaseResult>,
    critical: usize,
    regressed: Vec<usize>,
    must_pass: Vec<usize>,
    used: Vec<usize>,
}

impl Gate {
    /// The verdict on what was observed so far. Before the gate is finished that is `invalid`,
    /// unless a reject is already proven.
    pub fn decision(&self) -> Decision {
        let mut docket = self.docket();
        let obstacles = self.obstacles();
        let sound = obstacles.is_empty();
        let mut invalid = self.other_flaws();
        invalid.extend(obstacles);

        let promotes = self.look.higher && !self.policy.partial && invalid.is_empty();
        // Under a trade, what quality lost was weighed, and is flagged rather than rejected.
        let traded = promotes && self.trades();
        let mut to_accept = Vec::new();
        let mut reasons = self.case_reasons(&mut docket, traded, &mut to_accept);
        let (summaries, difference) = self.summaries(sound);
        for against in Against::BOTH {
            match self.look.falls[against as usize] {
                Fall::Accepted(position) => docket.used.push(position),
                Fall::Shown(_) if self.trades() && against == Against::Live => {
                    reasons.push(Reason::WorseTrade);
                }
                Fall::Shown(by) if !traded => reasons.push(Reason::LowerScore { against, by }),
                _ => {}
            }
        }
        for &Excess { against, baseline, candidate, standing } in &self.look.errors {
            match standing {
                ExcessStanding::Shown => {
                    reasons.push(Reason::MoreErrors { against, baseline, candidate });
                }
                ExcessStanding::Accepted(position) => docket.used.push(position),
                ExcessStanding::Doubtful => {}
            }
        }
        let fell = |reason: &Reason| {
            use Reason::{LowerScore, MoreErrors, WorseTrade};
            matches!(reason, LowerScore { .. } | MoreErrors { .. } | WorseTrade)
        };
        if let (Some(score), Some(difference)) = (summaries.candidate.score, difference)
            && reasons.iter().any(fell)
            && !self.policy.partial
        {
            // This run's score is noisy too, and the entry has to hold for the next.
            let down_to = score - (difference.high - difference.estimate);
            to_accept.push(Accept::propose(None, down_to, &self.baselines));
        }
        for (limit, standing) in &self.look.limits {
            if let Standing::Broken(measured) = *standing {
                reasons.push(Reason::LimitBroken { limit: limit.clone(), measured });
            }
        }

        let unmeasured = docket.results.iter_mut().filter(|r| r.finding == Finding::Unmeasured);
        let too_many = invalid.iter().any(|reason| matches!(reason, Reason::Unmeasured { .. }));
        unmeasured.for_each(|result| result.red = too_many);
        reasons.extend(invalid);
        if reasons.is_empty() {
            reasons.push(self.passing_reason(promotes));
        }
        let verdict = Verdict::of(&reasons);
        let lost = !docket.regressed.is_empty() || self.look.falls.iter().any(Fall::is_shown);
        Decision {
            verdict,
            reasons,
            caveats: self.caveats(&docket.results, too_many),
            needs_review: verdict == Verdict::Promote && lost,
            rounds: self.rounds,
            measured: self.measured().count(),
            cases: docket.results,
            baseline: summaries.baseline,
            snapshot: summaries.snapshot,
            candidate: summaries.candidate,
            difference,
            tags: summaries.tags,
            held_out: summaries.held_out,
            to_accept,
            accepts: self.accept_uses(&docket.used),
        }
    }

    fn docket(&self) -> Docket {
        let mut docket =
            Docket { results: Vec::with_capacity(self.cases.len()), ..Docket::default() };
        for case in 0..self.cases.len() {
            let charges = self.charges(case);
            docket.results.push(self.result(case, &charges));
            docket.critical += usize::from(charges.critical);
            if charges.regression.is_some() {
                docket.regressed.push(case);
            }
            if charges.must_pass {
                docket.must_pass.push(case);
            }
            docket.used.extend_from_slice(&charges.accepted);
        }
        docket
    }

    fn case_reasons(
        &self,
        docket: &mut Docket,
        traded: bool,
        to_accept: &mut Vec<Accept>,
    ) -> Vec<Reason> {
        let mut reasons = Vec::new();
        let mut rejected = docket.must_pass.clone();
        if docket.critical > 0 {
            reasons.push(Reason::CriticalFailures { cases: docket.critical });
        }
        let allowed = self.policy.allow_regressions;
        // An unfinished trade might yet outweigh its regressions.
        let unweighed = self.trades() && (!self.is_finished() || self.policy.sharding.is_slice());
        if docket.regressed.len() > allowed && !traded && !unweighed {
            reasons.push(Reason::Regressions { cases: docket.regressed.len(), allowed });
            rejected.extend(&docket.regressed);
        }
        if !docket.must_pass.is_empty() {
            reasons.push(Reason::MustPassBroken { cases: docket.must_pass.len() });
        }
        rejected.sort_unstable();
        rejected.dedup();
        for case in rejected {
            let result = &mut docket.results[case];
            result.red = true;
            let critical = matches!(result.finding, Finding::CriticalFailure(_));
            if !critical && self.baselines.primary().is_some() {
                to_accept.push(self.entry_for(case));
            }
        }
        reasons
    }

    fn passing_reason(&self, promotes: bool) -> Reason {
        if let Sharding::Slice(shard) = self.policy.sharding {
            return Reason::OneShard { shard };
        }
        match promotes {
            true if self.trades() => Reason::BetterTrade,
            true => Reason::HigherScore,
            false if self.policy.partial => Reason::Partial,
            false if self.policy.require_promotion => Reason::NotPromoted,
            false => Reason::NoChangeShown,
        }
    }

    /// Whether more rounds could still give a valid verdict.
    pub(super) fn is_measurable(&self) -> bool {
        self.obstacles().is_empty()
    }

    /// What makes the scores meaningless.
    fn obstacles(&self) -> Vec<Reason> {
        let cases = self.cases.len();
        let (mut measured, mut critical, mut silent) = (0, false, [0; 2]);
        for case in 0..cases {
            if self.is_measured(case) {
                measured += 1;
            } else {
                critical |= self.is_critical(case);
            }
            silent[0] += usize::from(self.was_silent(case, Side::Baseline));
            silent[1] += usize::from(self.was_silent(case, Side::Candidate));
        }
        let mut reasons = Vec::new();
        // A slice may well be empty, or hold just the few cases that went wrong.
        let whole = !self.policy.sharding.is_slice();
        let too_few = cases - measured > self.policy.allow_unmeasured || (measured == 0 && whole);
        if cases == 0 && whole {
            reasons.push(Reason::NoCases);
        } else if too_few || critical {
            reasons.push(Reason::Unmeasured { measured, cases });
        }
        for (side, silent) in Side::BOTH.into_iter().zip(silent) {
            // Whoever picks the cases that the baseline gives up on wants to see them fixed.
            let picked = self.policy.partial && side == Side::Baseline;
            if silent * 2 > cases && whole && !picked {
                reasons.push(Reason::DeadAgent { side, silent, cases });
            }
        }
        reasons
    }

    /// What else makes the run invalid.
    fn other_flaws(&self) -> Vec<Reason> {
        let mut reasons = Vec::new();
        if self.baselines.primary().is_none() {
            reasons.push(Reason::NoBaseline);
        }
        if !self.is_finished() {
            reasons.push(Reason::Interrupted);
        }
        let unchecked = (0..self.cases.len()).filter(|&case| self.is_unchecked(case)).count();
        if unchecked > 0 {
            reasons.push(Reason::CriticalUnchecked { cases: unchecked });
        }
        for (limit, standing) in &self.look.limits {
            if *standing == Standing::Unmeasurable {
                reasons.push(Reason::LimitUnmeasurable { limit: limit.clone() });
            }
        }
        reasons
    }

    fn caveats(&self, results: &[CaseResult], too_many_unmeasured: bool) -> Vec<Caveat> {
        let suspected = results.iter().filter(|r| matches!(r.finding, Finding::Suspected)).count();
        let unmeasured =
            results.iter().filter(|r| matches!(r.finding, Finding::Unmeasured)).count();
        let policy = &self.policy;
        let in_doubt = self.look.limits.iter().filter_map(|(limit, standing)| match *standing {
            Standing::Doubtful(measured) => {
                Some(Caveat::LimitInDoubt { limit: limit.clone(), measured })
            }
            _ => None,
        });
        let erring = self.look.errors.iter().find(|it| it.standing == ExcessStanding::Doubtful);
        [
            (suspected > 0, Caveat::Suspected { cases: suspected }),
            (unmeasured > 0 && !too_many_unmeasured, Caveat::Unmeasured { cases: unmeasured }),
            (policy.partial && !Limit::all(policy).is_empty(), Caveat::LimitsSkipped),
            (policy.trades() && !self.trades(), Caveat::TradeSkipped),
            (!policy.reruns, Caveat::RerunsOff),
        ]
        .into_iter()
        .filter_map(|(applies, caveat)| applies.then_some(caveat))
        .chain(in_doubt)
        .chain(erring.map(|excess| Caveat::ErrorsInDoubt { candidate: excess.candidate }))
        .collect()
    }

    fn accept_uses(&self, used: &[usize]) -> Vec<AcceptUse> {
        let mut uses: Vec<_> = (self.policy.accepts.iter().cloned())
            .map(|entry| {
                let lapsed = entry.has_lapsed(&self.baselines);
                let status = if lapsed { AcceptStatus::Lapsed } else { AcceptStatus::Unused };
                AcceptUse { entry, status }
            })
            .collect();
        for &position in used {
            uses[position].status = AcceptStatus::Used;
        }
        uses
    }
}
