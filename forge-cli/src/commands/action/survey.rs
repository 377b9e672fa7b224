//! Which suites run, and the base branch's bar for each.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{
    event::Event,
    git::Git,
    inputs::Work,
    key,
    plan::{BASE_BRANCH, KEY, Plan},
    suites::{Commit, Suite},
};

#[derive(Debug, Serialize, Deserialize)]
pub struct Survey {
    pub root: PathBuf,
    /// Empty unless a pull request is judged.
    pub base_branch: String,
    /// The merge that was checked out in place of GitHub's.
    pub merge: Option<String>,
    pub suites: Vec<Suite>,
    /// What a reviewer should know that the change does to suites and workflows.
    pub notices: Vec<String>,
    /// The digest of the inputs, if verdicts are reused.
    pub key: Option<String>,
}

/// Also writes each suite's bar into the plan's folder.
pub fn survey(plan: &Plan, event: &Event) -> Result<Survey> {
    let inputs = &plan.inputs;
    ensure!(
        inputs.work != Work::Record || !event.is_proposal(),
        "`record` is for the default branch: a pull request can't set its own bar"
    );
    let base_branch = event.base_branch().unwrap_or_default().to_owned();
    if inputs.work == Work::Merge {
        ensure!(
            of_each_shard(&plan.shards(), BASE_BRANCH).iter().all(|its| *its == base_branch),
            "the base became {base_branch} after a shard ran; re-run all jobs"
        );
    }
    let git = Git::open(&inputs.folder)?;
    let merge = event.refresh_merge(&git)?;
    let base_id = event.base(&git)?;
    let (base, head) = (Commit::open(&git, &base_id)?, Commit::open(&git, "HEAD")?);
    let suites = select(&head.suites, &git.prefix, &inputs.suites)?;
    let mut notices = account_for(&base, &head, &inputs.retired)?;
    notices.extend(workflow_changes(&git, &base_id, &head.suites, &suites)?);

    let mut bars = Vec::new();
    for suite in &suites {
        let old = base.ancestor(&head, suite)?;
        let settings = match base.settings(&old.unwrap_or(suite).folder)? {
            None => head.settings(&suite.folder)?,
            settings => settings,
        };
        let bar = [settings, old.map(|old| base.snapshot(old)).transpose()?.flatten()];
        fs::create_dir_all(plan.base(suite))?;
        for (file, text) in ["forge.toml", "base.snap"].into_iter().zip(&bar) {
            text.iter().try_for_each(|text| fs::write(plan.base(suite).join(file), text))?;
        }
        bars.push(bar);
    }
    let key = match inputs.work {
        _ if !inputs.reuse => None,
        Work::Merge => key_of_shards(&plan.shards()),
        _ => Some(key::of(&git, inputs, &suites, &bars, plan.replay)?),
    };
    Ok(Survey { root: git.root, base_branch, merge, suites, notices, key })
}

/// The suites under `folder` that the words name, or with no words all of them.
fn select(all: &[Suite], folder: &str, words: &[String]) -> Result<Vec<Suite>> {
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

/// Makes sure that no suite of the base branch has quietly gone, and says which have come or moved.
fn account_for(base: &Commit, head: &Commit, retired: &[String]) -> Result<Vec<String>> {
    let (mut notices, mut gone) = (Vec::new(), Vec::from_iter(&base.suites));
    for suite in &head.suites {
        let old = base.ancestor(head, suite)?;
        gone.retain(|gone| Some(*gone) != old);
        old.iter().try_for_each(|old| base.ensure_moved(old, head, suite))?;
        match old {
            None => notices.push(format!("adds the suite {suite}, with a bar of its own")),
            Some(old) if old.is_in_place_of(suite) => {}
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

/// The action can't hold a change to the base branch's workflow, so it points out the edit.
fn workflow_changes(git: &Git, base: &str, all: &[Suite], run: &[Suite]) -> Result<Option<String>> {
    let changed = git.paths(["diff", "-z", "--name-only", base, "HEAD", "--", ".github"])?;
    let others: Vec<_> = all.iter().filter(|suite| !run.contains(suite)).collect();
    let others = match &others[..] {
        [] => String::new(),
        others => format!("; this job does not run {}", list(others)),
    };
    Ok((!changed.is_empty()).then(|| format!("edits {}{others}", changed.join(", "))))
}

/// The shards' own, since the job that merges them may have other variables. `None` unless they agree.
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
