//! What the gate answers.

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Accept, AcceptUse, Against, CaseResult, Caveat, GroupSummary, Reason, Summary, Verdict,
};

/// The verdict, and all that is known of why.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    /// The verdict.
    pub verdict: Verdict,
    /// Why: at least one, those that reject first.
    pub reasons: Vec<Reason>,
    /// What the verdict does not vouch for.
    pub caveats: Vec<Caveat>,
    /// A promotion with regressions that no entry accepts, which a person should look at.
    pub needs_review: bool,
    /// How many whole rounds were run.
    pub rounds: u32,
    /// How many cases were measured. A run is fully measured when this is all of them and no
    /// reason is [`Reason::Interrupted`].
    pub measured: usize,
    /// Every case, in the order that the gate was given.
    pub cases: Vec<CaseResult>,
    /// The live baseline or, without one, the snapshot.
    pub baseline: Option<Summary>,
    /// The snapshot, where there is a live baseline too.
    pub snapshot: Option<Summary>,
    /// The candidate.
    pub candidate: Summary,
    /// The candidate's score less the baseline's, over the cases that both have.
    pub difference: Option<Difference>,
    /// The cases with each tag.
    pub tags: BTreeMap<Arc<str>, GroupSummary>,
    /// The held-out cases, if there are any.
    pub held_out: Option<GroupSummary>,
    /// Where the score is above the snapshot's, the cases whose recording would lock that in.
    #[serde(default)]
    pub risen: Vec<Arc<str>>,
    /// The cases that are below the snapshot because of [drift](Caveat::Drift).
    #[serde(default)]
    pub drifted: Vec<Arc<str>>,
    /// The entries that would accept what was rejected, where it can be accepted.
    pub to_accept: Vec<Accept>,
    /// What each of the policy's accept entries did.
    pub accepts: Vec<AcceptUse>,
}

/// How far apart the two scores are, and what the run could have missed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// The baseline that it is measured from.
    pub against: Against,
    /// The candidate's score less the baseline's.
    pub estimate: f64,
    /// The lower end of its 95% interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    /// The smallest drop that a run like this catches about 4 times in 5, when it is spread thinly
    /// over the suite. A case that breaks outright is caught by itself.
    pub detectable_drop: f64,
    /// How often a run like this catches a case that falls from always passing to passing half its
    /// trials. `None` where that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub halved_case_caught: Option<f64>,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [estimate, low, high] = [self.estimate, self.low, self.high].map(|score| score * 100.0);
        write!(f, "{estimate:+.1} points against {} ", self.against)?;
        match low < high {
            true => write!(f, "(95%: {low:+.1} to {high:+.1})"),
            false => f.write_str("(no noise seen)"),
        }
    }
}
