//! What is fixed before the first trial: the baselines, the policy and what follows from them.

use std::collections::{BTreeMap, HashMap};

use crate::{Accept, Against, Baselines, CaseInfo, Policy, thresholds::TestThresholds};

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

    /// Whether any case can be compared with this baseline.
    pub fn has(&self, against: Against) -> bool {
        match against {
            Against::Live => self.has_live(),
            Against::Snapshot => self.stored_by_family.iter().any(|&cases| cases > 0),
        }
    }

    pub fn has_live(&self) -> bool {
        self.baselines.live.is_some()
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
