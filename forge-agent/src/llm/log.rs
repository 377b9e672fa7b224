//! Logs the agent's steps to `tracing`, and to standard error if it is verbose.

use std::io::{self, Write};

use forge_harness_core::{ToolCall, redact};
use serde_json::Value;

use crate::Completion;

pub(super) fn step(step: u32, completion: &Completion, verbose: bool) {
    let Completion { text, call, finish, tool_calls, .. } = completion;
    tracing::debug!(step, ?finish, tool_calls = tool_calls.len(), "agent step");
    if verbose {
        let tokens =
            call.usage.map(|usage| format!(", {} tokens", usage.total())).unwrap_or_default();
        let cached = if call.cached { ", cached" } else { "" };
        print(&format!(
            "step {step} ({}, {:.1?}{tokens}{cached}) {text}",
            call.model, call.latency
        ));
    }
}

pub(super) fn tool_call(
    call: &ToolCall,
    arguments: &Value,
    output: &str,
    failed: bool,
    verbose: bool,
) {
    tracing::debug!(tool = &*redact(&call.name), failed, "tool call");
    if verbose {
        let outcome = if failed { "failed:" } else { "->" };
        print(&format!("  {}({arguments}) {outcome} {output}", call.name));
    }
}

/// Prints one short line, in which a model's text can't act as a terminal's or a CI runner's command.
fn print(line: &str) {
    let line: String = redact(line)
        .chars()
        .take(200)
        .map(|char| if char.is_control() { ' ' } else { char })
        .collect();
    let _ = writeln!(io::stderr(), "[agent] {}", line.replace("##[", "## ["));
}
