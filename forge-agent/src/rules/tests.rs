use std::{
    pin::pin,
    task::{Context, Poll, Waker},
};

use forge_harness_core::{Arguments, Message, ToolCall};
use serde_json::{Value, json};

use super::*;
use crate::Result;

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

fn review(watch: &mut GuardedTurn, conversation: &[Message], next: &Message) -> Result<Decision> {
    match pin!(watch.review(conversation, next)).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(decision) => decision,
        Poll::Pending => panic!("nothing here waits"),
    }
}

/// The decisions on some messages, a letter each.
fn decisions(watch: &mut GuardedTurn, messages: &[&Message]) -> String {
    let letter = |next: &&Message| match review(watch, &[], next) {
        Ok(Decision::LetThrough) => 'L',
        Ok(Decision::Withhold(_)) => 'W',
        Ok(Decision::OutOfRetries(_)) => 'O',
        Err(_) => 'E',
    };
    messages.iter().map(letter).collect()
}

/// Objects to everything with this confidence.
struct Doubter(f32);

impl Verifier for Doubter {
    fn name(&self) -> &str {
        "doubter"
    }

    fn verify<'a>(&'a self, _: &'a Situation<'a>) -> Verifying<'a> {
        let objects = Some(Thresholds { advisory: 0.5, enforce: 0.9 });
        let finding = Finding { label: "tool_not_needed".into(), confidence: self.0, objects };
        Box::pin(async { Ok(Some(finding)) })
    }

    fn authorize(&self, _: Mode) -> Result<()> {
        Ok(())
    }
}

fn doubting(confidence: f32, mode: Mode) -> GuardedTurn {
    Guard::new(desk()).retries(1).verifier(Doubter(confidence), mode).watch(tools()).unwrap()
}

#[test]
fn retries_run_out_only_in_a_row() {
    let (good, bad) = (&call("find", 1), &call("refund", 1));
    let mut watch = Guard::new(desk()).retries(2).watch(tools()).unwrap();
    assert_eq!(decisions(&mut watch, &[bad, bad, good, bad, bad, bad]), "WWLWWO");
    let steps: Vec<_> = watch.reviews().iter().map(|review| review.after).collect();
    assert_eq!(steps, [0, 0, 1, 1, 1]);
    assert!(watch.reviews().iter().all(|review| review.withheld() && review.message == *bad));
}

#[test]
fn a_withheld_batch_gets_a_failed_result_for_every_call() {
    let mut watch = Guard::new(desk()).watch(tools()).unwrap();
    let batch = calls([("find", json!({"id": 1})), ("refund", json!({"id": 1}))]);
    let Ok(Decision::Withhold(nudge)) = review(&mut watch, &[], &batch) else { panic!() };
    assert!(nudge[0].text().contains("one made with it was refused"));
    assert!(nudge[1].text().contains("`find` must succeed with id = 1 before `refund`"));
    // The `find` that was withheld has not run.
    let conversation = [vec![batch], nudge].concat();
    let again = review(&mut watch, &conversation, &call("refund", 1));
    assert!(matches!(again, Ok(Decision::Withhold(_))));
}

#[test]
fn a_verifier_has_the_authority_of_its_mode_and_thresholds() {
    for (confidence, mode, expected) in [
        (1.0, Mode::Shadow, "LLL"),
        (1.0, Mode::Advisory, "WLW"),
        (0.4, Mode::Advisory, "LLL"),
        (0.6, Mode::Enforce, "WLW"),
        (0.9, Mode::Enforce, "WOO"),
        (f32::NAN, Mode::Advisory, "LLL"),
    ] {
        let mut watch = doubting(confidence, mode);
        let decided = decisions(&mut watch, &[&call("find", 1); 3]);
        assert_eq!(decided, expected, "{confidence} {mode:?}");
        assert_eq!(watch.reviews().iter().flat_map(|review| &review.opinions).count(), 3);
    }
    assert_eq!(decisions(&mut doubting(f32::NAN, Mode::Enforce), &[&call("find", 1)]), "E");
}

#[test]
fn no_verifier_is_asked_about_a_message_that_breaks_a_rule() {
    let mut watch = doubting(0.0, Mode::Enforce);
    assert_eq!(decisions(&mut watch, &[&call("refund", 1)]), "W");
    assert_eq!(watch.reviews()[0].opinions, []);
}

#[test]
fn enforcing_is_refused_without_a_proof() {
    struct Unproven;
    impl Verifier for Unproven {
        fn name(&self) -> &str {
            "unproven"
        }
        fn verify<'a>(&'a self, _: &'a Situation<'a>) -> Verifying<'a> {
            Box::pin(async { Ok(None) })
        }
    }
    let watch = |mode| Guard::new(desk()).verifier(Unproven, mode).watch(tools());
    assert!(watch(Mode::Advisory).is_ok());
    assert!(matches!(watch(Mode::Enforce), Err(RulesError::Unauthorized { .. })));
}

#[test]
fn a_nudge_is_not_taken_for_the_users_request() {
    let mut conversation = vec![Message::user("Refund 7")];
    let mut watch = Guard::new(desk()).watch(tools()).unwrap();
    let early = review(&mut watch, &conversation, &Message::assistant("Done"));
    let Ok(Decision::Withhold(nudge)) = early else { panic!() };
    conversation.extend(nudge);
    let rulebook = Rulebook::new(desk(), tools()).unwrap();
    let situation = rulebook.situation(&conversation, Subject::Answer("Done"));
    assert_eq!((situation.request, situation.errors.len()), ("Refund 7", 1));
    assert_eq!(situation.pending_steps, ["find"]);
}
