//! What a worker says, which never has a key or a URL's credentials in it.

use std::{
    fmt,
    io::{self, Write},
    time::SystemTime,
};

use forge_harness_core::redact;
use forge_harness_store::report::inert;

use super::remote::without_credentials;

/// Nobody reading is no reason to stop.
pub fn log(line: fmt::Arguments<'_>) {
    let now = humantime::format_rfc3339_seconds(SystemTime::now());
    let line = format!("{now} {}\n", inert::line(&hidden(&line.to_string())));
    let _ = io::stderr().write_all(line.as_bytes());
}

fn hidden(text: &str) -> String {
    without_credentials(&redact(text))
}

/// An error with its causes. sqlx and apalis repeat those in their own messages.
pub fn explain(error: &anyhow::Error) -> String {
    let causes = error.chain().skip(1).map(ToString::to_string);
    let add = |text: String, cause: String| {
        if text.contains(&cause) { text } else { text + ": " + &cause }
    };
    hidden(&causes.fold(error.to_string(), add))
}
