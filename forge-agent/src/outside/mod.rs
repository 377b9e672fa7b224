//! Agents outside the process: a command, a long-lived worker and an HTTP endpoint.

mod command;
mod environment;
mod group;
mod http;
mod output;
mod pool;
mod process;
mod program;
mod protocol;
mod worker;

use std::mem;

pub use command::CommandAgent;
pub use group::ProcessGroup;
pub use http::HttpAgent;
use program::Program;
pub use worker::WorkerAgent;

use crate::{
    Failure, Reply, Result,
    calls::Scope,
    proxy::{Lane, Layers, Open, warning},
};
use forge_harness_core::{ToolCall, Transcript};

/// Gives one turn of an agent its transcript and latency, and says whose fault an error was.
async fn measure(
    scope: &Scope,
    lane: Option<Lane>,
    layers: &Layers,
    turn: impl AsyncFnOnce(Option<&Open>) -> Result<Reply>,
) -> Result<Reply> {
    let (before, stopwatch) = (scope.mark(), scope.stopwatch());
    let open = lane.map(|lane| lane.open(scope, layers));
    let answered = turn(open.as_ref()).await;
    let failure = open.as_ref().and_then(|open| open.failure().cloned());
    // The call is marked as refused, so checks can see that, as they do for an `LlmAgent`.
    let was_filtered = open.is_some_and(|open| open.was_filtered()) && scope.error().is_none();
    let answered = answered.or_else(|error| was_filtered.then(|| Reply::new("")).ok_or(error));
    // An agent that crashes on an HTTP error only repeats what the proxy knows better.
    let mut reply = answered.map_err(|error| match (scope.error(), failure) {
        (Some(outage), _) => outage.into(),
        (None, Some(failure)) if Failure::find(error.as_std()).is_none() => failure.into(),
        (None, _) => error,
    })?;

    // What was seen stands. What the agent reports of itself fills the gaps.
    let mut reported = Transcript::default();
    mem::swap(&mut reported.messages, &mut reply.transcript.messages);
    reply.fill_in(scope.transcript_since(before));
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

/// Has the run warn of a child for as long as none of its answers has come with a model call. Its
/// client may be one that the proxy does not serve, which spends what no budget sees.
fn note_calls(program: &Program, reply: &Reply, scope: &Scope) {
    if program.proxied {
        warning::unless_ever_seen(scope.run(), program, !reply.transcript.calls.is_empty(), || {
            format!(
                "the proxy saw no model call of {program}, so any that it makes are not recorded, \
                 cached or held to the budget; if that is intended, add `.without_proxy()`"
            )
        });
    }
}
