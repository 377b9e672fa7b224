//! Writes what the model says in each protocol, whole and as a stream.

use bytes::Bytes;
use forge_harness_core::Usage;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::{Received, received::list, strict};
use crate::wire::{Protocol, SseEvent};

pub(super) const JSON: &str = "application/json";

/// What the model says, before it is written in a protocol.
#[derive(Clone, Debug, Default)]
pub(super) struct ScriptedReply {
    pub text: String,
    pub thought: Option<String>,
    pub tool_calls: Vec<(String, Value)>,
    pub usage: Option<Usage>,
    pub truncated: bool,
}

struct RenderedReply<'a> {
    text: &'a str,
    thought: Option<&'a str>,
    calls: Vec<MockCall<'a>>,
    usage: Usage,
    truncated: bool,
    request: &'a Value,
}

struct MockCall<'a> {
    id: String,
    name: &'a str,
    arguments: String,
}

/// The body and its content type.
pub(super) fn body(
    reply: &ScriptedReply,
    protocol: Protocol,
    request: &Received,
) -> (Bytes, &'static str) {
    // Ids depend on the request alone, so that a conversation repeats exactly.
    let seed = xxh3_64(request.body().as_bytes()) >> 32;
    let calls = reply.tool_calls.iter().enumerate().map(|(number, (name, arguments))| MockCall {
        id: format!("mock_{seed:08x}_{number}"),
        name,
        arguments: arguments.as_str().map_or_else(|| arguments.to_string(), Into::into),
    });
    let tokens = |text: &str| text.len().div_ceil(4).max(1) as u64;
    let estimate = Usage { input: tokens(request.body()), output: tokens(&reply.text) };
    let rendered = RenderedReply {
        text: &reply.text,
        thought: reply.thought.as_deref(),
        calls: calls.collect(),
        usage: reply.usage.unwrap_or(estimate),
        truncated: reply.truncated,
        request: request.json(),
    };
    let events = match (protocol, request.json()["stream"] == true) {
        (Protocol::Chat, true) => rendered.chat_events(),
        (Protocol::Messages, true) => rendered.message_events(),
        (Protocol::Responses, true) => rendered.response_events(),
        (Protocol::Chat, false) => return (rendered.chat().to_string().into(), JSON),
        (Protocol::Messages, false) => return (rendered.message().to_string().into(), JSON),
        (Protocol::Responses, false) => return (rendered.response().to_string().into(), JSON),
        (Protocol::Compaction, _) => return (rendered.compaction().to_string().into(), JSON),
        (Protocol::Embeddings, _) => return (rendered.embeddings().to_string().into(), JSON),
    };
    let events = events.iter().map(|data| SseEvent {
        name: data["type"].as_str().map(Into::into),
        data: data.to_string(),
    });
    let done = (protocol == Protocol::Chat).then(|| SseEvent { name: None, data: "[DONE]".into() });
    let stream: String = events.chain(done).map(|event| event.to_string()).collect();
    (stream.into(), "text/event-stream")
}

/// Splits text into pieces to stream.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive([' ', ':'])
}

