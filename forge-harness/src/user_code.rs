//! Calls into the user's tasks, agents and set-up functions, and the ways in which they fail.

use std::{
    any::Any,
    cell::{Cell, RefCell},
    error::Error as StdError,
    future::poll_fn,
    iter,
    panic::{self, AssertUnwindSafe},
    pin::{Pin, pin},
    task::Poll,
};

use forge_harness_agent::{Failure, ProviderError};
use serde::{Deserialize, Serialize};

/// A call into the user's code. It stays on one thread, so nothing in it has to be `Send`.
pub type UserCall<'a, T> = Pin<Box<dyn Future<Output = Result<T, UserCodeError>> + 'a>>;

/// Why a call into the user's code returned no value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{0}")]
pub enum UserCodeError {
    /// An error that is marked as the agent's own [`Failure`].
    Failure(String),
    /// A panic.
    Panic(String),
    /// An error that a model's provider or the network caused.
    Outage(String),
    /// Any other error.
    Other(String),
}

impl UserCodeError {
    /// Classifies an error by its chain of causes.
    pub fn of(error: &(dyn StdError + 'static)) -> Self {
        if let Some(why) = Failure::find(error) {
            return Self::Failure(why.to_owned());
        }
        let mut text = String::new();
        for cause in iter::successors(Some(error), |error| (*error).source()) {
            let cause = cause.to_string();
            // Many errors repeat their cause in their own message.
            if text.is_empty() {
                text = cause;
            } else if !text.contains(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        if ProviderError::find(error).is_some() { Self::Outage(text) } else { Self::of_text(text) }
    }

    /// Classifies an error by its text alone.
    pub fn of_text(error: String) -> Self {
        if outage_signs(&error).is_empty() { Self::Other(error) } else { Self::Outage(error) }
    }
}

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

/// What providers, their SDKs and HTTP clients write. Each is a prefix, so "rate limit" also
/// matches "rate limited".
const PHRASES: &str = "rate limit, ratelimit, too many requests, overloaded, throttling, \
    resource exhausted, service unavailable, bad gateway, gateway time, server had an error, \
    error code 500, server error 500, error sending request, connection error, connect error, \
    connection reset, connection refused, connection closed, connection aborted, \
    server disconnected, socket hang up, fetch failed, econnreset, econnrefused, etimedout, \
    timed out, read timeout, connect timeout, timeout error";
/// 500 is left out, because an agent that is an HTTP server returns it for its own bugs.
const STATUSES: [&str; 6] = ["408", "429", "502", "503", "504", "529"];
/// A number counts as an HTTP status only after one of these words, so not in "line 503".
const BEFORE_STATUS: [&str; 4] = ["status", "code", "http", "error"];

/// The phrases and HTTP statuses in `text` that indicate an outage. An agent that has its own HTTP
/// client, or is written in another language, reports one in no other way.
fn outage_signs(text: &str) -> Vec<&'static str> {
    let words = words(text);
    let phrases = PHRASES.split(", ").filter(|phrase| words.contains(&format!(" {phrase}")));
    let statuses = STATUSES.into_iter().filter(|status| {
        BEFORE_STATUS.iter().any(|word| words.contains(&format!(" {word} {status} ")))
    });
    phrases.chain(statuses).collect()
}

/// Whether `error` looks like an outage only because it quotes the model's own messages, `said`.
pub fn only_quotes_outage<'a>(error: &str, said: impl Iterator<Item = &'a str>) -> bool {
    let (signs, quoted) = (outage_signs(error), said.flat_map(outage_signs).collect::<Vec<_>>());
    !signs.is_empty() && signs.iter().all(|sign| quoted.contains(sign))
}

/// The words of `text` in lower case, each between single spaces. `APIConnectionError` is three.
fn words(text: &str) -> String {
    let mut words = String::from(" ");
    for word in without_field_names(text).split(|c: char| !c.is_ascii_alphanumeric()) {
        let letters = word.as_bytes();
        for (at, letter) in letters.iter().enumerate() {
            let is_lower = |at| letters.get(at).is_some_and(u8::is_ascii_lowercase);
            if at > 0 && letter.is_ascii_uppercase() && (is_lower(at - 1) || is_lower(at + 1)) {
                words.push(' ');
            }
            words.push(letter.to_ascii_lowercase().into());
        }
        words.extend((!word.is_empty()).then_some(' '));
    }
    words
}

/// Drops field names, which parsers quote in backticks, as in "missing field `rate_limit`".
fn without_field_names(text: &str) -> String {
    let is_name = |piece: &str| piece.chars().all(|c| c.is_ascii_lowercase() || c == '_');
    let pieces = text.split('`').enumerate();
    pieces.map(|(at, piece)| if at % 2 == 1 && is_name(piece) { " " } else { piece }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_clients_write_of_an_outage_is_told_from_an_agents_own_errors() {
        let outages = [
            "openai.APIConnectionError: Connection error.",
            "openai.APITimeoutError",
            "openai.InternalServerError: Error code: 500 - {}",
            r#"{"type":"overloaded_error"}"#,
            "rate_limit_exceeded",
            "HTTP status server error (500 Internal Server Error) for url (http://localhost/)",
            "Api { status: 429 }",
            "called `Result::unwrap()` on an `Err` value: TimedOut",
            "TypeError: fetch failed",
        ];
        let own = [
            "expected value at line 1 column 429",
            "File \"bot.py\", line 503\n    ask(timeout=30)\nKeyError: 'total'",
            "unknown variant `timed_out`",
            "no separate limit is set",
            "HTTP 500: Internal Server Error",
            "error 5031",
        ];
        assert_eq!(outages.into_iter().find(|text| outage_signs(text).is_empty()), None);
        assert_eq!(own.into_iter().find(|text| !outage_signs(text).is_empty()), None);
    }
}
