//! What a step reads from GitHub's runner, and tells it.

use std::{
    env,
    fmt::Display,
    fs::File,
    hash::{BuildHasher, RandomState},
    io::Write,
};

use anyhow::{Context, Result, ensure};
use forge_harness_store::report::inert;

/// A variable that is set and not empty. A missing input or secret arrives as an empty one.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub fn required(name: &str) -> Result<String> {
    variable(name)
        .with_context(|| format!("{name} is not set; this is a step of the GitHub Action"))
}

/// Appends to the file that a variable names.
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

/// Tells one attempt of a workflow's run from all others.
pub fn attempt() -> Result<String> {
    Ok(format!("{}.{}", required("GITHUB_RUN_ID")?, required("GITHUB_RUN_ATTEMPT")?))
}

/// The address of a workflow's run in this repository.
pub fn run_url(id: impl Display) -> Result<String> {
    let (server, repository) = (required("GITHUB_SERVER_URL")?, required("GITHUB_REPOSITORY")?);
    Ok(format!("{server}/{repository}/actions/runs/{id}"))
}

/// Logs what follows from a request to GitHub that failed, and the permission that it takes.
pub fn refused(consequence: &str, error: &anyhow::Error, permission: &str) {
    let why = format!("{error:#}");
    println!("{consequence}: {}; the job needs `{permission}`", inert::line(&why));
}

/// Runs `work` while the runner obeys no command in the log, since a compiler quotes any source.
pub fn without_commands<T>(work: impl FnOnce() -> T) -> T {
    let token = format!("{:016x}", RandomState::new().hash_one(()));
    println!("::stop-commands::{token}");
    let done = work();
    println!("\n::{token}::");
    done
}
