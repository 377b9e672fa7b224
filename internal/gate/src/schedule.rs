//! The gate itself: which trials come next.

use std::collections::{BTreeMap, HashMap};

use super::{
    Baselines, CaseInfo, Measurement, Planned, Policy, Purpose, Sharding, Side, TrialId,
    bounds::Bounds,
    evidence::Proof,
    inquiry::Inquiry,
    ledger::{Ledger, State},
    look::{Fall, Look},
    record::Recording,
    shard::Pool,
};

/// Plans trials and judges their scores. See the [module](super) for an example.
#[derive(Debug)]
pub struct Gate {
    pub(super) cases: Vec<CaseInfo>,
    pub(super) baselines: Baselines,
    pub(super) policy: Policy,
    pub(super) bounds: Bounds,
    pub(super) pools: Vec<Pool>,
    /// The positions of the accept entries for each case that has any.
    pub(super) accepts: BTreeMap<usize, Vec<usize>>,
    pub(super) ledger: Ledger,
    pub(super) stage: Stage,
    /// How many whole rounds are in.
    pub(super) rounds: u32,
    pub(super) unscreened: usize,
    /// The cases that screening gave cause to doubt.
    pub(super) inquiries: BTreeMap<usize, Inquiry>,
    /// The cases that rose in screening, once they are being confirmed.
    pub(super) fixes: BTreeMap<usize, Proof>,
    pub(super) look: Look,
    pub(super) recording: Recording,
    /// Whether nothing fell in screening but what is proven to have, so that fixes speak for the
    /// suite.
    pub(super) clean: bool,
    screened: Vec<bool>,
    pending: usize,
    queue: Vec<Planned>,
    /// Results that were replayed before their trials were planned.
    early: HashMap<TrialId, Measurement>,
    due: Vec<(TrialId, Measurement)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stage {
    /// Screening, and confirming each drop as soon as it is seen.
    Drops,
    /// Confirming rises, which may promote by themselves.
    Fixes,
    /// Bringing every case up to this many trials.
    Rounds(u32),
    /// Confirming rises after the verdict, only to name them.
    Naming,
    Recording,
    Finished,
}

impl Gate {
    /// A gate for these cases, with the screening planned. `policy` should be
    /// [valid](Policy::validate).
    pub fn new(mut cases: Vec<CaseInfo>, baselines: Baselines, policy: Policy) -> Self {
        let mut named: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, entry) in policy.accepts.iter().enumerate() {
            if let Some(case) = &entry.case {
                named.entry(case).or_default().push(position);
            }
        }
        let mut accepts = BTreeMap::new();
        for (index, case) in cases.iter_mut().enumerate() {
            case.stored.take_if(|stored| baselines.snapshot.is_none() || stored.total.trials == 0);
            if let Some(stored) = &mut case.stored {
                stored.checks.sort_by(|a, b| a.id.cmp(&b.id));
            }
            if let Some(positions) = named.get(&*case.id) {
                accepts.insert(index, positions.clone());
            }
        }
        let count = cases.len();
        let mut gate = Self {
            bounds: Bounds::new(&policy, &baselines),
            pools: policy.sharding.pools(&cases),
            cases,
            baselines,
            policy,
            accepts,
            ledger: Ledger::new(count),
            stage: Stage::Drops,
            rounds: 1,
            unscreened: count,
            inquiries: BTreeMap::new(),
            fixes: BTreeMap::new(),
            look: Look::default(),
            recording: Recording::default(),
            clean: false,
            screened: vec![false; count],
            pending: 0,
            queue: Vec::new(),
            early: HashMap::new(),
            due: Vec::new(),
        };
        gate.plan_rounds(1, Purpose::Screen);
        gate.advance();
        gate
    }

