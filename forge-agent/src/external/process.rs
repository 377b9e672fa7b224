use std::{
    io::{self, ErrorKind, Write},
    iter, mem,
    process::{Command, ExitStatus, Stdio},
    sync::{Arc, Mutex},
    time::Duration,
};

use forge_harness_core::{lock, redact};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    process::{Child, ChildStdout},
    task::JoinSet,
    time::{Instant, timeout_at},
};

use super::program::Program;
use crate::{
    Error, ProviderError, ProviderErrorKind, Result,
    calls::{Scope, relay::CallEvent},
    process_group::ProcessGroup,
};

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
        let starting = || CallEvent::Start {
            folder: command.get_current_dir().unwrap_or(".".as_ref()).into(),
            words: iter::once(command.get_program())
                .chain(command.get_args())
                .map(|word| word.to_string_lossy().into())
                .collect(),
        };
        scope.run().relay(starting).map_err(|why| stop_run(scope, why.message()))?;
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

/// How much of what a child prints in a turn is kept.
const TAIL_BYTES: usize = 16 << 10;
/// How many of its last lines an error quotes.
const QUOTED_LINES: usize = 12;

/// The tail of what a child printed, other than its answers. Unless an error quotes it, it goes to
/// this process's standard error.
#[derive(Clone, Debug, Default)]
pub(super) struct CapturedOutput(Arc<Mutex<Vec<u8>>>);

impl CapturedOutput {
    /// Reads a pipe for as long as it is open, so that the child never waits for room in it.
    pub async fn drain(self, mut pipe: impl AsyncRead + Unpin) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
            self.push(&buffer[..read]);
        }
    }

    pub fn push(&self, bytes: &[u8]) {
        let mut buffer = lock(&self.0);
        buffer.extend_from_slice(bytes);
        if buffer.len() > 2 * TAIL_BYTES {
            // Half a key would not be redacted, so cut at white space.
            let tail = &buffer[buffer.len() - TAIL_BYTES..];
            let word = tail.iter().position(u8::is_ascii_whitespace).unwrap_or(TAIL_BYTES / 2);
            *buffer = [b"...", &tail[word..]].concat();
        }
    }

    /// Its last lines, as the end of an error's message.
    pub fn quote(&self) -> String {
        let text = self.take();
        let lines: Vec<_> = text.trim().lines().collect();
        match &lines[lines.len().saturating_sub(QUOTED_LINES)..] {
            [] => String::new(),
            last => format!(":\n{}", last.join("\n")),
        }
    }

    pub fn pass_on(&self) {
        let text = self.take();
        if !text.is_empty() {
            let _ = writeln!(io::stderr(), "{}", text.trim_end());
        }
    }

    fn take(&self) -> String {
        redact(&String::from_utf8_lossy(&mem::take(&mut *lock(&self.0)))).into()
    }
}