impl RenderedReply<'_> {
    fn reason<'r>(&self, [stop, tools, length]: [&'r str; 3]) -> &'r str {
        match (self.truncated, self.calls.is_empty()) {
            (true, _) => length,
            (false, true) => stop,
            (false, false) => tools,
        }
    }

    fn chat(&self) -> Value {
        let mut message = json!({"role": "assistant", "content": self.text});
        if let Some(thought) = self.thought {
            message["reasoning_content"] = thought.into();
        }
        if !self.calls.is_empty() {
            let calls = self.calls.iter().map(|MockCall { id, name, arguments }| {
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
            });
            message["tool_calls"] = calls.collect();
        }
        let reason = self.reason(["stop", "tool_calls", "length"]);
        let Usage { input, output } = self.usage;
        json!({
            "id": "chatcmpl-mock", "object": "chat.completion", "created": 0, "model": self.request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": input, "completion_tokens": output, "total_tokens": self.usage.total()},
        })
    }

    fn chat_events(&self) -> Vec<Value> {
        let whole = self.chat();
        let chunk = |choices: Value| json!({"id": whole["id"], "object": "chat.completion.chunk", "created": 0, "model": whole["model"], "choices": choices});
        let delta =
            |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]));
        let mut events = vec![delta(json!({"role": "assistant", "content": ""}))];
        events.extend(self.thought.map(|thought| delta(json!({"reasoning_content": thought}))));
        events.extend(pieces(self.text).map(|text| delta(json!({"content": text}))));
        for (index, MockCall { id, name, arguments }) in self.calls.iter().enumerate() {
            let start = json!({"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": ""}});
            let rest = pieces(arguments)
                .map(|piece| json!({"index": index, "function": {"arguments": piece}}));
            events.extend(
                [start].into_iter().chain(rest).map(|call| delta(json!({"tool_calls": [call]}))),
            );
        }
        events.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": whole["choices"][0]["finish_reason"]}])));
        if self.request["stream_options"]["include_usage"] == true {
            let mut last = chunk(json!([]));
            last["usage"] = whole["usage"].clone();
            events.push(last);
        }
        events
    }

    fn thinking_block(&self) -> Option<Value> {
        let (thought, before) = (self.thought?, list(&self.request["messages"]).count());
        let signature = strict::signature(self.request, before, thought);
        Some(json!({"type": "thinking", "thinking": thought, "signature": signature}))
    }

    fn message(&self) -> Value {
        let text = (!self.text.is_empty()).then(|| json!({"type": "text", "text": self.text}));
        let calls = self.calls.iter().map(|MockCall { id, name, arguments }| {
            let input = serde_json::from_str(arguments).unwrap_or_else(|_| json!(arguments));
            json!({"type": "tool_use", "id": id, "name": name, "input": input})
        });
        json!({
            "id": "msg_mock", "type": "message", "role": "assistant", "model": self.request["model"],
            "content": self.thinking_block().into_iter().chain(text).chain(calls).collect::<Value>(),
            "stop_reason": self.reason(["end_turn", "tool_use", "max_tokens"]), "stop_sequence": null,
            "usage": {"input_tokens": self.usage.input, "output_tokens": self.usage.output},
        })
    }

    fn message_events(&self) -> Vec<Value> {
        let mut start = self.message();
        start["content"] = json!([]);
        let usage = json!({"output_tokens": std::mem::replace(&mut start["usage"]["output_tokens"], 1.into())});
        let stop = json!({"stop_reason": start["stop_reason"].take(), "stop_sequence": null});
        let text = (!self.text.is_empty())
            .then(|| (json!({"type": "text", "text": ""}), "text_delta", "text", self.text));
        let calls = self.calls.iter().map(|MockCall { id, name, arguments }| {
            let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
            (block, "input_json_delta", "partial_json", arguments.as_str())
        });
        let mut events = vec![json!({"type": "message_start", "message": start})];
        let thinking = self.thought.map(|thought| {
            let block = json!({"type": "thinking", "thinking": "", "signature": ""});
            (block, "thinking_delta", "thinking", thought)
        });
        let blocks = thinking.into_iter().chain(text).chain(calls);
        for (index, (block, kind, field, content)) in blocks.enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            events.extend(pieces(content).map(|piece| {
                json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}})
            }));
            if let Some(signed) = self.thinking_block().filter(|_| index == 0) {
                let delta = json!({"type": "signature_delta", "signature": signed["signature"]});
                events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
            }
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        events.push(json!({"type": "message_delta", "delta": stop, "usage": usage}));
        events.push(json!({"type": "message_stop"}));
        events
    }

    fn response(&self) -> Value {
        let reasoning = self.thought.map(|thought| {
            let summary = json!([{"type": "summary_text", "text": thought}]);
            let encrypted = format!("{:016x}", xxh3_64(thought.as_bytes()));
            json!({"type": "reasoning", "id": "rs_mock", "summary": summary, "encrypted_content": encrypted})
        });
        let prefix = if reasoning.is_some() { "fc_reasoned" } else { "fc" };
        let text = (!self.text.is_empty()).then(|| {
            let content = json!([{"type": "output_text", "text": self.text, "annotations": []}]);
            json!({"type": "message", "id": "msg_mock", "role": "assistant", "status": "completed", "content": content})
        });
        let calls = self.calls.iter().map(|MockCall { id, name, arguments }| {
            json!({"type": "function_call", "id": format!("{prefix}_{id}"), "call_id": id, "name": name, "arguments": arguments, "status": "completed"})
        });
        json!({
            "id": "resp_mock", "object": "response", "created_at": 0, "model": self.request["model"],
            "status": self.reason(["completed", "completed", "incomplete"]),
            "incomplete_details": self.truncated.then(|| json!({"reason": "max_output_tokens"})),
            "output": reasoning.into_iter().chain(text).chain(calls).collect::<Value>(),
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
            "usage": {
                "input_tokens": self.usage.input, "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": self.usage.output, "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": self.usage.total(),
            },
        })
    }

    /// Each item is announced empty, filled by deltas and repeated whole, as OpenAI does it.
    fn response_events(&self) -> Vec<Value> {
        let whole = self.response();
        let mut start = whole.clone();
        (start["status"], start["output"]) = ("in_progress".into(), json!([]));
        (start["usage"], start["incomplete_details"]) = (Value::Null, Value::Null);
        let mut events = vec![
            json!({"type": "response.created", "response": start}),
            json!({"type": "response.in_progress", "response": start}),
        ];
        for (index, item) in list(&whole["output"]).enumerate() {
            let first = events.len();
            events.extend(item_events(item));
            events[first..].iter_mut().for_each(|event| event["output_index"] = index.into());
        }
        let last = if self.truncated { "response.incomplete" } else { "response.completed" };
        events.push(json!({"type": last, "response": whole}));
        for (number, event) in events.iter_mut().enumerate() {
            event["sequence_number"] = number.into();
        }
        events
    }

    fn compaction(&self) -> Value {
        let item = json!({"type": "compaction", "id": "cmp_mock", "encrypted_content": self.text});
        let usage = self.response()["usage"].take();
        json!({"id": "resp_mock", "object": "response.compaction", "created_at": 0, "output": [item], "usage": usage})
    }

    /// A vector of eight numbers for each input, which is the same for the same input.
    fn embeddings(&self) -> Value {
        let input = &self.request["input"];
        let inputs = input.as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
        let data = inputs.iter().enumerate().map(|(index, input)| {
            let vector = xxh3_64(input.to_string().as_bytes())
                .to_le_bytes()
                .map(|byte| f32::from(byte) / 128.0 - 1.0);
            json!({"object": "embedding", "index": index, "embedding": vector})
        });
        let usage = json!({"prompt_tokens": self.usage.input, "total_tokens": self.usage.input});
        json!({"object": "list", "model": self.request["model"], "data": data.collect::<Value>(), "usage": usage})
    }
}

