//! Catches panics, and reports where they happened.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    future::poll_fn,
    panic::{self, AssertUnwindSafe},
    pin::pin,
    task::Poll,
};

use super::UserCodeError;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static LOCATION: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Installs a hook that saves the location of a panic inside [`catch`], and does not print it.
pub fn install_panic_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| match info.location() {
        Some(location) if CATCHING.get() => {
            LOCATION.set(Some(format!("{}:{}", location.file(), location.line())));
        }
        _ => previous(info),
    }));
}

/// Calls a function, and turns its panic into an error.
pub fn catch<T>(call: impl FnOnce() -> T) -> Result<T, UserCodeError> {
    let outer = CATCHING.replace(true);
    let caught = panic::catch_unwind(AssertUnwindSafe(call));
    CATCHING.set(outer);
    caught.map_err(|payload| {
        let location =
            LOCATION.take().map(|location| format!(" at {location}")).unwrap_or_default();
        UserCodeError::Panic(format!("panicked{location}: {}", message(&*payload)))
    })
}

/// Awaits a future, and turns its panic into an error.
pub async fn catch_async<T>(
    call: impl Future<Output = Result<T, UserCodeError>>,
) -> Result<T, UserCodeError> {
    let mut call = pin!(call);
    poll_fn(|cx| catch(|| call.as_mut().poll(cx)).unwrap_or_else(|panic| Poll::Ready(Err(panic))))
        .await
}

fn message(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| payload.downcast_ref().copied()).unwrap_or("no message")
}
