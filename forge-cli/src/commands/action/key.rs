//! A digest of all that a verdict rests on. Equal digests share a verdict, so whatever is in doubt
//! counts as an input.

use std::{env, fs};

use anyhow::Result;
use forge_harness_core::Digest;

use super::{git::Git, inputs::Inputs, secrets, suites::Suite};

/// The documents at a repository's root, each with the pattern by which a file would name it.
const DOCUMENTS: [(&str, &str); 5] = [
    ("README*", "README"),
    ("CHANGELOG*", "CHANGELOG"),
    ("CONTRIBUTING*", "CONTRIBUTING"),
    ("LICENSE*", "LICENSE[-.\"']"),
    ("docs/**", "docs/|[\"'/]docs[\"']|[ =]docs$"),
];

/// `bars` holds the base branch's settings and snapshot for each suite. A verdict from a
/// `replay` is not one that a run with keys may reuse.
pub fn of(
    git: &Git,
    inputs: &Inputs,
    suites: &[Suite],
    bars: &[[Option<String>; 2]],
    replay: bool,
) -> Result<String> {
    let mut variables = secrets::with_environment()?;
    variables.retain(|name, _| steers_a_run(name));
    let version = env!("CARGO_PKG_VERSION");
    let settings = (version, env::consts::OS, &inputs.features, &inputs.key, variables, replay);
    git.digest(&serde_json::to_vec(&(settings, suites, bars, files(git, inputs, suites)?))?)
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

/// What git tracks, and what earlier steps changed or added.
fn files(git: &Git, inputs: &Inputs, suites: &[Suite]) -> Result<Vec<String>> {
    let exclude = |glob: &str| format!(":(exclude,glob){glob}");
    let mut paths: Vec<_> = inputs.ignore.iter().map(|glob| exclude(glob)).collect();
    // An agent may well answer from the docs, so they are left out only if nothing names them.
    let cannot_read = [
        "**/Cargo.toml",
        "**/Cargo.lock",
        "**/CODEOWNERS",
        ".github/**/*.md",
        ".github/actions/forge-harness/**",
    ];
    let readers = DOCUMENTS.iter().map(|(glob, _)| *glob).chain(cannot_read).map(exclude);
    let readers: Vec<_> = readers.collect();
    // `git grep` does not look at where a link leads.
    let tracked = git.paths(["ls-files", "-z"])?;
    let links = tracked.iter().filter_map(|path| fs::read_link(git.root.join(path)).ok());
    let links = links.map(|target| target.to_string_lossy().into_owned());
    let places: Vec<_> = links.chain(suites.iter().map(|suite| suite.folder.clone())).collect();
    for (glob, pattern) in DOCUMENTS {
        let name = glob.trim_end_matches(['*', '/']);
        if places.iter().any(|place| place.split('/').any(|part| part.starts_with(name))) {
            continue;
        }
        let grep = ["grep", "--quiet", "-I", "-E", pattern, "--", "."];
        if !git.says_yes(grep.into_iter().chain(readers.iter().map(String::as_str)))? {
            paths.push(exclude(glob));
        }
    }
    let among = |words: &'static str| {
        words.split(' ').chain(["--", "."]).chain(paths.iter().map(String::as_str))
    };
    let mut listing = git.paths(among("ls-files -z --stage"))?;
    for path in git.paths(among("ls-files -z --modified --others --exclude-standard"))? {
        // One that is deleted, or is a repository of its own, has no content.
        listing.push(Digest::of(fs::read(git.root.join(&path)).unwrap_or_default()).to_string());
        listing.push(path);
    }
    Ok(listing)
}
