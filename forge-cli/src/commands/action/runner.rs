//! What a step reads from GitHub's runner, and what it tells the runner.

use std::{
    env,
    fmt::Display,
    fs::File,
    hash::{BuildHasher, RandomState},
    io::Write,
};

use anyhow::{Context, Result, ensure};
use forge_harness_store::escape;

/// A variable that is set and not empty. A missing input or secret arrives as an empty one.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub fn required(name: &str) -> Result<String> {
    variable(name)
        .with_context(|| format!("{name} is not set; this is a step of the GitHub Action"))
}

/// Appends to the file that the variable `file` names.
pub fn append(file: &str, text: &str) -> Result<()> {
    let opened = File::options().create(true).append(true).open(required(file)?);
    opened
        .and_then(|mut to| to.write_all(text.as_bytes()))
        .with_context(|| format!("can't write {file}"))
}

/// Sets an output of the step.
pub fn output(name: &str, value: &str) -> Result<()> {
    ensure!(!value.contains(['\n', '\r']), "the output `{name}` would have a line break");
    append("GITHUB_OUTPUT", &format!("{name}={value}\n"))
}

/// A unique id for this attempt of the workflow run.
pub fn attempt() -> Result<String> {
    Ok(format!("{}.{}", required("GITHUB_RUN_ID")?, required("GITHUB_RUN_ATTEMPT")?))
}

/// The address of a workflow's run in this repository.
pub fn run_url(id: impl Display) -> Result<String> {
    let (server, repository) = (required("GITHUB_SERVER_URL")?, required("GITHUB_REPOSITORY")?);
    Ok(format!("{server}/{repository}/actions/runs/{id}"))
}

/// Logs the consequence of a failed request to GitHub, and the permission that the request needs.
pub fn log_refusal(consequence: &str, error: &anyhow::Error, permission: &str) {
    let why = format!("{error:#}");
    println!("{consequence}: {}; the job needs `{permission}`", escape::line(&why));
}

/// Runs `work` with workflow commands turned off, since a compiler may quote one from a source file.
pub fn without_commands<T>(work: impl FnOnce() -> T) -> T {
    let token = format!("{:016x}", RandomState::new().hash_one(()));
    println!("::stop-commands::{token}");
    let done = work();
    println!("\n::{token}::");
    done
}