    /// A gate with no baseline, which only records. Run it, call [`record`](Self::record), and run it
    /// again. Of `policy` it takes only `record_trials`.
    pub fn for_recording(cases: Vec<CaseInfo>, policy: &Policy) -> Self {
        let policy = Policy { record_trials: policy.record_trials, ..Policy::default() };
        Self::new(cases, Baselines::default(), policy)
    }

    /// The cases, in the order that trials refer to.
    pub fn cases(&self) -> &[CaseInfo] {
        &self.cases
    }

    /// The number of whole rounds, where it does not depend on the scores.
    pub fn fixed_rounds(&self) -> Option<u32> {
        self.policy.fixed_rounds()
    }

    /// The trials that can start now and were not handed out before.
    pub fn plan(&mut self) -> Vec<Planned> {
        let mut plan = std::mem::take(&mut self.queue);
        plan.retain(|trial| self.ledger.state(trial.id) == Some(State::Pending));
        plan
    }

    /// Takes a trial's result, which may put more trials in the plan.
    ///
    /// A journal can be replayed in any order and without asking for plans: a result that comes
    /// early waits until its trial is planned, and a second result for a trial is ignored.
    pub fn observe(&mut self, id: TrialId, measurement: Measurement) {
        match self.ledger.state(id) {
            Some(State::Pending) => self.due.push((id, measurement)),
            Some(_) => {}
            None => drop(self.early.entry(id).or_insert(measurement)),
        }
        self.advance();
    }

    /// How many trials have been planned so far.
    pub fn trials(&self) -> usize {
        let of_case = |case| Side::BOTH.map(|side| self.ledger.all(case, side).len());
        (0..self.cases.len()).flat_map(of_case).sum()
    }

    /// Whether nothing is planned or in flight.
    pub fn is_finished(&self) -> bool {
        self.stage == Stage::Finished
    }

    /// Enters the results that are due, and moves on whenever nothing is left in flight.
    pub(super) fn advance(&mut self) {
        loop {
            if let Some((id, measurement)) = self.due.pop() {
                self.ledger.close(id, &self.cases[id.case], &measurement);
                self.pending -= 1;
                if self.ledger.is_idle(id.case) {
                    self.follow_up(id.case);
                }
            } else if self.pending == 0 && !self.is_finished() {
                self.stage = self.next_stage();
            } else {
                return;
            }
        }
    }

    fn follow_up(&mut self, case: usize) {
        match self.stage {
            Stage::Drops if !self.screened[case] => self.screen(case),
            Stage::Drops => self.confirm_drop(case, self.inquiry(case)),
            Stage::Fixes | Stage::Naming => self.confirm_fix(case),
            _ => {}
        }
    }

    fn screen(&mut self, case: usize) {
        if self.excuse_is_cached(case) && self.ledger.all(case, Side::Baseline).len() == 1 {
            return self.top_up(case, [2, 0], Purpose::Confirm);
        }
        self.screened[case] = true;
        self.unscreened -= 1;
        let (inquiry, pool) = (self.inquiry(case), self.pool_index(case));
        let [live, _, must_pass] = inquiry.proofs();
        let suspects = &mut self.pools[pool].suspects;
        suspects.live += usize::from(live != Proof::Cleared);
        suspects.must_pass += usize::from(must_pass != Proof::Cleared);
        self.confirm_drop(case, inquiry);
        if self.unscreened == 0 {
            let idle = self.inquiries.keys().copied().filter(|&case| self.ledger.is_idle(case));
            for case in idle.collect::<Vec<_>>() {
                self.confirm_drop(case, self.inquiry(case));
            }
        }
    }

    fn inquiry(&self, case: usize) -> Inquiry {
        self.inquire(case, self.pool(case).suspects)
    }

