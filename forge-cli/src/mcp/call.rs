//! One tool call in progress, which reports its status to the client and can be cancelled.

use std::{fmt, sync::Mutex, time::Duration};

use forge_harness_core::lock;
use rmcp::{RoleServer, model::ProgressNotificationParam, service::RequestContext};

use super::error::{Result, ToolError};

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
