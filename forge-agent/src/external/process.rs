use std::{
    io::{self, ErrorKind},
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStdout},
    task::JoinSet,
    time::{Instant, timeout_at},
};

use super::{group::ProcessGroup, output::CapturedOutput, program::Program};
use crate::{Error, ProviderError, ProviderErrorKind, Result, calls::Scope};

/// The longest answer, or line of a worker.
pub(super) const MOST_BYTES: usize = 64 << 20;

/// How long a child's pipes are read after its exit. What it started may hold them open for ever.
const LINGER: Duration = Duration::from_millis(100);

/// A child process, which is killed with all that it started when this is dropped. It belongs to
/// the background runtime, so start and await it there.
#[derive(Debug)]
pub(super) struct ChildProcess {
    _group: ProcessGroup,
    pub child: Child,
    /// Its standard error.
    pub output: CapturedOutput,
    stdout: BufReader<ChildStdout>,
    draining: JoinSet<()>,
    exited: Option<Instant>,
}

impl ChildProcess {
    pub fn start(program: &Program, command: Command, stdin: Stdio, scope: &Scope) -> Result<Self> {
        let mut command = tokio::process::Command::from(command);
        command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let (group, mut child) = ProcessGroup::spawn(&mut command).map_err(|error| {
            let folder = command.as_std().get_current_dir().unwrap_or(".".as_ref());
            let why = format!("can't start {program} in {}: {error}", folder.display());
            match error.kind() {
                ErrorKind::NotFound | ErrorKind::PermissionDenied => stop_run(scope, &why),
                _ => machine_fault(why),
            }
        })?;
        let (stdout, stderr) =
            child.stdout.take().zip(child.stderr.take()).expect("both are piped");
        let (output, mut draining) = (CapturedOutput::default(), JoinSet::new());
        draining.spawn(output.clone().drain(stderr));
        let stdout = BufReader::with_capacity(64 << 10, stdout);
        Ok(Self { _group: group, child, output, stdout, draining, exited: None })
    }

    /// Adds its next line to `buffer`, which only a line feed ends. False if there is none left.
    /// It may be cancelled and called again with the same buffer.
    pub async fn read_line(&mut self, buffer: &mut Vec<u8>) -> Result<bool> {
        let before = buffer.len();
        loop {
            let room = (MOST_BYTES + 1).saturating_sub(buffer.len());
            let mut stdout = (&mut self.stdout).take(room as u64);
            let read = stdout.read_until(b'\n', buffer);
            if let Some(exited) = self.exited {
                timeout_at(exited + LINGER, read).await.unwrap_or(Ok(0))?;
                break;
            }
            tokio::select! {
                biased;
                read = read => {
                    read?;
                    break;
                }
                _ = self.child.wait() => self.exited = Some(Instant::now()),
            }
        }
        if buffer.len() > MOST_BYTES {
            return Err(Error::failure(format!("it wrote more than {} MiB", MOST_BYTES >> 20)));
        }
        Ok(buffer.len() > before)
    }

    /// Adds all that it writes to `buffer`, until it has exited.
    pub async fn read_all(&mut self, buffer: &mut Vec<u8>) -> Result<()> {
        while self.read_line(buffer).await? {}
        Ok(())
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Waits for its exit, and for the rest of its standard error.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await?;
        let _ = timeout_at(Instant::now() + LINGER, self.draining.join_next()).await;
        Ok(status)
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        self.output.pass_on();
    }
}

/// Stops the run with an error that every trial would meet.
pub(super) fn stop_run(scope: &Scope, why: &str) -> Error {
    let error = ProviderError::setup(why);
    scope.record_error(&error);
    error.into()
}

/// An error of this machine, such as being unable to start a process. It is not the agent's fault.
pub(super) fn machine_fault(why: impl std::fmt::Display) -> Error {
    ProviderError::new(ProviderErrorKind::Server, why).into()
}
