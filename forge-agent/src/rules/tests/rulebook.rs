use serde_json::json;

use super::*;
use crate::rules::{Rule, Rulebook, RulesError};

fn broken(rules: Rules, conversation: &[Message], next: Message) -> Vec<Rule> {
    let objections = Rulebook::new(rules, tools()).unwrap().check(conversation, &next);
    objections.iter().map(|objection| objection.rule).collect()
}

fn found(id: impl Into<Value>) -> [Message; 2] {
    [call("find", id), result("ok", false)]
}

#[test]
fn malformed_calls_and_unknown_tools_are_objected_to() {
    assert_eq!(broken(desk(), &[], calls([("find", json!([1]))])), [Rule::MalformedCall]);
    assert_eq!(broken(desk(), &[], call("Find", 1)), [Rule::UnknownTool]);
    assert_eq!(broken(desk(), &[], call("find", 1)), []);
}

#[test]
fn a_call_written_as_text_is_malformed_but_talk_of_one_is_an_answer() {
    let answer = |text: &str| broken(desk(), &found(1), Message::assistant(text));
    let written = r#"{"name": "find", "arguments": {"id": 1}}"#;
    for text in [written, &format!("```json\n{written}\n```"), "<tool_call>find"] {
        assert_eq!(answer(text), [Rule::MalformedCall], "{text}");
    }
    for text in [&format!("I sent {written}"), r#"{"name": "find"}"#, r#"{"name": "x", "args": 1}"#]
    {
        assert_eq!(answer(text), [], "{text}");
    }
}

#[test]
fn required_steps_hold_back_answers_and_terminal_tools() {
    assert_eq!(broken(desk(), &[], Message::assistant("Done")), [Rule::RequiredStep]);
    assert_eq!(broken(desk().allow_early_answers(), &[], Message::assistant("Which?")), []);
    assert_eq!(broken(desk().allow_early_answers(), &[], call("close", 1)), [Rule::EarlyTerminal]);
    assert_eq!(broken(desk().require("close"), &found(1), call("close", 1)), []);
}

#[test]
fn a_prerequisite_tells_integers_of_over_64_bits_apart() {
    let call = |name, id: &str| {
        let tool_calls = vec![ToolCall::new("c", name, &format!(r#"{{"id": {id}}}"#))];
        Message::Assistant { text: String::new(), tool_calls, reasoning: None }
    };
    let (id, other) = ("89441100682562700541", "89441100682562700999");
    let found = [call("find", id), result("ok", false)];
    assert_eq!(broken(desk(), &found, call("refund", id)), []);
    assert_eq!(broken(desk(), &found, call("refund", other)), [Rule::Prerequisite]);
}

#[test]
fn a_step_counts_only_once_it_has_succeeded() {
    let rules = || desk().error_prefix("Error");
    for outcome in [vec![], vec![result("no", true)], vec![result("Error: no", false)]] {
        let conversation = [vec![call("find", 1)], outcome].concat();
        assert_eq!(broken(rules(), &conversation, call("refund", 1)), [Rule::Prerequisite]);
    }
}

#[test]
fn the_same_argument_means_the_same_json_value() {
    assert_eq!(broken(desk(), &found(7), call("refund", 7.0)), []);
    for (first, then) in [(json!("0010"), json!(10)), (json!(1u64 << 53), json!((1u64 << 53) + 1))]
    {
        assert_eq!(broken(desk(), &found(first), call("refund", then)), [Rule::Prerequisite]);
    }
}

#[test]
fn what_a_named_tool_returned_need_not_be_looked_up() {
    let created = [calls([("close", json!({}))]), result(r#"{"id": 7, "total": 8}"#, false)];
    let refund = |rules, id| broken(rules, &created, call("refund", id)).is_empty();
    assert!(refund(desk().or_returned_by("close"), 7));
    assert!(!refund(desk().or_returned_by("close"), 8) && !refund(desk(), 7));
}

#[test]
fn results_go_to_the_right_calls_when_ids_are_reused() {
    let both = calls([("find", json!({"id": 1})), ("find", json!({"id": 2}))]);
    let conversation = [call("find", 3), both, result("no", true), result("ok", false)];
    let refund = |id| broken(desk(), &conversation, call("refund", id)).is_empty();
    assert_eq!([1, 2, 3].map(refund), [false, true, false]);
}

#[test]
fn a_batch_is_judged_on_what_came_before_it() {
    let batch = |last| calls([("find", json!({"id": 2})), (last, json!({"id": 2}))]);
    assert_eq!(broken(desk(), &found(1), batch("refund")), [Rule::Prerequisite]);
    assert_eq!(broken(desk(), &found(1), batch("close")), [Rule::TerminalInBatch]);
}

#[test]
fn rules_that_could_never_object_or_never_be_met_are_refused() {
    let refused = |rules: Rules| Rulebook::new(rules, tools()).unwrap_err();
    assert!(matches!(refused(desk().terminal("clos")), RulesError::UnknownTool { .. }));
    let misspelt = desk().prerequisite_with_same("close", "find", ["ID"]);
    assert!(matches!(refused(misspelt), RulesError::UnknownArgument { .. }));
    for needs in ["find", "refund", "close"] {
        assert!(matches!(refused(desk().prerequisite("find", needs)), RulesError::Circular { .. }));
    }
    assert!(Rulebook::new(desk().narrowed_to(&tools()[..1]), &tools()[..1]).is_ok());
}

#[test]
fn a_description_reads_as_the_same_rules_and_refuses_unknown_keys() {
    let written = json!({"required": ["find"], "terminal": ["close"], "schemas": false,
        "prerequisites": [{"tool": "refund", "needs": "find", "same": ["id"]}]});
    assert_eq!(serde_json::from_value::<Rules>(written).unwrap(), desk());
    assert_eq!(serde_json::from_str::<Rules>("{}").unwrap(), Rules::new());
    assert!(serde_json::from_str::<Rules>(r#"{"require": ["find"]}"#).is_err());
}

#[test]
fn tools_are_read_in_either_providers_form() {
    let openai = json!({"type": "function", "function": {"name": "a", "parameters": {"x": 1}}});
    for written in [openai, json!({"name": "a", "input_schema": {"x": 1}})] {
        let tool: ToolDefinition = serde_json::from_value(written).unwrap();
        assert_eq!(tool, ToolDefinition::new("a", "", json!({"x": 1})));
    }
}

#[cfg(not(feature = "json-schema"))]
#[test]
fn schemas_are_refused_without_their_feature() {
    let error = Rulebook::new(Rules::new(), tools()).unwrap_err();
    assert!(error.to_string().contains("`json-schema` feature"), "{error}");
}

#[cfg(feature = "json-schema")]
#[test]
fn arguments_are_held_to_the_whole_schema() {
    let schema = json!({
        "$defs": {"leg": {"properties": {"seats": {"type": "integer", "minimum": 1}}}},
        "properties": {
            "legs": {"items": {"$ref": "#/$defs/leg"}},
            "note": {"anyOf": [{"type": "string", "pattern": "^n"}, {"type": "null"}]},
        },
    });
    let rulebook = Rulebook::new(Rules::new(), [ToolDefinition::new("book", "", schema)]).unwrap();
    let check = |arguments| rulebook.check(&[], &calls([("book", arguments)]));
    assert_eq!(check(json!({"legs": [{"seats": 3.0}], "note": null})), []);
    assert_eq!(check(json!({"note": "x"}))[0].rule, Rule::InvalidArguments);
    let why = &check(json!({"legs": [{}, {"seats": 0}]}))[0].why;
    assert!(why.ends_with("$.legs[1].seats: 0 is less than the minimum of 1"), "{why}");
    assert!(check(json!({"note": "x".repeat(9000)}))[0].why.len() < 200);
}

#[cfg(feature = "json-schema")]
#[test]
fn a_reference_is_never_fetched() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("schema.json");
    std::fs::write(&file, "{}").unwrap();
    let address = server.local_addr().unwrap();
    for url in [format!("http://{address}/schema.json"), format!("file://{}", file.display())] {
        assert!(crate::rules::CompiledSchema::compile(&json!({"$ref": url})).is_err(), "{url}");
    }
    assert!(server.accept().is_err());
}
