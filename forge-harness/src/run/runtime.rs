//! The async runtime that trials share, and the signals that interrupt a run.

use std::io;

use tokio::{
    runtime::{Handle, Runtime},
    sync::watch,
};

use crate::exit_guard;

pub struct InterruptibleRuntime {
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    handle: Handle,
    interrupted: watch::Receiver<bool>,
}

impl InterruptibleRuntime {
    pub fn new() -> io::Result<Self> {
        let runtime = Runtime::new()?;
        let (handle, interrupted) = (runtime.handle().clone(), watch_signals(&runtime)?);
        Ok(Self { runtime: Some(runtime), handle, interrupted })
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    pub fn is_interrupted(&self) -> bool {
        *self.interrupted.borrow()
    }

    /// Runs `work` to its end, or returns `None` when the run is interrupted.
    pub fn block_on<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        self.handle.block_on(async {
            tokio::select! {
                done = work => Some(done),
                _ = self.interrupted.changed() => None,
            }
        })
    }
}

impl Drop for InterruptibleRuntime {
    fn drop(&mut self) {
        // A plain drop would wait for an agent's stuck tasks.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// The first Ctrl-C, or the signal with which CI cancels a job, stops the run and lets it write its
/// report. The second ends the process.
fn watch_signals(runtime: &Runtime) -> io::Result<watch::Receiver<bool>> {
    let _context = runtime.enter();
    #[cfg(unix)]
    let [mut interrupt, mut terminate] = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);
    let (sender, interrupted) = watch::channel(false);
    runtime.spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if sender.send_replace(true) {
                exit_guard::exit_invalid();
            }
        }
    });
    Ok(interrupted)
}
