//! The command that applies a decision. The server runs none of them.

use std::borrow::Cow;

use forge_harness_store::report::inert;
use serde::Serialize;

use super::{Decision, Promotion, Subject};
use crate::store::Revision;

/// What to do about a decision.
#[derive(Debug, Serialize)]
pub struct Remedy {
    /// For a POSIX shell.
    pub command: Option<String>,
    /// What the command does, or why there is none.
    pub note: String,
}

/// What was decided before on a loop's branch.
#[derive(Default)]
pub struct Earlier {
    /// Whether a later commit was approved, whose merge brings this one along.
    pub is_merged: bool,
    /// The refused commits that a merge of this one would bring along, the latest first.
    pub refused: Vec<String>,
}

impl Remedy {
    pub fn of(promotion: &Promotion, decision: Decision, earlier: &Earlier) -> Self {
        let Earlier { is_merged, refused } = earlier;
        let Promotion { suite, id, revision, pending_snapshot, .. } = promotion;
        let Revision { commit, branch, dirty, .. } = revision;
        let (commit, branch) = (commit.as_deref(), branch.as_deref());
        let revert =
            |commit: Option<&str>| Some(format!("git revert --no-edit {}", word(commit?)?));
        let (note, steps) = match (promotion.subject, decision) {
            (Subject::Run { .. }, Decision::Approve) if pending_snapshot.is_some() => (
                "This makes the run's snapshot the baseline. For a run in CI, download its folder \
                 and give that in place of the id.",
                vec![word(id).map(|id| format!("forge-harness accept {id}"))],
            ),
            (Subject::Run { .. }, Decision::Approve) => (
                "The run left no pending snapshot. Unless the accepted one has these scores \
                 already, run this on the code that it tested. It calls the agent again.",
                vec![word(&suite.package).zip(word(&suite.name)).map(|(package, suite)| {
                    format!("INSTA_UPDATE=always cargo test -p {package} --test {suite}")
                })],
            ),
            (Subject::Run { .. }, Decision::Refuse) if *dirty || commit.is_none() => (
                "The baseline stays. The change was not committed, so git has none to revert.",
                vec![],
            ),
            (Subject::Run { .. }, Decision::Refuse) => (
                "The baseline stays. If the commit that the run tested made the change, this takes \
                 it back.",
                vec![revert(commit)],
            ),
            (Subject::Iteration { .. }, Decision::Approve) => (
                if refused.is_empty() {
                    "This merges the loop's branch up to this commit. Fetch first if the loop ran \
                     elsewhere."
                } else {
                    "This merges the loop's branch up to this commit, and takes back the commits \
                     before it that were refused. Fetch first if the loop ran elsewhere, and record \
                     the snapshot again afterwards."
                },
                [commit.and_then(word).map(|commit| format!("git merge --no-edit {commit}"))]
                    .into_iter()
                    .chain(refused.iter().map(|commit| revert(Some(commit))))
                    .collect(),
            ),
            (Subject::Iteration { .. }, Decision::Refuse) if *is_merged => (
                "A later commit was approved, and its merge brings this one along. Run this on the \
                 branch that it was merged into, and record the snapshot again afterwards.",
                vec![revert(commit)],
            ),
            (Subject::Iteration { .. }, Decision::Refuse) => (
                "This takes the commit back on the loop's branch. Fetch first if the loop ran \
                 elsewhere. If later commits build on it, record the snapshot again afterwards.",
                vec![
                    branch.and_then(word).map(|branch| format!("git switch {branch}")),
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

/// `name` as one argument, unless quotes would not do: a terminal acts on control characters as they
/// are pasted, and a program takes what starts with a dash for an option.
fn word(name: &str) -> Option<Cow<'_, str>> {
    let is_safe = !name.is_empty() && !name.starts_with('-') && inert::line(name) == name;
    is_safe.then(|| inert::shell_word(name))
}
