//! What a gate was made from, in the form that a shard stores for the merge.

use serde::{Deserialize, Serialize};

use crate::{Accept, Baselines, CaseInfo, Policy};

/// The arguments of [`Gate::new`](crate::Gate::new).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateInputs {
    /// The cases, in the order that trials refer to.
    pub cases: Vec<CaseInfo>,
    /// What the candidate is compared with.
    pub baselines: Baselines,
    policy: Policy,
    /// A field of its own, because [`Policy`] does not serialize them.
    accepts: Vec<Accept>,
}

impl GateInputs {
    pub(crate) fn new(cases: &[CaseInfo], baselines: &Baselines, policy: &Policy) -> Self {
        let (baselines, accepts) = (baselines.clone(), policy.accepts.clone());
        Self { cases: cases.to_vec(), baselines, policy: policy.clone(), accepts }
    }

    /// The settings and accept entries, for a whole, unsharded run at the whole error rate.
    pub fn policy(&self) -> Policy {
        let Policy { partial, share, sharding, .. } = Policy::default();
        Policy { accepts: self.accepts.clone(), partial, share, sharding, ..self.policy.clone() }
    }
}
