//! Records an agent's calls to the trial's tools, so that the agent does not have to report them.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    mem,
    sync::{Arc, Mutex},
};

use forge_harness_agent::Tool;
use forge_harness_core::{Arguments, Message, ToolCall, lock};
use serde_json::Value;

/// Clones share the same record.
#[derive(Clone, Debug, Default)]
pub struct ToolCallRecorder(Arc<Mutex<RecordedCalls>>);

#[derive(Debug, Default)]
struct RecordedCalls {
    /// The calls of the current turn in the order that they started, each with its output.
    current: Vec<(ToolCall, Result<String, String>)>,
    /// How many calls the earlier turns made.
    earlier: usize,
}

impl ToolCallRecorder {
    /// Wraps a tool so that its calls are recorded.
    pub fn wrap(&self, tool: Tool) -> Tool {
        let (recorder, inner) = (self.clone(), tool.clone());
        let call = move |input: Value| {
            let (recorder, tool) = (recorder.clone(), inner.clone());
            async move {
                let number = recorder.started(tool.name(), input.clone());
                let output = tool.call(input).await;
                recorder.finished(number, output.as_ref().cloned().map_err(ToString::to_string));
                output
            }
        };
        Tool::new(tool.name(), tool.description(), tool.parameters().clone(), call)
    }

    fn started(&self, name: &str, arguments: Value) -> usize {
        let mut calls = lock(&self.0);
        let number = calls.earlier + calls.current.len();
        let (id, arguments) = (format!("seen_{}", number + 1), Arguments::Json(arguments));
        let call = ToolCall { id, name: name.into(), arguments, exact_arguments: None };
        calls.current.push((call, Err("the call did not finish".into())));
        number
    }

    fn finished(&self, number: usize, output: Result<String, String>) {
        let RecordedCalls { current, earlier } = &mut *lock(&self.0);
        // A call that the agent left running may end in a later turn.
        if let Some((_, slot)) = number.checked_sub(*earlier).and_then(|at| current.get_mut(at)) {
            *slot = output;
        }
    }

    /// Ends a turn: inserts the recorded calls and results that the agent's `messages` lack.
    pub fn end_turn(&self, messages: &mut Vec<Message>) {
        let recorded = {
            let calls = &mut *lock(&self.0);
            calls.earlier += calls.current.len();
            mem::take(&mut calls.current)
        };
        if recorded.is_empty() {
            return;
        }
        let answered: HashSet<_> = messages.iter().filter_map(call_id).collect();
        // What to insert before each message, and after the last. Both are filled in reverse.
        let mut results = vec![Vec::new(); messages.len() + 1];
        let mut unreported = results.clone();
        let mut next_reported = messages.len();
        let matches =
            match_reported(&Vec::from_iter(recorded.iter().map(|(call, _)| call)), messages);
        for (found, (call, output)) in matches.into_iter().zip(recorded).rev() {
            let result = |id: &str| {
                let (failed, Ok(text) | Err(text)) = (output.is_err(), output);
                Message::Tool { call_id: id.into(), text, failed }
            };
            match found {
                Some((at, reported)) => {
                    next_reported = next_reported.min(at);
                    if !answered.contains(&*reported.id) {
                        results[at + 1].push(result(&reported.id));
                    }
                }
                None => {
                    let (result, tool_calls) = (result(&call.id), vec![call]);
                    let said =
                        Message::Assistant { text: String::new(), tool_calls, reasoning: None };
                    unreported[next_reported].extend([result, said]);
                }
            }
        }
        let mut reported = mem::take(messages).into_iter();
        for (results, unreported) in results.into_iter().zip(unreported) {
            messages.extend(results.into_iter().rev().chain(unreported.into_iter().rev()));
            messages.extend(reported.next());
        }
    }
}

fn call_id(message: &Message) -> Option<&str> {
    if let Message::Tool { call_id, .. } = message { Some(call_id) } else { None }
}

