//! What a search finds. Times are milliseconds since 1970.

use serde::{Deserialize, Serialize};

use crate::{
    improve::{Failure, Iteration, Said},
    store::{Revision, Suite},
};

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// One way in which a case has failed
    Failure,
    /// A conversation that passed
    Conversation,
    /// An improve loop's edit of a spec
    Proposal,
}

/// A memory that is near a query.
#[derive(Clone, Debug, Serialize)]
pub struct Hit {
    /// The cosine of the query and the memory's nearest wording.
    pub similarity: f64,
    /// Its suite.
    pub suite: Suite,
    /// That wording.
    #[serde(flatten)]
    pub content: Content,
    /// In how many runs or iterations it was seen.
    pub count: i64,
    /// When the first of them started.
    pub first_seen: i64,
    /// When the last did.
    pub last_seen: i64,
    /// The key of the last run or, for a proposal, of the last loop.
    pub source: i64,
    /// That run's or loop's id.
    pub source_id: String,
    /// What fixed it, if it is a failure and anything has.
    pub fix: Option<Fix>,
}

/// What is remembered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Content {
    /// A trial of the candidate that failed.
    Failure {
        /// Its case's id.
        case: String,
        /// What a proposer may see of it.
        failure: Failure,
        /// What its checks found, and why it stopped. These quote expected values.
        reasons: Vec<String>,
    },
    /// One that passed.
    Conversation {
        /// Its case's id.
        case: String,
        /// What the agent was asked, and what it said and called.
        conversation: Vec<Said>,
    },
    /// A proposal.
    Proposal {
        /// Its aims, its diff and its latest fate.
        iteration: Iteration,
    },
}

/// The last time that a failure went away. It has a run that passed, an iteration, or both.
#[derive(Clone, Debug, Serialize)]
pub struct Fix {
    /// The run that showed it.
    pub passed: Option<Passed>,
    /// The last iteration that aimed at the case meanwhile, and was committed.
    pub iteration: Option<FixingIteration>,
    /// Whether the failure was seen again on that branch.
    pub came_back: bool,
}

/// A run of other code on the same branch, in which the case mostly passed.
#[derive(Clone, Debug, Serialize)]
pub struct Passed {
    /// Its key.
    pub run: i64,
    /// When it started.
    pub started: i64,
    /// What it tested.
    #[serde(flatten)]
    pub revision: Revision,
    /// How many of the case's trials passed.
    pub passed: i64,
    /// Out of how many.
    pub trials: i64,
    /// The commit of the last run that failed.
    pub failed_at: Option<String>,
    /// What changed between the two, once [`Hit::read_diff`] has found them in a repository.
    pub diff: Option<String>,
}

/// An iteration of an improve loop.
#[derive(Clone, Debug, Serialize)]
pub struct FixingIteration {
    /// Its loop's key.
    pub loop_key: i64,
    /// Its loop's id.
    pub loop_id: String,
    /// When that started.
    pub started: i64,
    /// Its number there.
    pub number: i64,
    /// Its commit.
    pub commit: String,
    /// The cases that it aimed at.
    pub aims: Vec<String>,
    /// Its edit of the spec.
    pub diff: Option<String>,
    /// Whether the code that passed is known to have that edit. A loop's branch may never be merged.
    pub confirmed: bool,
}

impl Fix {
    /// The iteration, unless the case passed on code that may lack its edit.
    pub fn edit(&self) -> Option<&FixingIteration> {
        self.iteration.as_ref().filter(|it| it.confirmed || self.passed.is_none())
    }
}

impl Content {
    /// Its kind.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Failure { .. } => Kind::Failure,
            Self::Conversation { .. } => Kind::Conversation,
            Self::Proposal { .. } => Kind::Proposal,
        }
    }
}
