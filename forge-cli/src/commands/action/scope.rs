//! What a job judges: which suites, against which bar, and from which inputs.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{
    bar::Bar,
    checkout::JobCheckout,
    event::WorkflowEvent,
    folder::{BASE_BRANCH, JobFolder, KEY},
    inputs::{ActionInputs, JobMode},
    key::key_of_inputs,
};
use crate::driver::{CommitTree, CommittedSuite};

#[derive(Debug, Serialize, Deserialize)]
pub struct JobScope {
    /// The checkout's root.
    pub root: PathBuf,
    /// Empty unless a pull request is judged.
    pub base_branch: String,
    /// Whether the checkout is merged already. Only then are its recordings kept for others.
    pub is_merged: bool,
    /// The merge that was checked out in place of GitHub's.
    pub merge: Option<String>,
    pub suites: Vec<CommittedSuite>,
    /// The changes to suites and workflows that a reviewer should know of.
    pub notices: Vec<String>,
    /// The digest of the inputs, if verdicts are reused.
    pub key: Option<String>,
}

impl JobScope {
    /// Finds the suites, and writes each one's bar into `folder`.
    pub fn new(
        inputs: &ActionInputs,
        event: &WorkflowEvent,
        folder: &JobFolder,
        replay: bool,
    ) -> Result<Self> {
        ensure!(
            inputs.mode != JobMode::Record || !event.is_unmerged(),
            "`record` is for the default branch: a pull request can't set its own bar"
        );
        let base_branch = event.base_branch().unwrap_or_default().to_owned();
        if inputs.mode == JobMode::Merge {
            ensure!(
                of_each_shard(&folder.shards(), BASE_BRANCH).iter().all(|its| *its == base_branch),
                "the base became {base_branch} after a shard ran; re-run all jobs"
            );
        }
        let checkout = JobCheckout::open(&inputs.folder)?;
        let merge = event.refresh_merge(&checkout)?;
        let base_id = event.base(&checkout)?;
        let git = &checkout.git;
        let (base, head) = (CommitTree::open(git, &base_id)?, CommitTree::open(git, "HEAD")?);
        let suites = select(&head.suites, &checkout.prefix, &inputs.suites)?;
        let mut notices = suite_changes(&base, &head, &inputs.retired)?;
        notices.extend(workflow_changes(&checkout, &base_id, &head.suites, &suites)?);

        let mut bars = Vec::new();
        for suite in &suites {
            let mut bar = Bar::of(suite, &base, &head)?;
            // Without a snapshot, what is merged has nothing to be held to but its earlier self.
            if bar.snapshot.is_none()
                && inputs.mode != JobMode::Record
                && let Some(earlier) = event.earlier_commit(&checkout)?
            {
                bar = Bar::of(suite, &CommitTree::open(git, &earlier)?, &head)?;
            }
            bar.write(&folder.base(suite), !event.is_unmerged())?;
            bars.push(bar);
        }
        let key = match inputs.mode {
            _ if !inputs.reuse => None,
            JobMode::Merge => key_of_shards(&folder.shards()),
            _ => Some(key_of_inputs(&checkout, inputs, &suites, &bars, replay)?),
        };
        let (root, is_merged) = (git.folder().into(), !event.is_unmerged());
        Ok(Self { root, base_branch, is_merged, merge, suites, notices, key })
    }
}

/// The suites under `folder` that the words name, or with no words all of them.
fn select(all: &[CommittedSuite], folder: &str, words: &[String]) -> Result<Vec<CommittedSuite>> {
    let mut suites: Vec<_> =
        all.iter().filter(|it| it.folder.starts_with(folder)).cloned().collect();
    ensure!(
        !suites.is_empty(),
        "no committed suite is under ./{folder}; `forge-harness init` adds one"
    );
    if let Some(word) = words.iter().find(|word| !suites.iter().any(|it| it.is_called(word))) {
        bail!("there is no suite {word}; the suites are {}", list(&suites));
    }
    suites.retain(|suite| words.is_empty() || words.iter().any(|word| suite.is_called(word)));
    for (index, suite) in suites.iter().enumerate() {
        let twin = suites[..index].iter().any(|other| other.slug() == suite.slug());
        ensure!(!twin, "two suites are called {suite}; give each its own `working-directory`");
    }
    Ok(suites)
}

/// Describes the suites that are new, moved or retired. Fails if one is gone without being `retired`.
fn suite_changes(base: &CommitTree, head: &CommitTree, retired: &[String]) -> Result<Vec<String>> {
    let (mut notices, mut gone) = (Vec::new(), Vec::from_iter(&base.suites));
    for suite in &head.suites {
        let old = base.ancestor(head, suite)?;
        gone.retain(|gone| Some(*gone) != old);
        old.iter().try_for_each(|old| base.ensure_moved(old, head, suite))?;
        match old {
            None => notices.push(format!("adds the suite {suite}, with a bar of its own")),
            Some(old) if old.has_not_moved_from(suite) => {}
            Some(old) => notices
                .push(format!("renames or moves the suite {old} to {suite}, which keeps its bar")),
        }
    }
    for suite in gone {
        ensure!(
            retired.iter().any(|word| suite.is_called(word)),
            "the base branch's suite {suite} is gone; if that is meant, name it in the action's \
             `retired` input"
        );
        notices.push(format!("retires the suite {suite}"));
    }
    Ok(notices)
}

/// A change runs its own version of the workflow, so the action can only point out that it is edited.
fn workflow_changes(
    checkout: &JobCheckout,
    base: &str,
    all: &[CommittedSuite],
    run: &[CommittedSuite],
) -> Result<Option<String>> {
    let changed = checkout.paths("diff -z --name-only", &[base, "HEAD", "--", ".github"])?;
    let others: Vec<_> = all.iter().filter(|suite| !run.contains(suite)).collect();
    let others = match &others[..] {
        [] => String::new(),
        others => format!("; this job does not run {}", list(others)),
    };
    Ok((!changed.is_empty()).then(|| format!("edits {}{others}", changed.join(", "))))
}

/// The key that all shards agree on. The job that merges them can't compute it, since it may have
/// other variables.
fn key_of_shards(folder: &Path) -> Option<String> {
    let mut keys = of_each_shard(folder, KEY);
    keys.dedup();
    let [key] = <[String; 1]>::try_from(keys).ok()?;
    key.chars().all(|c| c.is_ascii_hexdigit()).then_some(key)
}

/// The text of the file of this name in each shard's artifact.
fn of_each_shard(folder: &Path, name: &str) -> Vec<String> {
    let files = walkdir::WalkDir::new(folder).max_depth(2).into_iter().flatten();
    let files = files.filter(|file| file.file_name() == name);
    files.flat_map(|file| fs::read_to_string(file.path())).collect()
}

fn list(suites: &[impl ToString]) -> String {
    suites.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
