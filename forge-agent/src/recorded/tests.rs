use forge_harness_core::Arguments;
use serde_json::{Value, json};

use super::*;

fn read(log: Value) -> Recorded {
    serde_json::from_value(log).unwrap()
}

fn openai() -> Value {
    json!({"model": "any", "tools": [{"type": "function", "function": {"name": "find"}}], "messages": [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Order 0010?"}]},
        {"role": "assistant", "content": null, "refusal": null, "reasoning_content": "Look.", "tool_calls": [
            {"id": "a", "type": "function", "function": {"name": "find", "arguments": "{\"id\":\"0010\"}"}},
        ]},
        {"role": "tool", "tool_call_id": "a", "content": "shipped"},
        {"role": "assistant", "content": "Shipped.", "tool_calls": null},
        {"role": "user", "content": "When?"},
        {"role": "assistant", "content": "Today."},
        {"role": "user", "content": "Thanks"},
    ]})
}

#[test]
fn both_formats_read_as_the_same_conversation() {
    let anthropic = json!({
        "system": [{"type": "text", "text": "Be brief."}],
        "tools": [{"name": "find", "input_schema": {"type": "object", "properties": {}}}],
        "messages": [
            {"role": "user", "content": "Order 0010?"},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Look.", "signature": "s"},
                {"type": "tool_use", "id": "a", "name": "find", "input": {"id": "0010"}},
            ]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "shipped"}]},
            ]},
            {"role": "assistant", "content": [{"type": "text", "text": "Shipped."}]},
            {"role": "user", "content": "When?"},
            {"role": "assistant", "content": "Today."},
            {"role": "user", "content": "Thanks"},
        ],
    });
    assert_eq!(read(anthropic), read(openai()));
    assert_eq!(read(openai().to_string().into()), read(openai()));
    assert_eq!(read(openai()["messages"].take()).messages(), read(openai()).messages());
    assert_eq!(read(openai()).system(), "Be brief.");
}

#[test]
fn the_whole_conversation_is_one_reply() {
    let reply = read(openai()).reply();
    assert_eq!((reply.text(), reply.transcript.tool_calls().count()), ("Today.", 1));
    let mut cut = openai();
    cut["messages"].as_array_mut().unwrap().truncate(4);
    assert_eq!(read(cut).reply().text, "");
}

#[test]
fn a_turn_has_its_history_and_nothing_of_its_answer() {
    let log = read(openai());
    let answers: Vec<_> = log.turns().map(|turn| turn.reply().map(|reply| reply.text)).collect();
    assert_eq!(answers, [Some("Shipped.".into()), Some("Today.".into()), None]);
    let turn = Turn::from(log.turns().nth(1).unwrap());
    assert_eq!((turn.text(), turn.history.len()), ("When?", 4));
}

