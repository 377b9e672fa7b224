mod guard;
mod rulebook;

use serde_json::{Value, json};

use super::{Rules, ToolDefinition};
use forge_harness_core::{Arguments, Message, ToolCall};

fn tools() -> Vec<ToolDefinition> {
    let id = json!({"type": "object", "properties": {"id": {}}});
    ["find", "refund", "close"].map(|name| ToolDefinition::new(name, "", id.clone())).into()
}

fn desk() -> Rules {
    let rules = Rules::new().without_schemas().require("find").terminal("close");
    rules.prerequisite_with_same("refund", "find", ["id"])
}

/// Every call has the same id, as some servers would have it.
fn calls<const N: usize>(calls: [(&str, Value); N]) -> Message {
    let call = |(name, arguments): (&str, _)| ToolCall {
        exact_arguments: None,
        id: "c".into(),
        name: name.into(),
        arguments: Arguments::Json(arguments),
    };
    Message::Assistant { text: String::new(), tool_calls: calls.map(call).into(), reasoning: None }
}

fn call(name: &str, id: impl Into<Value>) -> Message {
    calls([(name, json!({"id": id.into()}))])
}

fn result(text: &str, failed: bool) -> Message {
    Message::Tool { call_id: "c".into(), text: text.into(), failed }
}
