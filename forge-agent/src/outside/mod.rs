//! Agents outside the process: a command, a long-lived worker and an HTTP endpoint.

mod command;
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
pub use group::Group;
pub use http::HttpAgent;
pub use worker::WorkerAgent;

use crate::{
    Failure, Reply, Result, ToolCall, Transcript,
    calls::Scope,
    proxy::{Lane, Layers, Open},
};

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
    let failure = open.and_then(|open| open.failure().cloned());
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
