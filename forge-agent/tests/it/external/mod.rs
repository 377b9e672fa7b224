//! Agents outside the process, through real processes. They need `sh`, `git`, `openssl` and
//! `python3`.

mod command;
mod environment;
mod http;
mod sdk;
mod worker;

use std::{
    env, fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use forge_harness_agent::{Agent, CommandAgent, Error, Failure, Reply, Result, Turn, calls::Scope};

const PROGRAMS: &str = "tests/it/external/programs";

async fn ask(agent: &mut impl Agent, scope: &Scope, turn: impl Into<Turn>) -> Result<Reply> {
    scope.enter(agent.respond(&turn.into())).await
}

/// The message of an error that leaves a trial unmeasured.
fn unmeasured(error: Error) -> String {
    assert_eq!(Failure::find(error.as_std()), None, "{error}");
    error.to_string()
}

fn shell(script: &str) -> CommandAgent {
    CommandAgent::new("sh").args(["-c", script])
}

/// A command that posts its question to `path` below the URL in one variable, with another's key.
fn poster(url: &str, path: &str, key: &str) -> CommandAgent {
    CommandAgent::new("python3").args(["-B", "post.py", url, path, key]).current_dir(PROGRAMS)
}

/// Whether this process was started by [`rerun`].
fn is_rerun() -> bool {
    env::var_os("FORGE_TEST_RERUN").is_some()
}

/// Runs one test in a process of its own, which has these variables and only what finds programs.
fn rerun(test: &str, variables: &[(&str, &str)]) {
    let kept = ["PATH", "CARGO_MANIFEST_DIR", "FORGE_TEST_PYTHON"];
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--include-ignored", test]).env_clear().env("FORGE_TEST_RERUN", "1");
    command.envs(env::vars().filter(|(name, _)| kept.contains(&&**name)));
    let printed = command.envs(variables.iter().copied()).output().unwrap().stdout;
    let printed = String::from_utf8_lossy(&printed);
    assert!(printed.contains("ok. 1 passed"), "{printed}");
}

async fn until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came to that");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

/// The process id that a child writes to this file.
async fn id_in(file: &Path) -> String {
    let read = || fs::read_to_string(file).unwrap_or_default();
    until(|| read().ends_with('\n')).await;
    read().trim().into()
}

fn is_running(id: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}
