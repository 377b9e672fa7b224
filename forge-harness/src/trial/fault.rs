//! What went wrong in the user's code, and whose fault it was.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    error::Error as StdError,
    fmt,
    future::{Future, poll_fn},
    iter,
    panic::{self, AssertUnwindSafe},
    pin::pin,
    task::Poll,
};

use forge_harness_agent::{Failure, ProviderError};

/// Why a call into the user's code gave no value.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// An error that is marked as the agent's own failure.
    Failure(String),
    /// A panic.
    Panic(String),
    /// An error that a model's provider or the network caused.
    Outage(String),
    /// Any other error.
    Error(String),
}

impl Fault {
    /// Tells a marked failure and an outage from any other error.
    pub fn of(error: &(dyn StdError + 'static)) -> Self {
        if let Some(why) = Failure::find(error) {
            return Self::Failure(why.to_owned());
        }
        let chain = iter::successors(Some(error), |error| (*error).source());
        let mut text = String::new();
        for cause in chain.map(ToString::to_string) {
            // Many errors repeat their cause in their own message.
            if text.is_empty() {
                text = cause;
            } else if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        if ProviderError::find(error).is_some() { Self::Outage(text) } else { Self::of_text(text) }
    }

    /// Tells an outage from any other error by its words.
    pub fn of_text(error: String) -> Self {
        if super::outage::signs(&error).is_empty() {
            Self::Error(error)
        } else {
            Self::Outage(error)
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Failure(why) | Self::Panic(why) | Self::Outage(why) | Self::Error(why)) = self;
        f.write_str(why)
    }
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static PLACE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Keeps the panics that [`catch`] reports from being printed as well.
pub fn install_panic_hook() {
    let previous = panic::take_hook();
    panic::set_hook(Box::new(move |info| match info.location() {
        Some(place) if CATCHING.get() => {
            PLACE.set(Some(format!("{}:{}", place.file(), place.line())));
        }
        _ => previous(info),
    }));
}

/// Turns a panic into a fault.
pub fn catch<T>(call: impl FnOnce() -> T) -> Result<T, Fault> {
    let outer = CATCHING.replace(true);
    let caught = panic::catch_unwind(AssertUnwindSafe(call));
    CATCHING.set(outer);
    caught.map_err(|payload| {
        let place = PLACE.take().map(|place| format!(" at {place}")).unwrap_or_default();
        Fault::Panic(format!("panicked{place}: {}", message(&*payload)))
    })
}

/// Turns a panic of a future into a fault.
pub async fn catch_async<T>(call: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let mut call = pin!(call);
    poll_fn(|cx| catch(|| call.as_mut().poll(cx)).unwrap_or_else(|panic| Poll::Ready(Err(panic))))
        .await
}

fn message(payload: &(dyn Any + Send)) -> &str {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| payload.downcast_ref().copied()).unwrap_or("no message")
}