#[test]
fn no_kind_of_call_is_dropped() {
    let log = read(json!([
        {"role": "user", "content": [{"type": "image", "source": {}}]},
        {"role": "assistant", "function_call": {"name": "old", "arguments": "{\"q\":"}},
        {"role": "function", "name": "old", "content": {"rows": 0}},
        {"role": "assistant", "content": [
            {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
            {"type": "web_search_tool_result", "tool_use_id": "s", "is_error": true, "content": []},
            {"type": "text", "text": "Nothing."},
        ]},
    ]));
    let reply = log.reply();
    let calls: Vec<_> = reply.transcript.tool_calls().collect();
    assert_eq!(calls[0].arguments, Arguments::Malformed("{\"q\":".into()));
    assert_eq!((&*calls[1].name, reply.text()), ("web_search", "Nothing."));
    assert_eq!((log.messages[0].text(), log.messages[2].text()), ("[image]", r#"{"rows":0}"#));
    assert!(matches!(log.messages[4], Message::Tool { failed: true, .. }));
}

#[test]
fn a_log_in_another_form_is_refused_with_its_place() {
    for (log, cause) in [
        (json!([]), "no message from the user"),
        (
            json!([{"role": "user", "content": "a"}, {"role": "tool"}]),
            "[1]: missing `tool_call_id`",
        ),
        (json!([{"role": "assistant", "content": [{"type": "tool-call"}]}]), "type \"tool-call\""),
        (json!([{"role": "model", "parts": []}]), "unknown variant `model`"),
        (json!([{"content": "a"}]), "missing field `role`"),
        (json!([{"type": "item_reference", "id": "a"}]), "only the server has"),
        (json!([{"type": "handoff"}]), "unknown type \"handoff\""),
        (json!([{"from": "gpt", "value": "<tool_call>{"}]), "[0]: can't read a call"),
        (json!([{"from": "observation", "value": "a"}]), "follows no call"),
        (json!({"input": "2+2?", "ideal": "4"}), "there is no `output`"),
        (json!({"input": "2+2?", "output": "4"}), "`output`: no list of messages"),
    ] {
        let error = serde_json::from_value::<Recorded>(log).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_damaged_log_is_read_or_refused_without_a_panic() {
    fn damage(value: &mut Value, rng: &mut fastrand::Rng) {
        let junk = [json!(null), json!(1), json!("user"), json!([]), json!([1]), json!({})];
        match value {
            _ if rng.u8(..25) == 0 => *value = junk[rng.usize(..junk.len())].clone(),
            Value::Array(items) => items.iter_mut().for_each(|item| damage(item, rng)),
            Value::Object(fields) => fields.values_mut().for_each(|field| damage(field, rng)),
            _ => {}
        }
    }
    let (mut rng, mut readable) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..1000 {
        let mut log = openai();
        damage(&mut log, &mut rng);
        let Ok(log) = serde_json::from_value::<Recorded>(log) else { continue };
        let calls = |reply: Reply| reply.transcript.tool_calls().count();
        let by_turn: usize = log.turns().filter_map(|turn| turn.reply()).map(calls).sum();
        assert!(by_turn <= calls(log.reply()));
        readable += 1;
    }
    assert!((100..900).contains(&readable), "{readable}");
}

#[test]
fn items_of_responses_read_as_the_same_conversation() {
    let said = |text| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
    let mut log = json!({
        "instructions": "Be brief.",
        "tools": [{"type": "function", "name": "find"}, {"type": "web_search"}],
        "input": [
            {"role": "user", "content": [{"type": "input_text", "text": "Order 0010?"}]},
            {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Look."}]},
            {"type": "function_call", "id": "f", "call_id": "a", "name": "find", "arguments": "{\"id\":\"0010\"}"},
            {"type": "function_call_output", "call_id": "a", "output": "shipped"},
            {"type": "reasoning", "id": "s", "summary": [], "encrypted_content": "x"},
            said("Shipped."),
            {"role": "user", "content": "When?"},
            said("Today."),
            {"role": "user", "content": "Thanks"},
        ],
    });
    assert_eq!(read(log.clone()), read(openai()));
    assert_eq!(read(log["input"].take()).messages(), read(openai()).messages());
    assert_eq!(read(json!({"input": "When?", "output": [said("Today.")]})).reply().text, "Today.");
}

#[test]
fn no_kind_of_call_among_items_is_dropped() {
    let log = read(json!([
        {"role": "user", "content": [{"type": "input_image", "image_url": "x"}]},
        {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "rain"}},
        {"type": "mcp_list_tools", "id": "l", "server_label": "desk", "tools": []},
        {"type": "mcp_call", "id": "m", "name": "refund", "arguments": "{}", "error": "no"},
        {"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "DROP"},
        {"type": "custom_tool_call_output", "call_id": "c", "output": "ok"},
    ]));
    let reply = log.reply();
    let calls: Vec<_> =
        reply.transcript.tool_calls().map(|it| (&*it.name, &it.arguments)).collect();
    assert_eq!(calls[0], ("web_search", &Arguments::Json(json!({"action": {"query": "rain"}}))));
    assert_eq!(calls[1], ("refund", &Arguments::Json(json!({}))));
    assert_eq!(calls[2], ("sql", &Arguments::Json(json!({"input": "DROP"}))));
    let refused = Message::Tool { call_id: "m".into(), text: "no".into(), failed: true };
    assert!(log.messages.contains(&refused));
    assert_eq!(log.messages[0].text(), "[image]");
}

#[test]
fn sharegpt_is_read_with_its_calls_in_either_spelling() {
    let call = r#"{"name": "find", "arguments": {"id": "0010"}}"#;
    let tagged = format!("<tool_call>\n{call}\n</tool_call>");
    for (caller, call, tool, result) in [
        ("function_call", call, "observation", "shipped"),
        ("gpt", &tagged, "tool", "<tool_response>\nshipped\n</tool_response>"),
    ] {
        let turns = [
            ("system", "Be brief."),
            ("human", "Order?"),
            (caller, call),
            (tool, result),
            ("gpt", "Shipped."),
        ];
        let turns = turns.map(|(from, value)| json!({"from": from, "value": value}));
        let log = read(json!({"id": 7, "conversations": turns, "tools": r#"[{"name": "find"}]"#}));
        let reply = log.reply();
        let call = reply.transcript.tool_calls().next().unwrap();
        assert_eq!((log.system(), reply.text()), ("Be brief.", "Shipped."));
        assert_eq!([&log.tools()[0].name, &call.name], ["find"; 2]);
        assert_eq!(call.arguments, Arguments::Json(json!({"id": "0010"})));
        let result =
            Message::Tool { call_id: call.id.clone(), text: "shipped".into(), failed: false };
        assert_eq!((log.messages[1].text(), &log.messages[2]), ("", &result));
    }
}

#[test]
fn thinking_in_chunks_is_reasoning() {
    let chunks = json!([{"type": "text", "text": "Lima? "}, {"type": "text", "text": "No."}]);
    let log = read(json!([
        {"role": "user", "content": "Capital?"},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": chunks}, {"type": "text", "text": "Quito"}]},
    ]));
    let (text, reasoning) = ("Quito".into(), Some("Lima? No.".into()));
    assert_eq!(log.messages[1], Message::Assistant { text, tool_calls: Vec::new(), reasoning });
}

#[test]
fn reasoning_in_the_text_is_neither_the_answer_nor_a_call() {
    let said = "<think>Lima? <tool_call>{</tool_call></think>\nQuito";
    for log in [
        json!([{"role": "user", "content": "Capital?"}, {"role": "assistant", "content": said}]),
        json!([{"from": "human", "value": "Capital?"}, {"from": "gpt", "value": said}]),
    ] {
        let reply = read(log).reply();
        assert_eq!((reply.text(), reply.transcript.tool_calls().count()), ("Quito", 0));
    }
}

#[test]
fn half_an_emoji_does_not_lose_a_log() {
    let log =
        r#"[{"role": "user", "content": "Go"}, {"role": "assistant", "content": "Done \ud83c"}]"#;
    assert_eq!(read(log.into()).reply().text, "Done \u{fffd}");
    assert_eq!(serde_json::from_str::<Recorded>(log).unwrap(), read(log.into()));
}

#[test]
fn a_long_integer_in_a_call_keeps_every_digit() {
    let arguments = r#"{"sim":89441100682562700541}"#;
    let block = format!(r#"{{"type": "tool_use", "id": "a", "name": "f", "input": {arguments}}}"#);
    let log = format!(
        r#"[{{"role": "user", "content": "Go"}}, {{"role": "assistant", "content": [{block}]}}]"#
    );
    let reply = serde_json::from_str::<Recorded>(&log).unwrap().reply();
    assert_eq!(reply.transcript.tool_calls().next().unwrap().arguments_text(), arguments);
}
