//! The client's side of one call: it hears of progress, and may cancel.

use std::{
    fmt,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use rmcp::{RoleServer, model::ProgressNotificationParam, service::RequestContext};

use super::trouble::{Result, Trouble};

/// Clients time out on a silent call, so they hear this often, news or not.
const BEAT: Duration = Duration::from_secs(1);

/// What a call is busy with.
#[derive(Clone, Copy, Default)]
pub enum Stage {
    #[default]
    Building,
    Waiting,
    Asking,
    Trials(usize),
    Loading,
    Remembering,
}

pub struct Caller {
    context: RequestContext<RoleServer>,
    stage: Mutex<Stage>,
}

impl Caller {
    pub fn new(context: RequestContext<RoleServer>) -> Self {
        Self { context, stage: Mutex::default() }
    }

    pub fn enter(&self, stage: Stage) {
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner) = stage;
    }

    /// Runs `work`. Cancelling drops it, which ends the processes that it started.
    pub async fn attend<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            done = work => done,
            () = self.context.ct.cancelled() => Err(Trouble::Cancelled),
            () = self.report() => Err(Trouble::Cancelled),
        }
    }

    /// Ends only if the client is gone. The gate asks for trials as it goes, so there is no total.
    async fn report(&self) {
        let Some(token) = self.context.meta.get_progress_token() else {
            return std::future::pending().await;
        };
        for beat in 0_u32.. {
            let stage = *self.stage.lock().unwrap_or_else(PoisonError::into_inner);
            let progress = ProgressNotificationParam::new(token.clone(), beat.into());
            if self
                .context
                .peer
                .notify_progress(progress.with_message(stage.to_string()))
                .await
                .is_err()
            {
                return;
            }
            tokio::time::sleep(BEAT).await;
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Building => f.write_str("building the suite"),
            Self::Waiting => f.write_str("waiting for an earlier run"),
            Self::Asking => f.write_str("asking the agent"),
            Self::Trials(done) => write!(f, "trials done: {done}"),
            Self::Loading => f.write_str("loading the embedding model"),
            Self::Remembering => f.write_str("embedding what is new in the history"),
        }
    }
}