/// Finds each recorded call among the calls in `messages`, with the index of its message. An agent
/// may report other arguments than it passed, so a second pass matches by name alone.
fn match_reported<'a>(
    recorded: &[&ToolCall],
    messages: &'a [Message],
) -> Vec<Option<(usize, &'a ToolCall)>> {
    let reported = messages.iter().enumerate().flat_map(|(at, message)| match message {
        Message::Assistant { tool_calls, .. } => tool_calls.iter().map(|call| (at, call)).collect(),
        _ => Vec::new(),
    });
    let mut left: Vec<_> = reported.map(Some).collect();
    let mut matches = vec![None; recorded.len()];
    for exact in [true, false] {
        let key = |call: &ToolCall| match &call.arguments {
            Arguments::Json(arguments) if exact => (call.name.clone(), Some(arguments.clone())),
            _ => (call.name.clone(), None),
        };
        let mut free = HashMap::<_, VecDeque<_>>::new();
        for slot in &mut left {
            if let Some((_, call)) = *slot {
                free.entry(key(call)).or_default().push_back(slot);
            }
        }
        for (found, call) in matches.iter_mut().zip(recorded).filter(|(found, _)| found.is_none()) {
            *found = free.get_mut(&key(call)).and_then(|slots| slots.pop_front()?.take());
        }
    }
    matches
}

#[cfg(test)]
mod tests {
    use forge_harness_agent::Reply;
    use serde_json::json;

    use super::*;

    /// Summarizes a turn in which the agent called `echo` on `numbers`, and reported `told`.
    async fn completed(numbers: &[u32], mut told: Vec<Message>) -> String {
        let recorder = ToolCallRecorder::default();
        let echo = recorder.wrap(Tool::new("echo", "", json!({}), |number: u32| async move {
            if number == 0 { Err("zero".into()) } else { Ok(number) }
        }));
        for number in numbers {
            let _ = echo.call(json!(number)).await;
        }
        recorder.end_turn(&mut told);
        let brief = told.iter().map(|message| match message {
            Message::Assistant { tool_calls, .. } => match &tool_calls[0] {
                ToolCall { name, arguments: Arguments::Json(json), .. } => {
                    format!("{name}({json})")
                }
                malformed => panic!("{malformed:?}"),
            },
            Message::Tool { text, failed: true, .. } => format!("!{text}"),
            other => other.text().into(),
        });
        brief.collect::<Vec<_>>().join(" ")
    }

    fn told(calls: &[(&str, u32)]) -> Vec<Message> {
        let tell =
            |reply: Reply, &(name, n): &(&str, u32)| reply.with_tool_call(name, json!(n), "ok");
        calls.iter().fold(Reply::default(), tell).transcript.messages
    }

    #[tokio::test]
    async fn unreported_calls_are_added_in_their_order_with_their_errors() {
        assert_eq!(completed(&[1, 0], Vec::new()).await, "echo(1) 1 echo(0) !zero");
        let some = completed(&[1, 2, 2, 3], told(&[("own", 9), ("echo", 2)])).await;
        assert_eq!(some, "own(9) ok echo(1) 1 echo(2) ok echo(2) 2 echo(3) 3");
    }

    #[tokio::test]
    async fn a_reported_call_is_never_there_twice() {
        let reordered = completed(&[1, 2], told(&[("echo", 2), ("echo", 1)])).await;
        assert_eq!(reordered, "echo(2) ok echo(1) ok");
        assert_eq!(completed(&[1], told(&[("echo", 7)])).await, "echo(7) ok");
    }

    #[tokio::test]
    async fn a_call_that_only_the_model_told_gets_its_result() {
        let mut calls = told(&[("echo", 1), ("echo", 2)]);
        calls.retain(|message| call_id(message).is_none());
        assert_eq!(completed(&[1, 2], calls).await, "echo(1) 1 echo(2) 2");
    }
}
