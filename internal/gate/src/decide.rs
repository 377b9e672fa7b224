//! Combines the results of all tests into a decision.

use std::collections::BTreeSet;

use crate::{
    Accept, AcceptStatus, Against, CaseResult, Caveat, Decision, Difference, Finding, Limit,
    Reason, Sharding, Side, TrialEnding, Verdict, bar,
    case_test::{Assessment, DropTests, FixTests, critical, proposed_accept},
    drift::DriftTest,
    experiment::{CaseData, Experiment, Reach, TrialStatus},
    limit::LimitStatus,
    own_errors::{ErrorExcess, ExcessStatus},
    sensitivity,
    solid_cases::SolidCasesTest,
    stats::stratified::StratifiedDifference,
    suite_test::{ScoreDrop, SuiteTest},
    summary::Summarizer,
};

/// All that a decision is made from.
pub struct TestResults<'a> {
    pub experiment: &'a Experiment,
    pub drops: &'a DropTests,
    pub fixes: &'a FixTests,
    pub suite: &'a SuiteTest,
    pub solid_cases: &'a SolidCasesTest,
    pub drift: Option<&'a DriftTest>,
    pub finished: bool,
}

/// The reasons to reject as they are collected, and what accept entries did or could do about them.
#[derive(Default)]
struct Rejections {
    reasons: Vec<Reason>,
    to_accept: Vec<Accept>,
    /// Positions in the policy.
    accepts_used: Vec<usize>,
    /// Whether the base shares something that is rejected against the snapshot.
    base_fell_too: bool,
    /// The cases in which drift lifted the snapshot's verdict.
    drifted: BTreeSet<usize>,
}

