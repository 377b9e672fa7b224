//! The digest of a job's inputs, by which an earlier verdict is reused.

use std::{env, fs};

use anyhow::Result;
use forge_harness_base::Repository;
use forge_harness_core::Digest;

use super::{
    bar::Bar,
    checkout::JobCheckout,
    inputs::{ActionInputs, suite_variables},
};
use crate::driver::{CommittedSuite, git_with_input};

/// The documents at a repository's root, each with the pattern by which a file would name it.
const DOCUMENTS: [(&str, &str); 5] = [
    ("README*", "README"),
    ("CHANGELOG*", "CHANGELOG"),
    ("CONTRIBUTING*", "CONTRIBUTING"),
    ("LICENSE*", "LICENSE[-.\"']"),
    ("docs/**", "docs/|[\"'/]docs[\"']|[ =]docs$"),
];

/// A digest of all that a verdict rests on. Equal digests share a verdict, so whatever is in doubt
/// counts as an input. `bars` has one for each suite. A verdict
/// from a `replay` is not one that a run with keys may reuse.
pub fn key_of_inputs(
    checkout: &JobCheckout,
    inputs: &ActionInputs,
    suites: &[CommittedSuite],
    bars: &[Bar],
    replay: bool,
) -> Result<String> {
    let mut variables = suite_variables()?;
    variables.retain(|name, _| steers_a_run(name));
    let version = env!("CARGO_PKG_VERSION");
    let settings = (version, env::consts::OS, &inputs.features, &inputs.key, variables, replay);
    let excluded = no_inputs(checkout, inputs, suites)?;
    let excluded: Vec<_> = excluded.iter().map(String::as_str).collect();
    let files = input_files(checkout, &excluded)?;
    // A base counts by the inputs in which it differs, so a change of none shares the branch's key.
    let described = |bar: &Bar| {
        let differences = bar.commit.as_ref().map(|commit| {
            checkout.paths(&format!("diff-tree -r -z {commit} HEAD -- ."), &excluded)
        });
        let differences = differences.transpose()?.unwrap_or_default();
        anyhow::Ok((
            bar.settings.clone(),
            bar.snapshot.clone(),
            differences,
            named_base(checkout, bar),
        ))
    };
    let bars = bars.iter().map(described).collect::<Result<Vec<_>>>()?;
    let all = serde_json::to_vec(&(settings, suites, bars, files))?;
    Ok(git_with_input(&checkout.git, "hash-object --stdin", &all)?.trim().into())
}

/// The commit that the bar's setting `against` leads to. A suite takes that as its base if it can.
fn named_base(checkout: &JobCheckout, bar: &Bar) -> Option<String> {
    let settings: toml::Table = bar.settings.as_ref()?.parse().ok()?;
    let name = settings.get("against")?.as_str()?;
    Some(Repository::around(checkout.git.folder())?.merge_base(name).ok()?.commit)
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

/// Git's pathspecs that leave out the files on which no verdict depends.
fn no_inputs(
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
    Ok(excluded)
}

/// The names and digests of the files that git tracks, and of those that earlier steps changed or added.
fn input_files(checkout: &JobCheckout, excluded: &[&str]) -> Result<Vec<String>> {
    let root = checkout.git.folder();
    let mut listing = checkout.paths("ls-files -z --stage -- .", excluded)?;
    let uncommitted = "ls-files -z --modified --others --exclude-standard -- .";
    for path in checkout.paths(uncommitted, excluded)? {
        // A deleted file or a nested repository has no content.
        listing.push(Digest::of(fs::read(root.join(&path)).unwrap_or_default()).to_string());
        listing.push(path);
    }
    Ok(listing)
}
