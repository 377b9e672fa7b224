//! One background runtime drives all connections and timers. A pooled connection dies with the
//! runtime that opened it, and a caller's runtime may be short-lived or absent.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, LazyLock},
    task::{Context, Poll, Wake, Waker},
    thread::{self, Thread},
    time::Duration,
};

use futures_util::future::{Either, select};
use tokio::{
    runtime::{Builder, Runtime},
    task::coop,
};

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(2).thread_name("forge-http").enable_all();
    builder.build().expect("the system refused to start a thread")
});

/// Polls `future` on the caller's thread, while the sockets, timers and tasks that it creates
/// belong to the background runtime.
pub(crate) async fn attached<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    poll_fn(|context| {
        let _entered = RUNTIME.enter();
        future.as_mut().poll(context)
    })
    .await
}

/// The output of `future`, or `None` if it takes longer than `limit`.
pub(crate) async fn within<F: Future>(limit: Duration, future: F) -> Option<F::Output> {
    let deadline = attached(async { tokio::time::sleep(limit).await });
    match select(pin!(future), pin!(deadline)).await {
        Either::Left((output, _)) => Some(output),
        Either::Right(_) => None,
    }
}

/// Runs `future` to its end. Unlike tokio's `block_on`, this may be called from async code, as a
/// blocking agent inside a trial does.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    struct Unpark(Thread);

    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }

    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    // Otherwise an enclosing task's cooperative budget would run out, and this loop never yields to
    // renew it.
    let mut future = pin!(coop::unconstrained(attached(future)));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