impl TestResults<'_> {
    pub fn decide(&self) -> Decision {
        let Self { experiment, suite, .. } = *self;
        let design = &experiment.design;
        let unmeasurable = unmeasurable_reasons(experiment);
        let has_scores = unmeasurable.is_empty();
        let too_few_measured =
            unmeasurable.iter().any(|it| matches!(it, Reason::Unmeasured { .. }));
        let invalid = [self.other_invalid_reasons(), unmeasurable].concat();
        let promotes = suite.higher && !design.policy.partial && invalid.is_empty();
        // A better trade has already weighed the lost quality, so that only flags it for review.
        let traded = promotes && design.trades();

        let primary = experiment.primary();
        let is_live = primary == Some(Against::Live);
        let summarizer = Summarizer { experiment, has_scores, is_live };
        let whole = summarizer.group(experiment.cases());
        let difference = primary.filter(|_| has_scores).and_then(|it| self.difference(it));

        let mut found = Rejections::default();
        let mut cases = self.reject_by_cases(traded, &mut found);
        // The proposed entry allows for noise in this run's score, so that it holds in the next.
        let margin = difference.map(|it| it.high - it.estimate);
        let floor = whole.candidate.score.zip(margin).map(|(score, margin)| score - margin);
        self.reject_by_suite(traded, floor, &mut found);
        let Rejections { mut reasons, to_accept, accepts_used, base_fell_too, mut drifted } = found;
        let drift = self.drift.filter(|_| experiment.has_drifted);
        drifted.extend(drift.iter().flat_map(|drift| drift.fallen(experiment)));
        reasons.extend(invalid);
        if reasons.is_empty() {
            reasons.push(self.reason_without_faults(promotes));
        }
        for case in cases.iter_mut().filter(|case| case.finding == Finding::Unmeasured) {
            case.red = too_few_measured;
        }

        let verdict = Verdict::of(&reasons);
        let lost_quality = || suite.is_lower() || cases.iter().any(|it| it.finding.is_regression());
        let mut accepts: Vec<_> =
            design.policy.accepts.iter().map(|it| it.unused(&design.baselines)).collect();
        accepts_used.into_iter().for_each(|position| accepts[position].status = AcceptStatus::Used);
        // The base joins the rounds only where the score differs from the snapshot's.
        let base_rose_too = verdict == Verdict::Hold
            && design.defers_base()
            && is_live
            && self.difference(Against::Snapshot).is_some_and(|it| it.estimate > 0.0);
        let mut caveats = self.caveats(&cases, too_few_measured);
        caveats.extend(base_fell_too.then_some(Caveat::BaseFellToo));
        caveats.extend((drift.is_some() || !drifted.is_empty()).then_some(Caveat::Drift));
        caveats.extend(base_rose_too.then_some(Caveat::BaseRoseToo));
        let risen = match verdict == Verdict::Promote || base_rose_too {
            true => bar::risen(experiment, self.fixes),
            false => Vec::new(),
        };
        let id = |case: usize| experiment.infos()[case].id.clone();
        Decision {
            verdict,
            reasons,
            caveats,
            risen: risen.into_iter().map(id).collect(),
            drifted: drifted.into_iter().map(id).collect(),
            needs_review: verdict == Verdict::Promote && lost_quality(),
            rounds: experiment.rounds,
            measured: whole.candidate.cases,
            cases,
            baseline: whole.baseline,
            snapshot: is_live.then(|| summarizer.snapshot(experiment.cases())).flatten(),
            candidate: whole.candidate,
            difference: drift.map_or(difference, |it| self.describe(Against::Live, &it.difference)),
            tags: summarizer.by_tag(),
            held_out: summarizer.held_out(),
            to_accept,
            accepts,
        }
    }

    /// Returns every case's result.
    fn reject_by_cases(&self, traded: bool, found: &mut Rejections) -> Vec<CaseResult> {
        let (experiment, design) = (self.experiment, &self.experiment.design);
        let (mut critical, mut regressed, mut rejected) = (0, Vec::new(), BTreeSet::new());
        let mut results = Vec::with_capacity(experiment.infos().len());
        for case in experiment.cases() {
            let assessment = Assessment::of(&case, self.drops);
            results.push(assessment.result(&case, self.fixes));
            critical += usize::from(assessment.critical);
            found.base_fell_too |= assessment.base_fell_too;
            found.drifted.extend(assessment.has_drifted.then_some(case.index));
            if assessment.regression.is_some() {
                regressed.push(case.index);
            }
            if assessment.must_pass_broken {
                rejected.insert(case.index);
            }
            found.accepts_used.extend_from_slice(&assessment.accepts_used);
        }
        let (must_pass, allowed) = (rejected.len(), design.policy.allow_regressions);
        if critical > 0 {
            found.reasons.push(Reason::CriticalFailures { cases: critical });
        }
        // Until the whole suite has run, a trade may yet outweigh its regressions.
        let unweighed = design.trades() && (!self.finished || design.policy.sharding.is_slice());
        if regressed.len() > allowed && !traded && !unweighed {
            found.reasons.push(Reason::Regressions { cases: regressed.len(), allowed });
            rejected.extend(regressed);
        }
        if must_pass > 0 {
            found.reasons.push(Reason::MustPassBroken { cases: must_pass });
        }
        for case in rejected {
            results[case].red = true;
            let critical = matches!(results[case].finding, Finding::CriticalFailure(_));
            if !critical && design.primary(design.has_live()).is_some() {
                found.to_accept.push(proposed_accept(&experiment.case(case)));
            }
        }
        results
    }

    /// `floor` is the `down_to` of the entry that would accept the suite's score.
    fn reject_by_suite(&self, traded: bool, floor: Option<f64>, found: &mut Rejections) {
        let (design, earlier) = (&self.experiment.design, found.reasons.len());
        for (against, score_drop) in Against::BOTH.into_iter().zip(self.suite.score_drops) {
            match score_drop {
                ScoreDrop::Accepted(position) => found.accepts_used.push(position),
                ScoreDrop::Shown(_) if design.trades() && against == Against::Live => {
                    found.reasons.push(Reason::WorseTrade);
                }
                ScoreDrop::Shown(by) if !traded => {
                    found.reasons.push(Reason::LowerScore { against, by })
                }
                ScoreDrop::Shown(_) | ScoreDrop::NotShown => {}
            }
        }
        let [live, snapshot] = self.suite.score_drops;
        if let (false, ScoreDrop::Shown(by), Some(_)) =
            (live.is_shown(), snapshot, &design.baselines.base)
        {
            let below_base = self.difference(Against::Live).map(|it| -it.estimate);
            found.base_fell_too |= below_base.is_some_and(|below| below < by / 2.0);
        }
        found.accepts_used.extend(self.solid_cases.accepted);
        found
            .reasons
            .extend(self.solid_cases.shown.map(|failures| Reason::SolidCasesFail { failures }));
        for &ErrorExcess { against, baseline, candidate, status } in &self.suite.error_excesses {
            match status {
                ExcessStatus::Accepted(position) => found.accepts_used.push(position),
                ExcessStatus::Shown => {
                    found.reasons.push(Reason::MoreErrors { against, baseline, candidate })
                }
                ExcessStatus::InDoubt => {}
            }
        }
        if let Some(floor) =
            floor.filter(|_| found.reasons.len() > earlier && !design.policy.partial)
        {
            found.to_accept.push(Accept::propose(None, floor, &design.baselines));
        }
        for (limit, status) in &self.suite.limits {
            if let LimitStatus::Broken(measured) = *status {
                found.reasons.push(Reason::LimitBroken { limit: limit.clone(), measured });
            }
        }
    }

    /// What makes the run invalid even though it has a score.
    fn other_invalid_reasons(&self) -> Vec<Reason> {
        let unchecked = self.experiment.cases().filter(critical::is_unchecked).count();
        let limits = self.suite.limits.iter().filter(|(_, it)| *it == LimitStatus::Unmeasurable);
        let reasons = [
            self.experiment.primary().is_none().then_some(Reason::NoBaseline),
            (!self.finished).then_some(Reason::Interrupted),
            (unchecked > 0).then_some(Reason::CriticalUnchecked { cases: unchecked }),
        ];
        let limits = limits.map(|(limit, _)| Reason::LimitUnmeasurable { limit: limit.clone() });
        reasons.into_iter().flatten().chain(limits).collect()
    }

    /// The reason for the verdict of a valid run in which no test rejects.
    fn reason_without_faults(&self, promotes: bool) -> Reason {
        let policy = &self.experiment.design.policy;
        match policy.sharding {
            Sharding::Slice(shard) => Reason::OneShard { shard },
            _ if promotes && self.experiment.design.trades() => Reason::BetterTrade,
            _ if promotes => Reason::HigherScore,
            _ if policy.partial => Reason::Partial,
            _ if policy.require_promotion => Reason::NotPromoted,
            _ if self.experiment.reached().next().is_none() => Reason::NothingReached,
            _ => Reason::NoChangeShown,
        }
    }

    fn caveats(&self, cases: &[CaseResult], too_few_measured: bool) -> Vec<Caveat> {
        let count = |finding| cases.iter().filter(|case| case.finding == finding).count();
        let (suspected, unmeasured) = (count(Finding::Suspected), count(Finding::Unmeasured));
        let policy = &self.experiment.design.policy;
        let no_base = |case: &CaseData| {
            case.base_failed()
                || (case.design.has_base_and_snapshot() && never_replied(case, Side::Baseline))
        };
        let without_base = self.experiment.cases().filter(no_base).count();
        let caveats = [
            (without_base > 0).then_some(Caveat::BaseUnmeasured { cases: without_base }),
            (suspected > 0).then_some(Caveat::Suspected { cases: suspected }),
            (unmeasured > 0 && !too_few_measured)
                .then_some(Caveat::Unmeasured { cases: unmeasured }),
            (policy.partial && Limit::all(policy).count() > 0).then_some(Caveat::LimitsSkipped),
            (policy.trades() && !self.experiment.design.trades()).then_some(Caveat::TradeSkipped),
            (!policy.reruns).then_some(Caveat::RerunsOff),
        ];
        let limits = self.suite.limits.iter().map(|(limit, status)| match *status {
            LimitStatus::InDoubt(measured) => {
                Some(Caveat::LimitInDoubt { limit: limit.clone(), measured })
            }
            _ => None,
        });
        let errors = self.suite.error_excess(ExcessStatus::InDoubt);
        let errors = errors.map(|excess| Caveat::ErrorsInDoubt { candidate: excess.candidate });
        caveats.into_iter().chain(limits).chain([errors]).flatten().collect()
    }

    fn difference(&self, against: Against) -> Option<Difference> {
        let policy = &self.experiment.design.policy;
        let mut total = StratifiedDifference::default();
        for case in self.experiment.measured() {
            let Some([before, after]) = case.moments(against, |trial| trial.score) else {
                continue;
            };
            let proven = || {
                self.drops.regressed_against(case.index, against)
                    || self.fixes.is_proven(case.index)
            };
            // A proven change that never varied does not widen the interval.
            let exact = before.min == before.max
                && before.mean != after.mean
                && policy.reruns
                && proven()
                && !Side::BOTH.into_iter().any(|side| case.varied(side));
            if case.reach() == Reach::NotReached {
                total.add_exact(case.info.weight, 0.0);
            } else if exact {
                total.add_exact(case.info.weight, after.mean - before.mean);
            } else {
                total.add(case.info.weight, &before, &after, against == Against::Live);
            }
        }
        self.describe(against, &total).filter(|_| self.experiment.reached().next().is_some())
    }

    fn describe(&self, against: Against, total: &StratifiedDifference) -> Option<Difference> {
        let (estimate, margin) = (total.estimate(), 1.96 * total.standard_error());
        (!total.is_empty()).then(|| Difference {
            against,
            estimate,
            low: (estimate - margin).max(-1.0),
            high: (estimate + margin).min(1.0),
            detectable_drop: sensitivity::detectable_drop(self.experiment, against, total),
            halved_case_caught: Some(sensitivity::halved_case_caught(self.experiment)),
        })
    }
}

