//! The child process in which a job's loop runs. As a separate process, it can be killed at any
//! moment with all that it started, and has none of the worker's secrets to pass on.
//!
//! It reads a [`LoopSetup`] and then writes [`ChildMessage`]s, each as a line of JSON.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use forge_harness_agent::__private::ProcessGroup;
use forge_harness_store::loops::{LoopLimits, PermanentError};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{self, ChildStderr, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
    time::timeout,
};

use super::{log::log, request::JobId};

/// The loop that a child process is to start or resume.
#[derive(Serialize, Deserialize)]
pub struct LoopSetup {
    /// The loop's id.
    pub id: String,
    /// The branch for its commits.
    pub branch: String,
    /// The suite, its build and the proposer.
    pub options: JobOptions,
    /// The worker's limits.
    pub allowed: LoopLimits,
    /// The job's limits, which can only lower the worker's.
    pub asked: LoopLimits,
}

/// The options of `forge-harness improve` that a worker sets.
#[derive(Default, Serialize, Deserialize)]
pub struct JobOptions {
    /// `--package`
    pub package: Option<String>,
    /// `--test`
    pub suite: Option<String>,
    /// `--features`
    pub features: String,
    /// `--target-dir`
    pub target_dir: Option<PathBuf>,
    /// `--proposer-model`
    pub proposer_model: Option<String>,
    /// `--proposer-command`
    pub proposer_command: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ChildMessage {
    /// The child waits for an empty line.
    Paused,
    Stopped(String),
    Failed {
        reason: String,
        is_lasting: bool,
    },
}

/// Acts as the child process, on standard input and output.
///
/// `run_loop` returns why the loop stopped. It calls its second argument to pause for a checkpoint.
pub fn run_as_child(
    run_loop: impl FnOnce(LoopSetup, fn() -> Result<()>) -> Result<String>,
) -> Result<()> {
    fn receive() -> Result<String> {
        Ok(io::stdin().lines().next().context("the worker is gone")??)
    }
    fn send(message: &ChildMessage) -> Result<()> {
        Ok(writeln!(io::stdout(), "{}", serde_json::to_string(message)?)?)
    }
    let pause = || send(&ChildMessage::Paused).and_then(|()| receive()).map(drop);
    send(&match run_loop(serde_json::from_str(&receive()?)?, pause) {
        Ok(why) => ChildMessage::Stopped(why),
        Err(error) => ChildMessage::Failed {
            reason: format!("{error:#}"),
            is_lasting: error.is::<PermanentError>(),
        },
    })
}

/// The worker's handle on the child. Dropping it kills the loop.
pub struct LoopProcess {
    group: Option<ProcessGroup>,
    process: process::Child,
    input: ChildStdin,
    messages: Lines<BufReader<ChildStdout>>,
    first_error: JoinHandle<Option<String>>,
    /// The line that the child reads next.
    line: String,
}

pub enum LoopState {
    /// It waits for its checkpoint to be saved.
    Paused,
    /// It has stopped, for this reason.
    Stopped(String),
}

impl LoopProcess {
    /// Starts `program` in `folder`, without the `withheld` variables.
    pub fn spawn(
        program: &Path,
        folder: &Path,
        withheld: &[OsString],
        job: JobId,
        setup: &LoopSetup,
    ) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(["worker", "--child"]).current_dir(folder).env("CARGO_TERM_COLOR", "never");
        for name in withheld {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (group, mut process) =
            ProcessGroup::spawn(&mut command).context("can't start the loop")?;
        let pipes = (process.stdin.take(), process.stdout.take(), process.stderr.take());
        let (Some(input), Some(output), Some(errors)) = pipes else {
            bail!("the loop has no pipes")
        };
        Ok(Self {
            group: Some(group),
            process,
            input,
            messages: BufReader::new(output).lines(),
            first_error: tokio::spawn(relay(job, errors)),
            line: serde_json::to_string(setup)?,
        })
    }

    /// Lets the loop run until it pauses or stops.
    pub async fn advance(&mut self) -> Result<LoopState> {
        // A write fails only if the child has exited, and its status below is the better error.
        let _ = self.input.write_all((std::mem::take(&mut self.line) + "\n").as_bytes()).await;
        let Some(message) = self.messages.next_line().await? else {
            bail!("the loop ended without a word ({})", self.process.wait().await?);
        };
        match serde_json::from_str(&message)? {
            ChildMessage::Paused => Ok(LoopState::Paused),
            ChildMessage::Stopped(why) => Ok(LoopState::Stopped(why)),
            ChildMessage::Failed { mut reason, is_lasting } => {
                self.group = None;
                let printed = timeout(Duration::from_secs(5), &mut self.first_error).await;
                if let Ok(Ok(Some(error))) = printed {
                    reason = format!("{reason}\n{error}");
                }
                ensure!(!is_lasting, PermanentError::new(reason));
                Err(anyhow!(reason))
            }
        }
    }
}

/// Logs what the loop, cargo and the proposer print, and returns the first error in it.
async fn relay(job: JobId, errors: ChildStderr) -> Option<String> {
    let (mut lines, mut first) = (BufReader::new(errors).split(b'\n'), None);
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        log!("{job} {line}");
        if first.is_none() && line.starts_with("error") {
            first = Some(line.into_owned());
        }
    }
    first
}
