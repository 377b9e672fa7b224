//! What a gate was made from, so that the merge of shards can make one like it.

use serde::{Deserialize, Serialize};

use crate::{Accept, Baselines, CaseInfo, Effort, Policy};

/// The arguments of [`Gate::new`](crate::Gate::new), in the form that a shard stores for the merge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateInputs {
    /// The cases, in the order that trials refer to.
    pub cases: Vec<CaseInfo>,
    /// What the candidate is compared with.
    pub baselines: Baselines,
    policy: Policy,
    /// A field of its own, because [`Policy`] does not serialize them.
    accepts: Vec<Accept>,
    /// A shard of version 0.1.0 has none. It ran the trials that `quick` plans.
    #[serde(default)]
    effort: Option<Effort>,
}

impl GateInputs {
    pub(crate) fn new(cases: Vec<CaseInfo>, baselines: Baselines, policy: Policy) -> Self {
        let (accepts, effort) = (policy.accepts.clone(), Some(policy.effort));
        Self { cases, baselines, policy, accepts, effort }
    }

    /// The settings and accept entries, for a whole, unsharded run at the whole error rate.
    pub fn policy(&self) -> Policy {
        let Policy { partial, share, sharding, .. } = Policy::default();
        let effort = self.effort.unwrap_or(Effort::Quick);
        Policy {
            accepts: self.accepts.clone(),
            effort,
            partial,
            share,
            sharding,
            ..self.policy.clone()
        }
    }
}
