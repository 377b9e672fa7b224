//! A reviewer's decision, and the command that applies it. The server only shows that command, and
//! never runs it.

use std::{borrow::Cow, fmt};

use forge_harness_store::escape;
use serde::{Deserialize, Serialize};

use super::queue::{Promotion, ReviewSubject};
use crate::database::{
    Revision,
    sql::{Variant, stored_by_name},
};

const MAX_NAME_CHARS: usize = 100;
const MAX_REASON_CHARS: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewDecision {
    Approve,
    Refuse,
}

/// A decision that is not recorded yet.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReviewForm {
    pub decision: ReviewDecision,
    pub name: String,
    pub reason: String,
    /// The version of the promotion that the reviewer saw.
    pub version: Option<String>,
}

impl ReviewForm {
    /// Trims the name and the reason, or says what is wrong with them.
    pub fn validated(self) -> Result<Self, String> {
        let check = |field: &str, text: &str, most: usize| match text.trim() {
            text if !text.chars().any(char::is_alphanumeric) => {
                Err(format!("a decision needs a {field}"))
            }
            text if text.chars().count() > most => {
                Err(format!("the {field} is longer than {most} characters"))
            }
            text => Ok(text.to_owned()),
        };
        let name = check("name", &self.name, MAX_NAME_CHARS)?;
        Ok(Self { name, reason: check("reason", &self.reason, MAX_REASON_CHARS)?, ..self })
    }
}

stored_by_name!(ReviewDecision);

impl fmt::Display for ReviewDecision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Approve => "approved",
            Self::Refuse => "refused",
        })
    }
}

/// What the reviewer should do after a decision.
#[derive(Debug, Serialize, sqlx::FromRow)]
pub struct FollowUp {
    /// A command for a POSIX shell.
    pub command: Option<String>,
    /// What the command does, or why there is none.
    pub note: String,
}

/// What was already decided on the other commits of a loop.
#[derive(Default)]
pub struct LoopReviews {
    /// Whether a later commit was approved, whose merge brings this one along.
    pub is_merged: bool,
    /// The refused commits that a merge of this one would bring along, the latest first.
    pub refused: Vec<String>,
}

impl FollowUp {
    pub fn of(promotion: &Promotion, decision: ReviewDecision, others: &LoopReviews) -> Self {
        let LoopReviews { is_merged, refused } = others;
        let Promotion { suite, id, revision, pending_snapshot, .. } = promotion;
        let Revision { commit, branch, dirty, .. } = revision;
        let (commit, branch) = (commit.as_deref(), branch.as_deref());
        let revert =
            |commit: Option<&str>| Some(format!("git revert --no-edit {}", quote(commit?)?));
        let (note, steps) = match (promotion.subject, decision) {
            (ReviewSubject::Run { .. }, ReviewDecision::Approve) if pending_snapshot.is_some() => (
                "This makes the run's snapshot the baseline. For a run in CI, download its folder \
                 and give that in place of the id.",
                vec![quote(id).map(|id| format!("forge-harness accept {id}"))],
            ),
            (ReviewSubject::Run { .. }, ReviewDecision::Approve) => (
                "The run left no pending snapshot. Unless the accepted one has these scores \
                 already, run this on the code that it tested. It calls the agent again, and \
                 `forge-harness accept` on the run's folder does so only for the cases that rose.",
                vec![quote(&suite.package).zip(quote(&suite.name)).map(|(package, suite)| {
                    format!("forge-harness record -p {package} --test {suite}")
                })],
            ),
            (ReviewSubject::Run { .. }, ReviewDecision::Refuse) if *dirty || commit.is_none() => (
                "The baseline stays. The change was not committed, so git has none to revert.",
                vec![],
            ),
            (ReviewSubject::Run { .. }, ReviewDecision::Refuse) => (
                "The baseline stays. If the commit that the run tested made the change, this takes \
                 it back.",
                vec![revert(commit)],
            ),
            (ReviewSubject::Iteration { .. }, ReviewDecision::Approve) => (
                if refused.is_empty() {
                    "This merges the loop's branch up to this commit. Fetch first if the loop ran \
                     elsewhere."
                } else {
                    "This merges the loop's branch up to this commit, and takes back the commits \
                     before it that were refused. Fetch first if the loop ran elsewhere, and record \
                     the snapshot again afterwards."
                },
                [commit.and_then(quote).map(|commit| format!("git merge --no-edit {commit}"))]
                    .into_iter()
                    .chain(refused.iter().map(|commit| revert(Some(commit))))
                    .collect(),
            ),
            (ReviewSubject::Iteration { .. }, ReviewDecision::Refuse) if *is_merged => (
                "A later commit was approved, and its merge brings this one along. Run this on the \
                 branch that it was merged into, and record the snapshot again afterwards.",
                vec![revert(commit)],
            ),
            (ReviewSubject::Iteration { .. }, ReviewDecision::Refuse) => (
                "This takes the commit back on the loop's branch. Fetch first if the loop ran \
                 elsewhere. If later commits build on it, record the snapshot again afterwards.",
                vec![
                    branch.and_then(quote).map(|branch| format!("git switch {branch}")),
                    revert(commit),
                ],
            ),
        };
        match steps.into_iter().collect::<Option<Vec<_>>>() {
            Some(steps) => {
                Self { command: (!steps.is_empty()).then(|| steps.join(" && ")), note: note.into() }
            }
            None => Self {
                command: None,
                note: "No command is shown, since a name in it would not be safe to paste.".into(),
            },
        }
    }
}

/// Quotes `name` as one shell argument. `None` where quoting is not enough: a terminal acts on pasted
/// control characters, and a program takes a leading dash for an option.
fn quote(name: &str) -> Option<Cow<'_, str>> {
    let is_safe = !name.is_empty() && !name.starts_with('-') && escape::line(name) == name;
    is_safe.then(|| escape::shell_word(name))
}
