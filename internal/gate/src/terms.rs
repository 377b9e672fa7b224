//! All that a gate was told, so that another process can judge by the same terms.

use serde::{Deserialize, Serialize};

use super::{Accept, Baselines, CaseInfo, Gate, Policy};

/// A gate's cases with their marks and stored scores, its baselines and its settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateInputs {
    /// The cases, in the order that trials refer to.
    pub cases: Vec<CaseInfo>,
    /// What the candidate is held against.
    pub baselines: Baselines,
    policy: Policy,
    /// Apart, as a policy is read from settings in which these are a key of their own.
    accepts: Vec<Accept>,
}

impl GateInputs {
    /// The settings and accept entries, for a whole run at the whole error rate.
    pub fn policy(&self) -> Policy {
        let Policy { partial, share, sharding, .. } = Policy::default();
        Policy { accepts: self.accepts.clone(), partial, share, sharding, ..self.policy.clone() }
    }
}

impl Gate {
    /// What it was made from.
    pub fn terms(&self) -> GateInputs {
        GateInputs {
            cases: self.cases.clone(),
            baselines: self.baselines.clone(),
            policy: self.policy.clone(),
            accepts: self.policy.accepts.clone(),
        }
    }
}
