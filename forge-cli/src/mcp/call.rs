//! One tool call: its progress, and the ways in which it can fail.

use std::{fmt, io, path::PathBuf, sync::Mutex, time::Duration};

use forge_harness_core::lock;
use forge_harness_team::memory::MemoryUnavailable;
use rmcp::{
    RoleServer,
    model::{ContentBlock, IntoContents, ProgressNotificationParam},
    service::RequestContext,
};

use crate::improve::rules::BrokenRule;

/// Clients time out on a silent call, so its status is sent this often even if it is unchanged.
const REPORT_INTERVAL: Duration = Duration::from_secs(1);

/// What a call is busy with.
#[derive(Clone, Copy, Default)]
pub enum CallStatus {
    #[default]
    Building,
    Waiting,
    Asking,
    TrialsDone(usize),
    Loading,
    Embedding,
}

/// A call in progress, which reports its status to the client and can be cancelled.
pub struct ActiveCall {
    context: RequestContext<RoleServer>,
    status: Mutex<CallStatus>,
}

impl ActiveCall {
    pub fn new(context: RequestContext<RoleServer>) -> Self {
        Self { context, status: Mutex::default() }
    }

    pub fn set_status(&self, status: CallStatus) {
        *lock(&self.status) = status;
    }

    /// Runs `work` while reporting the status. Cancelling drops `work`, which ends the processes that it started.
    pub async fn run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            done = work => done,
            () = self.context.ct.cancelled() => Err(ToolError::Cancelled),
            () = self.report() => Err(ToolError::Cancelled),
        }
    }

    /// Reports progress, and ends only if the client is gone. The gate asks for trials as it goes, so there is no total.
    async fn report(&self) {
        let Some(token) = self.context.meta.get_progress_token() else {
            return std::future::pending().await;
        };
        for tick in 0_u32.. {
            let status = *lock(&self.status);
            let progress = ProgressNotificationParam::new(token.clone(), tick.into());
            let progress = progress.with_message(status.to_string());
            if self.context.peer.notify_progress(progress).await.is_err() {
                return;
            }
            tokio::time::sleep(REPORT_INTERVAL).await;
        }
    }
}

impl fmt::Display for CallStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Building => f.write_str("building the suite"),
            Self::Waiting => f.write_str("waiting for an earlier run"),
            Self::Asking => f.write_str("asking the agent"),
            Self::TrialsDone(done) => write!(f, "trials done: {done}"),
            Self::Loading => f.write_str("loading the embedding model"),
            Self::Embedding => f.write_str("embedding what is new in the history"),
        }
    }
}

pub type Result<T, E = ToolError> = std::result::Result<T, E>;

/// Why a tool did not do what was asked. The errors of a compiler, a dataset or a task quote expected
/// values, so no variant holds their text. A `String` is a suite's name, or the arguments that select
/// the suite for cargo.
#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error(
        "cargo finds no workspace at {0}, or can't read its manifests. Start the server as \
         `forge-harness mcp FOLDER`, with the folder of the suite's Cargo.toml"
    )]
    NoWorkspace(PathBuf),
    #[error(
        "this workspace has no suite: a [[test]] that calls `forge_harness::main!()`, or a file in \
         evals/. `forge-harness init` adds one, and `forge-harness mcp FOLDER` serves another folder"
    )]
    NoSuite,
    #[error("give `suite` as one of: {}", .0.join(", "))]
    ChooseSuite(Vec<String>),
    #[error("the suite does not build. {WITHHELD} `{0} --no-run`")]
    DoesNotBuild(String),
    #[error("forge.toml, a dataset or the suite's agents can't be loaded. {WITHHELD} `{0}`")]
    DoesNotLoad(String),
    #[error(
        "the suite stopped early, as when a set-up fails, the snapshot can't be read, a key is \
         refused or the budget is spent. {WITHHELD} `{0}`"
    )]
    Stopped(String),
    #[error(
        "after {0} calls, this session's budget has no room for that. Run fewer cases, or ask the \
         user to restart the server, with `--max-calls` or `--max-dollars` for a larger one"
    )]
    OverBudget(u64),
    #[error("no visible case's id contains that; leave out `filter` to run them all")]
    NoMatch,
    #[error("the suite has no such finished run here; `run_suite` makes one, and gives its id")]
    NoRun,
    #[error("no run here has a trial of such a visible case; take an id from a verdict")]
    NoCase,
    #[error(
        "a run's files are damaged, or need a newer forge-harness; `run_suite` makes a new run"
    )]
    Unreadable,
    #[error(
        "can't read the spec {0}: {1}. Ask the user to write it as UTF-8, or to name another as \
         `spec` in forge.toml"
    )]
    NoSpec(PathBuf, io::ErrorKind),
    #[error("the spec has a `forge:keep` with no `forge:end` after it; ask the user to close it")]
    Unclosed,
    #[error("`old_text` is in the spec {0} times; quote a part that `read_spec` shows just once")]
    NotOnce(usize),
    #[error("the spec is unchanged, as the edit breaks a rule: {0}. Write it another way")]
    Refused(BrokenRule),
    #[error("`{0}` must hold 1 to {1} characters")]
    Length(&'static str, usize),
    #[error("memory can't be searched: {0}")]
    Memory(MemoryUnavailable),
    #[error("the history can't be read. Ask the user to run `forge-harness memory --update`")]
    History,
    #[error("can't {0}: {1}")]
    Io(&'static str, io::ErrorKind),
    #[error("it was cancelled")]
    Cancelled,
}

const WITHHELD: &str =
    "The cause may quote expected values, so it is withheld. Ask the user to run";

impl ToolError {
    /// Converts an I/O error, of which it keeps only the kind.
    pub fn io(doing: &'static str) -> impl Fn(io::Error) -> Self {
        move |error| Self::Io(doing, error.kind())
    }
}

impl IntoContents for ToolError {
    fn into_contents(self) -> Vec<ContentBlock> {
        self.to_string().into_contents()
    }
}
