//! Agents outside the process: a command, a long-lived worker and an HTTP endpoint.

mod command;
mod function;
mod http;
mod pool;
mod process;
mod program;
mod protocol;
mod worker;

use std::mem;

pub use command::CommandAgent;
pub use function::Language;
pub use http::HttpAgent;
use program::Program;
pub use worker::{WorkerAgent, run_check};

use crate::{
    Failure, Reply, Result,
    calls::Scope,
    proxy::{OpenSession, ProxySettings, ProxyUrl},
};
use forge_harness_core::{ToolCall, Transcript};

/// Runs one turn of an external agent, adds its transcript and latency, and decides whose fault an
/// error was.
async fn run_turn(
    scope: &Scope,
    proxy_url: Option<ProxyUrl>,
    proxy: &ProxySettings,
    turn: impl AsyncFnOnce(Option<&OpenSession>) -> Result<Reply>,
) -> Result<Reply> {
    let (before, stopwatch) = (scope.log().mark(), scope.stopwatch());
    let open = proxy_url.map(|proxy_url| proxy_url.open(scope, proxy));
    let answered = turn(open.as_ref()).await;
    let failure = open.as_ref().and_then(|open| open.failure().cloned());
    // A client raises an error for a filtered call. Give an empty, refused reply, as an `LlmAgent`
    // does.
    let was_filtered = open.is_some_and(|open| open.was_filtered()) && scope.error().is_none();
    let answered = answered.or_else(|error| was_filtered.then(|| Reply::new("")).ok_or(error));
    // If the agent crashed on an HTTP error, the proxy's record of that error is the better one.
    let mut reply = answered.map_err(|error| match (scope.error(), failure) {
        (Some(outage), _) => outage.into(),
        (None, Some(failure)) if Failure::find(error.as_std()).is_none() => failure.into(),
        (None, _) => error,
    })?;

    // What the proxy recorded comes first. Tool calls that only the agent reports are added to it.
    let mut reported = Transcript::default();
    mem::swap(&mut reported.messages, &mut reply.transcript.messages);
    reply.fill_in(scope.log().since(before));
    let mut unclaimed: Vec<_> = reply.transcript.tool_calls().cloned().collect();
    for (call, with_result) in reported.tool_calls().zip(reported.messages.chunks(2)) {
        let same = |it: &ToolCall| (&it.name, &it.arguments) == (&call.name, &call.arguments);
        match unclaimed.iter().position(same) {
            Some(place) => drop(unclaimed.swap_remove(place)),
            None => reply.transcript.messages.extend_from_slice(with_result),
        }
    }
    reply.transcript.latency = stopwatch.elapsed();
    Ok(reply)
}

/// Warns unless one of the child's answers in this run comes with a model call. The child may use a
/// client that bypasses the proxy, and so the budget.
fn warn_unless_calls_seen(program: &Program, reply: &Reply, scope: &Scope) {
    if program.proxied {
        scope.run().warn_unless_ever_seen(program, !reply.transcript.calls.is_empty(), || {
            format!(
                "the proxy saw no model call of {program}, so any that it makes are not recorded, \
                 cached or held to the budget; if that is intended, add `.without_proxy()`, or \
                 `proxy: false` in a file"
            )
        });
    }
}
