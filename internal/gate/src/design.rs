//! What is fixed before the first trial: the baselines, the policy and what follows from them.

use std::collections::{BTreeMap, HashMap};

use crate::{Accept, Against, Baselines, CaseInfo, Effort, Policy, Sharding, stats::critical_z};

/// The design of a run, in the sense of an experiment's.
#[derive(Debug)]
pub struct Design {
    pub baselines: Baselines,
    pub policy: Policy,
    pub thresholds: TestThresholds,
    /// For each case that accept entries name, their positions in the policy.
    accepts_by_case: BTreeMap<usize, Vec<usize>>,
    /// For each [family](crate::Sharding::family), how many of its cases the snapshot holds.
    pub stored_by_family: Vec<usize>,
}

impl Design {
    pub fn new(cases: &[CaseInfo], baselines: Baselines, policy: Policy) -> Self {
        let mut accepts_by_id: HashMap<&str, Vec<usize>> = HashMap::new();
        for (position, entry) in policy.accepts.iter().enumerate() {
            if let Some(id) = &entry.case {
                accepts_by_id.entry(id).or_default().push(position);
            }
        }
        let mut accepts_by_case = BTreeMap::new();
        let mut stored_by_family = vec![0; policy.sharding.count().into()];
        for (index, case) in cases.iter().enumerate() {
            if let Some(positions) = accepts_by_id.get(&*case.id) {
                accepts_by_case.insert(index, positions.clone());
            }
            stored_by_family[policy.sharding.family(&case.id)] +=
                usize::from(case.stored.is_some());
        }
        let thresholds = TestThresholds::new(&policy, &baselines);
        Self { baselines, policy, thresholds, accepts_by_case, stored_by_family }
    }

    pub fn has_live(&self) -> bool {
        self.baselines.live.is_some()
    }

    pub fn has_base_and_snapshot(&self) -> bool {
        self.baselines.base.is_some() && self.baselines.snapshot.is_some()
    }

    /// Whether the base runs only where the snapshot leaves a doubt. A shard can't tell whether the
    /// suite has one, and a trade needs the base's latency and cost.
    pub fn defers_base(&self) -> bool {
        let Policy { effort, sharding, .. } = self.policy;
        self.has_base_and_snapshot()
            && effort != Effort::Thorough
            && sharding == Sharding::Off
            && !self.policy.trades()
    }

    /// Whether screening goes by the odds of a fall, and not by one trial a side.
    pub fn looks_harder(&self) -> bool {
        let Policy { effort, reruns, .. } = self.policy;
        reruns && self.has_live() && (effort != Effort::Quick || self.defers_base())
    }

    pub fn is_steady(&self) -> bool {
        self.baselines.snapshot.is_some_and(|snapshot| snapshot.steady)
    }

    pub fn is_noisy(&self) -> bool {
        self.baselines.snapshot.is_some() && !self.is_steady()
    }

    /// The live baseline if `live_is_usable`, or else the snapshot.
    pub fn primary(&self, live_is_usable: bool) -> Option<Against> {
        let snapshot = self.baselines.snapshot.map(|_| Against::Snapshot);
        live_is_usable.then_some(Against::Live).or(snapshot)
    }

    /// Whether quality is traded for latency or cost. A snapshot has neither to compare with.
    pub fn trades(&self) -> bool {
        self.policy.trades() && self.has_live()
    }

    /// The accept entries that name a case, with their positions in the policy.
    pub fn case_accepts(&self, case: usize) -> impl Iterator<Item = (usize, &Accept)> {
        let positions = self.accepts_by_case.get(&case).into_iter().flatten();
        positions.map(|&position| (position, &self.policy.accepts[position]))
    }

    /// The accept entries for the suite's score that hold against a baseline, with their positions.
    pub fn suite_accepts(&self, against: Against) -> impl Iterator<Item = (usize, &Accept)> {
        let entries = self.policy.accepts.iter().enumerate();
        entries.filter(move |(_, it)| it.case.is_none() && it.holds(against, &self.baselines))
    }
}

/// The most whole rounds of a run whose policy does not fix their number.
pub const MAX_ROUNDS: u32 = 8;

