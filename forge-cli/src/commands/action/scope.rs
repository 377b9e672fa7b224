//! What a job judges: which suites, against which bar, and from which inputs. A suite's bar is the
//! base branch's settings and snapshot.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use forge_harness_core::Digest;
use serde::{Deserialize, Serialize};

use super::{
    checkout::JobCheckout,
    event::WorkflowEvent,
    folder::{BASE_BRANCH, JobFolder, KEY},
    inputs::{ActionInputs, JobMode, suite_variables},
};
use crate::driver::{CommitTree, CommittedSuite, git_with_input};

#[derive(Debug, Serialize, Deserialize)]
pub struct JobScope {
    /// The checkout's root.
    pub root: PathBuf,
    /// Empty unless a pull request is judged.
    pub base_branch: String,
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
            let old = base.ancestor(&head, suite)?;
            let settings = match base.settings(&old.unwrap_or(suite).folder)? {
                None => head.settings(&suite.folder)?,
                settings => settings,
            };
            let bar = [settings, old.map(|old| base.snapshot(old)).transpose()?.flatten()];
            fs::create_dir_all(folder.base(suite))?;
            for (file, text) in ["forge.toml", "base.snap"].into_iter().zip(&bar) {
                text.iter().try_for_each(|text| fs::write(folder.base(suite).join(file), text))?;
            }
            bars.push(bar);
        }
        let key = match inputs.mode {
            _ if !inputs.reuse => None,
            JobMode::Merge => key_of_shards(&folder.shards()),
            _ => Some(key_of_inputs(&checkout, inputs, &suites, &bars, replay)?),
        };
        Ok(Self { root: git.folder().into(), base_branch, merge, suites, notices, key })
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

/// The documents at a repository's root, each with the pattern by which a file would name it.
const DOCUMENTS: [(&str, &str); 5] = [
    ("README*", "README"),
    ("CHANGELOG*", "CHANGELOG"),
    ("CONTRIBUTING*", "CONTRIBUTING"),
    ("LICENSE*", "LICENSE[-.\"']"),
    ("docs/**", "docs/|[\"'/]docs[\"']|[ =]docs$"),
];

/// A digest of all that a verdict rests on. Equal digests share a verdict, so whatever is in doubt
/// counts as an input. `bars` holds the base branch's settings and snapshot for each suite. A verdict
/// from a `replay` is not one that a run with keys may reuse.
fn key_of_inputs(
    checkout: &JobCheckout,
    inputs: &ActionInputs,
    suites: &[CommittedSuite],
    bars: &[[Option<String>; 2]],
    replay: bool,
) -> Result<String> {
    let mut variables = suite_variables()?;
    variables.retain(|name, _| steers_a_run(name));
    let version = env!("CARGO_PKG_VERSION");
    let settings = (version, env::consts::OS, &inputs.features, &inputs.key, variables, replay);
    let files = input_files(checkout, inputs, suites)?;
    let all = serde_json::to_vec(&(settings, suites, bars, files))?;
    Ok(git_with_input(&checkout.git, "hash-object --stdin", &all)?.trim().into())
}

fn steers_a_run(variable: &str) -> bool {
    let is_setting =
        variable.starts_with("FORGE_") && !["FORGE_REPORT", "FORGE_TOKEN"].contains(&variable);
    let addresses =
        ["_BASE_URL", "_API_BASE", "_API_URL", "_API_VERSION", "_ENDPOINT", "OLLAMA_HOST"];
    is_setting
        || ["MODEL", "DEPLOYMENT"].iter().any(|word| variable.contains(word))
        || addresses.iter().any(|end| variable.ends_with(end))
}

/// The names and digests of the files that git tracks, and of those that earlier steps changed or added.
fn input_files(
    checkout: &JobCheckout,
    inputs: &ActionInputs,
    suites: &[CommittedSuite],
) -> Result<Vec<String>> {
    let exclude = |glob: &str| format!(":(exclude,glob){glob}");
    let mut excluded: Vec<_> = inputs.ignore.iter().map(|glob| exclude(glob)).collect();
    // An agent may well answer from the docs, so they are left out only if nothing names them.
    let cannot_read = [
        "**/Cargo.toml",
        "**/Cargo.lock",
        "**/CODEOWNERS",
        ".github/**/*.md",
        ".github/actions/forge-harness/**",
    ];
    let not_searched = DOCUMENTS.iter().map(|(glob, _)| *glob).chain(cannot_read).map(exclude);
    let not_searched: Vec<_> = not_searched.collect();
    // `git grep` does not look at where a link leads.
    let tracked = checkout.paths("ls-files -z", &[])?;
    let root = checkout.git.folder();
    let links = tracked.iter().filter_map(|path| fs::read_link(root.join(path)).ok());
    let links = links.map(|target| target.to_string_lossy().into_owned());
    let places: Vec<_> = links.chain(suites.iter().map(|suite| suite.folder.clone())).collect();
    for (glob, pattern) in DOCUMENTS {
        let name = glob.trim_end_matches(['*', '/']);
        if places.iter().any(|place| place.split('/').any(|part| part.starts_with(name))) {
            continue;
        }
        let arguments =
            [pattern, "--", "."].into_iter().chain(not_searched.iter().map(String::as_str));
        if !checkout.says_yes("grep --quiet -I -E", &Vec::from_iter(arguments))? {
            excluded.push(exclude(glob));
        }
    }
    let excluded: Vec<_> = excluded.iter().map(String::as_str).collect();
    let mut listing = checkout.paths("ls-files -z --stage -- .", &excluded)?;
    let uncommitted = "ls-files -z --modified --others --exclude-standard -- .";
    for path in checkout.paths(uncommitted, &excluded)? {
        // A deleted file or a nested repository has no content.
        listing.push(Digest::of(fs::read(root.join(&path)).unwrap_or_default()).to_string());
        listing.push(path);
    }
    Ok(listing)
}