/// The events of one item of a response: reasoning, a message or a function call.
fn item_events(item: &Value) -> Vec<Value> {
    let (id, mut empty) = (&item["id"], item.clone());
    empty["status"] = "in_progress".into();
    let mut filling = Vec::new();
    if let Some(arguments) = item["arguments"].as_str() {
        empty["arguments"] = "".into();
        filling.extend(pieces(arguments).map(|piece| {
            json!({"type": "response.function_call_arguments.delta", "item_id": id, "delta": piece})
        }));
        filling.push(json!({"type": "response.function_call_arguments.done", "item_id": id, "name": item["name"], "arguments": arguments}));
    } else if item["type"] == "message" {
        empty["content"] = json!([]);
        let (part, text) = (&item["content"][0], &item["content"][0]["text"]);
        let blank = json!({"type": "output_text", "text": "", "annotations": []});
        filling.push(json!({"type": "response.content_part.added", "part": blank}));
        filling.extend(pieces(text.as_str().unwrap_or_default()).map(
            |piece| json!({"type": "response.output_text.delta", "delta": piece, "logprobs": []}),
        ));
        filling.push(json!({"type": "response.output_text.done", "text": text, "logprobs": []}));
        filling.push(json!({"type": "response.content_part.done", "part": part}));
        for event in &mut filling {
            (event["item_id"], event["content_index"]) = (id.clone(), 0.into());
        }
    }
    let added = json!({"type": "response.output_item.added", "item": empty});
    let done = json!({"type": "response.output_item.done", "item": item});
    [added].into_iter().chain(filling).chain([done]).collect()
}