/// How the error rate is split over the gate's tests, and the thresholds that follow.
///
/// The constants were fitted with the simulation in `benchmarks`. Run it again after changing one.
#[derive(Clone, Copy, Debug)]
pub struct TestThresholds {
    /// The rate of false rejects that this gate may spend, and likewise of false promotions.
    error_rate: f64,
    /// The level that the tests of single cases share, in one family and against one baseline.
    pub case_level: f64,
    /// The level of the test of the agent's own errors, against one baseline.
    pub own_errors_level: f64,
    /// The level of the test of the solid cases together.
    pub solid_cases_level: f64,
    /// The z at which the suite's score is shown to be lower than one baseline's.
    pub lower_z: f64,
    /// The z at which it is shown to be higher.
    pub higher_z: f64,
    two_baselines: bool,
    tests_solid_cases: bool,
}

impl TestThresholds {
    pub fn new(policy: &Policy, baselines: &Baselines) -> Self {
        let error_rate = policy.error_rate * policy.share;
        let two_baselines = baselines.live.is_some() && baselines.snapshot.is_some();
        let per_baseline = if two_baselines { error_rate / 2.0 } else { error_rate };
        let z = |rate: f64| match policy.fixed_rounds() {
            Some(_) => critical_z(rate / 2.0),
            // The nominal level of one of up to eight interim analyses. Most runs stop early, so it
            // is well above an eighth of the rate, but less so as the rate shrinks.
            None => critical_z(rate * 0.26 * (rate / 0.01).powf(0.12).min(1.0)),
        };
        Self {
            error_rate,
            case_level: per_baseline * 0.3 / f64::from(policy.sharding.count()),
            own_errors_level: per_baseline / 4.0,
            solid_cases_level: per_baseline / 2.0,
            lower_z: z(per_baseline),
            higher_z: z(error_rate),
            two_baselines,
            tests_solid_cases: baselines.base.is_some(),
        }
    }

    /// The e-value that proves a change in one of this many suspects, by Bonferroni's correction.
    pub fn e_value(&self, suspects: usize) -> f64 {
        suspects.max(1) as f64 / self.case_level
    }

    /// How far below zero z must be, after this many rounds, for another round to be run.
    pub fn continue_if_lower(&self, against: Against, rounds: u32) -> f64 {
        match against {
            // The snapshot has more trials, so where there is one it mostly decides this.
            Against::Live if self.two_baselines => futility_boundary(1.2, 0.05, rounds),
            Against::Live => futility_boundary(0.65, 0.05, rounds),
            // The test of the solid cases is the more powerful one.
            Against::Snapshot if self.tests_solid_cases => futility_boundary(1.1, 0.0, rounds),
            Against::Snapshot => futility_boundary(0.85, 0.0, rounds),
        }
    }

    /// How far above zero z must be, after this many rounds, for another round to be run.
    pub fn continue_if_higher(&self, against: Against, rounds: u32) -> f64 {
        match against {
            Against::Live => futility_boundary(1.1, 0.05, rounds),
            Against::Snapshot => futility_boundary(1.3, 0.0, rounds),
        }
    }

    /// The same where the snapshot has shown a rise, which the base is to confirm.
    pub fn continue_if_confirming(&self, rounds: u32) -> f64 {
        futility_boundary(0.5, 0.05, rounds)
    }

    /// The drop that is caught with 80% power, in standard errors of one round.
    pub fn detectable_z(&self, against: Against, fixed_rounds: Option<u32>) -> f64 {
        let rounds = match fixed_rounds {
            Some(rounds) => f64::from(rounds),
            // How many fixed rounds would have the power of adding rounds as needed.
            None if against == Against::Live => 4.6,
            None => 6.5,
        };
        // The snapshot's share of the variance, which more rounds don't reduce.
        let fixed_share = if against == Against::Snapshot { 0.1 } else { 0.0 };
        (self.lower_z + 0.84) * (fixed_share + (1.0 - fixed_share) / rounds).sqrt()
    }

    /// How many changed trials in a row prove a change from `stored` identical ones. Whatever the
    /// pass rate, one streak is followed by the other with at most half the error rate.
    pub fn streak(&self, stored: u32) -> Option<u32> {
        let stored = f64::from(stored.min(3));
        (1..=40).find(|&streak| {
            let streak = f64::from(streak);
            let worst_rate = stored / (stored + streak);
            worst_rate.powf(stored) * (1.0 - worst_rate).powf(streak) <= self.error_rate / 2.0
        })
    }
}

/// A real change makes z grow with the square root of the rounds, and noise does not.
fn futility_boundary(factor: f64, growth: f64, rounds: u32) -> f64 {
    let rounds = f64::from(rounds);
    (factor + growth * (rounds - 1.0)) * rounds.sqrt()
}
