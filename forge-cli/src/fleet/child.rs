//! The process that a job's loop runs in. Apart from the worker, it can be ended at any moment with
//! all that it started, and has none of the worker's secrets to pass on.
//!
//! It reads an [`Assignment`] and then writes [`Word`]s, each as a line of JSON.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::Path,
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use forge_harness::agent::Group;
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{self, ChildStderr, ChildStdin, ChildStdout, Command},
    task::JoinHandle,
    time::timeout,
};

use super::{JobId, log::log};
use crate::improve::{Assignment, Lasting};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Word {
    /// It waits for an empty line.
    Paused,
    Stopped(String),
    Failed {
        reason: String,
        is_lasting: bool,
    },
}

/// Plays the child's part, on standard input and output.
pub fn obey() -> Result<()> {
    fn hear() -> Result<String> {
        Ok(io::stdin().lines().next().context("the worker is gone")??)
    }
    fn say(word: &Word) -> Result<()> {
        Ok(writeln!(io::stdout(), "{}", serde_json::to_string(word)?)?)
    }
    let assignment: Assignment = serde_json::from_str(&hear()?)?;
    say(&match assignment.carry_out(|| say(&Word::Paused).and_then(|()| hear()).map(drop)) {
        Ok(why) => Word::Stopped(why),
        Err(error) => {
            Word::Failed { reason: format!("{error:#}"), is_lasting: error.is::<Lasting>() }
        }
    })
}

/// The worker's end. Dropping it kills the loop.
pub struct Child {
    group: Option<Group>,
    process: process::Child,
    input: ChildStdin,
    words: Lines<BufReader<ChildStdout>>,
    first_error: JoinHandle<Option<String>>,
    /// What it is waiting to read.
    line: String,
}

/// Where a loop has come to.
pub enum Reached {
    Checkpoint,
    /// With why it stopped.
    End(String),
}

impl Child {
    /// Starts `program` in `folder`, without the `withheld` variables.
    pub fn spawn(
        program: &Path,
        folder: &Path,
        withheld: &[OsString],
        job: JobId,
        assignment: &Assignment,
    ) -> Result<Self> {
        let mut command = Command::new(program);
        command.args(["worker", "--child"]).current_dir(folder).env("CARGO_TERM_COLOR", "never");
        for name in withheld {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (group, mut process) = Group::spawn(&mut command).context("can't start the loop")?;
        let pipes = (process.stdin.take(), process.stdout.take(), process.stderr.take());
        let (Some(input), Some(output), Some(errors)) = pipes else {
            bail!("the loop has no pipes")
        };
        Ok(Self {
            group: Some(group),
            process,
            input,
            words: BufReader::new(output).lines(),
            first_error: tokio::spawn(relay(job, errors)),
            line: serde_json::to_string(assignment)?,
        })
    }

    /// Lets the loop go on.
    pub async fn advance(&mut self) -> Result<Reached> {
        // If it is gone, its status says more.
        let _ = self.input.write_all((std::mem::take(&mut self.line) + "\n").as_bytes()).await;
        let Some(word) = self.words.next_line().await? else {
            bail!("the loop ended without a word ({})", self.process.wait().await?);
        };
        match serde_json::from_str(&word)? {
            Word::Paused => Ok(Reached::Checkpoint),
            Word::Stopped(why) => Ok(Reached::End(why)),
            Word::Failed { mut reason, is_lasting } => {
                self.group = None;
                let printed = timeout(Duration::from_secs(5), &mut self.first_error).await;
                if let Ok(Ok(Some(error))) = printed {
                    reason = format!("{reason}\n{error}");
                }
                ensure!(!is_lasting, Lasting::from(reason));
                Err(anyhow!(reason))
            }
        }
    }
}

/// Logs what the loop, cargo and the proposer print, and gives the first error in it.
async fn relay(job: JobId, errors: ChildStderr) -> Option<String> {
    let (mut lines, mut first) = (BufReader::new(errors).split(b'\n'), None);
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        log(format_args!("{job} {line}"));
        if first.is_none() && line.starts_with("error") {
            first = Some(line.into_owned());
        }
    }
    first
}
