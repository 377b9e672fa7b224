//! A worker's log, from which keys and the credentials in URLs are removed.

use std::{
    io::{self, Write},
    time::SystemTime,
};

use forge_harness_core::redact;
use forge_harness_store::escape;

use super::remote::without_credentials;

/// Logs a line with the time. Unlike `eprintln!`, it does not panic if standard error is closed.
macro_rules! log {
    ($($line:tt)+) => { $crate::fleet::log::write_line(&format!($($line)+)) };
}
pub(super) use log;

pub fn write_line(line: &str) {
    let now = humantime::format_rfc3339_seconds(SystemTime::now());
    let line = format!("{now} {}\n", escape::line(&without_secrets(line)));
    let _ = io::stderr().write_all(line.as_bytes());
}

fn without_secrets(text: &str) -> String {
    without_credentials(&redact(text))
}

/// An error with each of its causes once. sqlx and apalis repeat causes in their own messages.
pub fn explain(error: &anyhow::Error) -> String {
    let causes = error.chain().skip(1).map(ToString::to_string);
    let add = |text: String, cause: String| {
        if text.contains(&cause) { text } else { text + ": " + &cause }
    };
    without_secrets(&causes.fold(error.to_string(), add))
}
