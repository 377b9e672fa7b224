//! Loads ONNX models, runs them on a pool of threads, and remembers their outputs. The futures work
//! on any executor.

mod memo;
mod model;
mod runtime;

use std::{num::NonZero, sync::LazyLock, thread};

use futures_util::{FutureExt, future::BoxFuture};
pub(crate) use memo::{Memo, ModelCache};
pub(crate) use model::{MAX_BYTES, ModelConfig, ModelInput, OnnxModel};
pub(crate) use runtime::library;
use tokio::{
    runtime::{Builder, Runtime},
    sync::oneshot,
};

use crate::{Error, Result, files::variable};

/// Each worker may come to hold its own copy of a model's weights, which on a large machine would
/// fill the memory.
const MAX_DEFAULT_WORKERS: usize = 8;

/// Only this runtime's pool of blocking threads is used, which starts threads on demand.
static WORKERS: LazyLock<Result<Runtime>> = LazyLock::new(|| {
    let workers = match variable("FORGE_CLASSIFIER_SESSIONS") {
        Some(text) => text.parse().map(NonZero::get).map_err(|_| {
            Error::Setting(format!("FORGE_CLASSIFIER_SESSIONS is {text:?}, not a number from 1 up"))
        })?,
        None => thread::available_parallelism().map_or(1, NonZero::get).min(MAX_DEFAULT_WORKERS),
    };
    Builder::new_current_thread()
        .max_blocking_threads(workers)
        .thread_name("forge-onnx")
        .build()
        .map_err(Error::inference)
});

/// Queues CPU-bound work on the pool, which has a worker for each core.
pub(crate) fn on_worker<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> BoxFuture<'static, Result<T>> {
    let queued = WORKERS.as_ref().map(|workers| workers.spawn_blocking(work));
    async move { queued.map_err(Error::clone)?.await.map_err(Error::inference)? }.boxed()
}

/// Starts work that mostly waits, such as a download, and so should not take up a worker.
pub(crate) fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> BoxFuture<'static, Result<T>> {
    let (send, receive) = oneshot::channel();
    thread::spawn(move || drop(send.send(work())));
    async move { receive.await.map_err(|_| Error::inference("a panic while loading"))? }.boxed()
}