/// Why too little was measured for the score to mean anything. Further rounds can't mend that.
pub fn unmeasurable_reasons(experiment: &Experiment) -> Vec<Reason> {
    let policy = &experiment.design.policy;
    let (cases, mut measured, mut critical_unmeasured) = (experiment.infos().len(), 0, false);
    let mut silent = [0; 2];
    for case in experiment.cases() {
        measured += usize::from(case.is_measured());
        critical_unmeasured |= !case.is_measured() && critical::applies(&case);
        silent[0] += usize::from(never_replied(&case, Side::Baseline));
        silent[1] += usize::from(never_replied(&case, Side::Candidate));
    }
    let mut reasons = Vec::new();
    // One shard may well have no cases, or just the few that went wrong.
    let unsharded = !policy.sharding.is_slice();
    let too_few = cases - measured > policy.allow_unmeasured || (measured == 0 && unsharded);
    if cases == 0 && unsharded {
        reasons.push(Reason::NoCases);
    } else if too_few || critical_unmeasured {
        reasons.push(Reason::Unmeasured { measured, cases });
    }
    for (side, silent) in Side::BOTH.into_iter().zip(silent) {
        // A filter may select just the cases that the baseline has no reply to, to see them fixed.
        // A snapshot can decide without the base.
        let optional = policy.partial || experiment.design.has_base_and_snapshot();
        if silent * 2 > cases && unsharded && !(optional && side == Side::Baseline) {
            reasons.push(Reason::DeadAgent { side, silent, cases });
        }
    }
    reasons
}

fn never_replied(case: &CaseData, side: Side) -> bool {
    let trials = case.scored(side);
    let silent =
        |status| matches!(status, TrialStatus::Scored(TrialEnding::NoReply | TrialEnding::Mute));
    !trials.is_empty() && trials.iter().all(|trial| silent(trial.status))
}
