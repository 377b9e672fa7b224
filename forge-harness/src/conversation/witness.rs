//! Sees the calls that an agent makes to the trial's tools, so that it need not report them.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use forge_harness_agent::Tool;
use forge_harness_core::{Arguments, Message, ToolCall};
use serde_json::Value;

/// Clones are handles to the same calls.
#[derive(Clone, Debug, Default)]
pub struct Witness(Arc<Mutex<Calls>>);

#[derive(Debug, Default)]
struct Calls {
    /// Those of this turn, in the order that they started.
    seen: Vec<Seen>,
    /// How many earlier turns had.
    earlier: usize,
}

#[derive(Debug)]
struct Seen {
    call: ToolCall,
    output: Result<String, String>,
}

impl Witness {
    /// The same tool, seen.
    pub fn watch(&self, tool: Tool) -> Tool {
        let (witness, inner) = (self.clone(), tool.clone());
        Tool::new(tool.name(), tool.description(), tool.parameters().clone(), move |with: Value| {
            let (witness, tool) = (witness.clone(), inner.clone());
            async move {
                let number = witness.started(tool.name(), with.clone());
                let output = tool.call(with).await;
                let told = output.as_ref().map_err(ToString::to_string);
                witness.finished(number, told.cloned());
                output
            }
        })
    }

    fn started(&self, name: &str, arguments: Value) -> usize {
        let mut calls = self.calls();
        let number = calls.earlier + calls.seen.len();
        let (id, arguments) = (format!("seen_{}", number + 1), Arguments::Json(arguments));
        let call = ToolCall { id, name: name.into(), arguments, exact_arguments: None };
        calls.seen.push(Seen { call, output: Err("the call did not finish".into()) });
        number
    }

    fn finished(&self, number: usize, output: Result<String, String>) {
        let Calls { seen, earlier } = &mut *self.calls();
        // A call that the agent left running may end in a later turn.
        if let Some(seen) = number.checked_sub(*earlier).and_then(|at| seen.get_mut(at)) {
            seen.output = output;
        }
    }

    /// Ends a turn: adds the calls and results that its messages lack, each in its place.
    pub fn complete(&self, messages: &mut Vec<Message>) {
        let seen = {
            let calls = &mut *self.calls();
            calls.earlier += calls.seen.len();
            mem::take(&mut calls.seen)
        };
        if seen.is_empty() {
            return;
        }
        let answered: HashSet<_> = messages.iter().filter_map(call_id).collect();
        // What goes before each message, and after the last.
        let mut results = vec![Vec::new(); messages.len() + 1];
        let mut unreported = results.clone();
        let mut next_reported = messages.len();
        for (twin, Seen { call, output }) in twins(&seen, messages).into_iter().zip(seen).rev() {
            let result = |id: &str| {
                let (failed, Ok(text) | Err(text)) = (output.is_err(), output);
                Message::Tool { call_id: id.into(), text, failed }
            };
            match twin {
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
        let mut told = mem::take(messages).into_iter();
        for (results, unreported) in results.into_iter().zip(unreported) {
            messages.extend(results.into_iter().rev().chain(unreported.into_iter().rev()));
            messages.extend(told.next());
        }
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn call_id(message: &Message) -> Option<&str> {
    if let Message::Tool { call_id, .. } = message { Some(call_id) } else { None }
}

/// For each call that was seen, the same one among the messages, with its message's place. An agent
/// may report other arguments than it passed, so what the arguments don't match, the name does.
fn twins<'a>(seen: &[Seen], messages: &'a [Message]) -> Vec<Option<(usize, &'a ToolCall)>> {
    let reported = messages.iter().enumerate().flat_map(|(at, message)| match message {
        Message::Assistant { tool_calls, .. } => tool_calls.iter().map(|call| (at, call)).collect(),
        _ => Vec::new(),
    });
    let mut left: Vec<_> = reported.map(Some).collect();
    let mut twins = vec![None; seen.len()];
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
        for (twin, seen) in twins.iter_mut().zip(seen).filter(|(twin, _)| twin.is_none()) {
            *twin = free.get_mut(&key(&seen.call)).and_then(|slots| slots.pop_front()?.take());
        }
    }
    twins
}

#[cfg(test)]
mod tests {
    use forge_harness_agent::Reply;
    use serde_json::json;

    use super::*;

    /// The messages of a turn in which the agent echoed these numbers and told this.
    async fn completed(numbers: &[u32], mut told: Vec<Message>) -> String {
        let witness = Witness::default();
        let echo = witness.watch(Tool::new("echo", "", json!({}), |number: u32| async move {
            if number == 0 { Err("zero".into()) } else { Ok(number) }
        }));
        for number in numbers {
            let _ = echo.call(json!(number)).await;
        }
        witness.complete(&mut told);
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