    fn confirm_drop(&mut self, case: usize, inquiry: Inquiry) {
        let proofs = inquiry.proofs();
        if proofs != [Proof::Cleared; 3] || self.inquiries.contains_key(&case) {
            self.inquiries.insert(case, inquiry);
        }
        // The bar rises with each new suspect, so a case that clears it waits for the last of them.
        if !self.policy.reruns || (self.unscreened > 0 && proofs.contains(&Proof::Proven)) {
            return;
        }
        let [live, stored, must_pass] = proofs.map(Proof::wanted);
        let replaced = u32::from(self.excuse_is_cached(case));
        let mut trials = [live + replaced, live.max(stored).max(must_pass)];
        if self.is_critical(case) {
            let critical = self.critical_trials(case);
            trials = [0, 1].map(|side| trials[side].max(critical[side]));
        }
        self.top_up(case, trials, Purpose::Confirm);
    }

    fn next_stage(&mut self) -> Stage {
        match self.stage {
            Stage::Drops => {
                let clean = self.clean_pools();
                self.clean = !clean.contains(&false);
                let at_face_value = !self.policy.reruns;
                self.confirm_fixes(|pool| clean[pool] || at_face_value);
                Stage::Fixes
            }
            Stage::Fixes => self.after_round(1),
            Stage::Rounds(rounds) => self.after_round(rounds),
            Stage::Recording => self.record_more(),
            Stage::Naming | Stage::Finished => Stage::Finished,
        }
    }

    fn after_round(&mut self, rounds: u32) -> Stage {
        self.rounds = rounds;
        let next = match self.policy.fixed_rounds() {
            Some(fixed) if rounds < fixed => Some(fixed),
            _ => {
                self.look = self.take_look();
                self.look.in_doubt.then_some(rounds + 1)
            }
        };
        if let Some(next) = next.filter(|_| self.is_measurable()) {
            self.plan_rounds(next, Purpose::Extend);
            return Stage::Rounds(next);
        }
        // Naming fixes costs calls, which a run that found nothing should not pay.
        let fell = self.look.falls.iter().any(Fall::is_shown);
        let proven = self.inquiries.values().any(|i| i.proofs().contains(&Proof::Proven));
        // No shard knows whether the suite found anything.
        let found = (self.look.higher || proven) && self.policy.sharding == Sharding::Off;
        let unnamed = self.policy.name_fixes && self.fixes.is_empty();
        if unnamed && found && !fell && self.is_measurable() {
            self.confirm_fixes(|_| true);
        }
        Stage::Naming
    }

    fn plan_rounds(&mut self, rounds: u32, purpose: Purpose) {
        for case in 0..self.cases.len() {
            self.top_up(case, [rounds; 2], purpose);
        }
    }

    /// Plans what a case lacks of this many trials, by [`Side`].
    pub(super) fn top_up(&mut self, case: usize, mut trials: [u32; 2], purpose: Purpose) {
        if self.ledger.has_error(case) {
            return;
        }
        if self.baselines.live.is_none() {
            trials[0] = 0;
        }
        // The sides take turns to go first, so that neither always meets the warmer server.
        let mut side = case % 2;
        let mut lacking = [0, 1].map(|side| {
            (trials[side] as usize).saturating_sub(self.ledger.all(case, Side::BOTH[side]).len())
        });
        while lacking[0] + lacking[1] > 0 {
            if lacking[side] > 0 {
                lacking[side] -= 1;
                let id = self.ledger.open(case, Side::BOTH[side]);
                self.pending += 1;
                let early = if self.early.is_empty() { None } else { self.early.remove(&id) };
                match early {
                    Some(measurement) => self.due.push((id, measurement)),
                    None => self.queue.push(Planned { id, purpose }),
                }
            }
            side = 1 - side;
        }
    }

    /// The cases that were screened and met no error.
    pub(super) fn measured(&self) -> impl Iterator<Item = (usize, &CaseInfo)> {
        self.cases.iter().enumerate().filter(|(case, _)| self.is_measured(*case))
    }

    pub(super) fn is_measured(&self, case: usize) -> bool {
        self.screened[case] && !self.ledger.has_error(case)
    }
}
