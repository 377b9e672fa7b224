use forge_harness_agent::{
    Reply,
    rules::{Rules, ToolDefinition},
};
use forge_harness_core::{Message, ToolCall};
use serde_json::{Value, json};

use super::*;
use crate::{Category, Check, ScoreErrorKind, Scorer, tests::only};

fn made(calls: &[(&str, Value)]) -> Reply {
    let add =
        |reply: Reply, (name, with): &(&str, Value)| reply.with_tool_call(*name, with.clone(), "");
    calls.iter().fold(Reply::new("Done"), add)
}

fn named(names: &str) -> Reply {
    made(&names.split_whitespace().map(|name| (name, json!({}))).collect::<Vec<_>>())
}

/// A reply with one call, whose arguments the model wrote as this text.
fn written(name: &str, arguments: &str) -> Reply {
    let (mut reply, tool_calls) = (Reply::new(""), vec![ToolCall::new("1", name, arguments)]);
    let message = Message::Assistant { text: "".into(), tool_calls, reasoning: None };
    reply.transcript.messages.push(message);
    reply
}

fn check(scorer: impl Scorer, reply: &Reply) -> Check {
    only(scorer, reply).unwrap()
}

fn failure(scorer: impl Scorer, reply: &Reply) -> (Category, String) {
    let check = check(scorer, reply);
    (check.diagnosis.expect("a failure").category, check.why.into())
}

#[test]
fn calls_count_as_a_multiset() {
    for (made, score) in [("ping", 0.5), ("ping ping", 1.0), ("ping ping ping", 2.0 / 3.0)] {
        for scorer in [calls_in_any_order(["ping"; 2]), calls_exactly(["ping"; 2])] {
            let check = check(scorer, &named(made));
            assert_eq!((check.score, check.passed), (score, score == 1.0), "{made}");
        }
        assert_eq!(check(called("ping").times(2), &named(made)).passed, score == 1.0);
    }
}

#[test]
fn a_loose_call_does_not_take_what_a_strict_one_needs() {
    let reply = made(&[("get", json!({"id": 4})), ("get", json!({"id": 9}))]);
    let (loose, strict) = (call("get"), call("get").with(json!({"id": 4})));
    assert!(check(calls_in_any_order([&loose, &strict]), &reply).passed);
    assert!(check(calls_in_any_order([&strict, &loose]), &reply).passed);
}

#[test]
fn each_order_allows_what_it_says() {
    let passes = |made| {
        let any = || calls_in_any_order(["a", "b"]);
        [calls_exactly(["a", "b"]), calls_in_order(["a", "b"]), any(), any().allow_others()]
            .map(|scorer| check(scorer, &named(made)).passed)
    };
    assert_eq!(passes("a b"), [true; 4]);
    assert_eq!(passes("x a x b"), [false, true, false, true]);
    assert_eq!(passes("b a"), [false, false, true, true]);
    assert_eq!(passes("a"), [false; 4]);
    assert!(check(no_calls(), &named("")).passed && !check(no_calls(), &named("a")).passed);
    assert!(
        check(max_steps(2), &named("a b")).passed && !check(max_steps(1), &named("a b")).passed
    );
}

#[test]
fn arguments_are_compared_as_exact_json() {
    let fits = |expected: Value, found: Value| {
        let expected = call("f").with(json!({"x": expected}));
        check(called(expected), &made(&[("f", json!({"x": found}))])).passed
    };
    assert!(
        fits(json!(1), json!(1.0)) && fits(json!(2.0), json!(2)) && fits(json!(0.5), json!(0.5))
    );
    assert!(fits(json!("Zu\u{308}rich"), json!("Zürich")));
    assert!(!fits(json!("0010"), json!(10)) && !fits(json!(10), json!("10")));
    assert!(!fits(json!(9007199254740993_u64), json!(9007199254740992_u64)));
    assert!(!fits(json!(u64::MAX), json!(u64::MAX - 1)));
    assert!(!fits(json!(true), json!(1.0)) && !fits(json!([1]), json!([1, 1])));
    assert!(fits(including(json!({"a": 1})), json!({"a": 1, "b": 2})));
    assert!(!fits(json!({"a": 1}), json!({"a": 1, "b": 2})));
}

#[test]
fn alternatives_and_optional_arguments_work_from_rust_and_from_a_row() {
    let rust = call("f").with(json!({"unit": optional(one_of(["c", "C"])), "note": anything()}));
    let row = json!({"name": "f", "arguments":
        {"note": {"$any": true}, "unit": {"$optional": {"$one_of": ["c", "C"]}}}});
    assert_eq!(serde_json::to_value(&rust).unwrap(), row);
    for expected in [rust, serde_json::from_value(row).unwrap()] {
        let passes = |with| check(called(&expected), &made(&[("f", with)])).passed;
        assert!(passes(json!({"note": 1})) && passes(json!({"note": 1, "unit": null})));
        assert!(passes(json!({"note": [], "unit": "C"})));
        assert!(!passes(json!({"note": 1, "unit": "F"})) && !passes(json!({"unit": "C"})));
    }
}

#[test]
fn a_failure_is_a_diff_by_step_and_path() {
    let legs = |date| json!({"legs": [{"to": "OSL"}, {"date": date}]});
    let reply = made(&[("find", json!({})), ("book", legs("05-02")), ("mail", json!({"to": 1}))]);
    let book = call("book").including(legs("05-01"));
    let (category, why) =
        failure(calls_exactly([call("find"), book, call("pay"), call("end")]), &reply);
    assert_eq!(category, Category::WrongArguments);
    let lines = [
        r#"step 2: book $.legs[1].date: expected "05-01", got "05-02""#,
        r#"step 3: expected pay, got mail {"to":1}"#,
        "missing: end",
    ];
    assert_eq!(why, lines.join("\n"));
    assert_eq!(failure(calls_in_order(["a", "b"]), &named("b a")).0, Category::CallOrder);
    assert_eq!(failure(never_called("b"), &named("a b")).1, "step 2: unexpected b {}");
}

#[test]
fn a_malformed_call_never_passes_a_check() {
    let reply = written("wipe", "{\"id\":");
    assert_eq!(failure(called("wipe"), &reply).0, Category::WrongArguments);
    assert!(!check(never_called(call("wipe").with(json!({"id": 1}))), &reply).passed);
}

#[test]
fn an_expectation_that_checks_nothing_or_makes_no_sense_is_an_error() {
    let broken = |scorer: &dyn Scorer| only(scorer, &named("f")).unwrap_err().kind();
    assert_eq!(broken(&calls_in_order([""; 0])), ScoreErrorKind::BadArgument);
    assert_eq!(broken(&never_called("")), ScoreErrorKind::BadArgument);
    for with in [json!([1]), json!({"x": one_of([0; 0])}), json!({"$any": true, "x": 1})] {
        assert_eq!(broken(&never_called(call("f").with(with))), ScoreErrorKind::BadArgument);
    }
    assert!(serde_json::from_str::<ExpectedCall>(r#"{"name": "f", "args": {}}"#).is_err());
}

#[test]
fn the_digest_follows_the_arguments_but_not_their_spelling() {
    let digest = |with: &str| check(calls_exactly([call("f").with(with)]), &named("")).digest;
    assert_eq!(digest(r#"{"a": 1, "b": 2}"#), digest(r#"{"b":2.0,"a":1}"#));
    assert_ne!(digest(r#"{"a": 1}"#), digest(r#"{"a": 2}"#));
}

#[test]
fn the_rules_score_a_reply_by_step() {
    let tools = ["find", "refund"].map(|name| ToolDefinition::new(name, "", json!({})));
    let rules = Rules::new().without_schemas().require("find").prerequisite("refund", "find");
    let scorer = follows_rules(&rules, &tools);
    assert!(check(&scorer, &named("find refund")).passed);
    let (category, why) = failure(&scorer, &named("look refund"));
    assert_eq!(category, Category::InvalidCall);
    let starts: Vec<_> = why.lines().map(|line| line.split(':').next().unwrap()).collect();
    assert_eq!(starts, ["step 1", "step 2", "answer"]);
    assert!(check(scorer.after(&named("find").transcript.messages), &named("refund")).passed);
    assert!(only(follows_rules(&rules, &tools[1..]), &named("")).is_err());
}

#[test]
fn a_score_is_one_exactly_when_the_calls_are_those_expected() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..2000 {
        let mut names =
            || (0..rng.usize(..5)).map(|_| ["a", "b"][rng.usize(..2)]).collect::<Vec<_>>();
        let (mut expected, mut made) = (names(), names());
        let reply = named(&made.join(" "));
        let exact = (check(calls_exactly(expected.clone()), &reply), expected == made);
        let any = check(calls_in_any_order(expected.clone()), &reply);
        expected.sort_unstable();
        made.sort_unstable();
        for (check, same) in [exact, (any, expected == made)] {
            assert_eq!((check.passed, check.score == 1.0), (same, same));
            assert!(!check.why.is_empty());
        }
    }
}

#[test]
fn a_wrong_step_is_told_what_was_expected_there() {
    let scorer = calls_exactly(["track", "track", "label", "label"]);
    let (_, why) = failure(scorer, &named("search track track track label"));
    let lines =
        ["step 1: expected track, got an extra search {}", "step 4: expected label, got track {}"];
    assert_eq!(why, lines.join("\n"));
    let (_, why) = failure(calls_exactly(["a", "b", "c"]), &named("b c x"));
    assert_eq!(why, "step 3: unexpected x {}\nmissing: a");
}

#[test]
fn integers_in_arguments_are_exact_at_any_size() {
    let activated = |iccid: &str| {
        let mut reply = written("activate", &format!(r#"{{"iccid": {iccid}}}"#));
        // The digits must also survive being stored in a journal.
        let stored = serde_json::to_string(&reply.transcript).unwrap();
        reply.transcript = serde_json::from_str(&stored).unwrap();
        reply
    };
    let (right, wrong) = (activated("89441100682562700541"), activated("89441100682562700999"));
    let row = r#"{"name": "activate", "arguments": {"iccid": 89441100682562700541}}"#;
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.jsonl"), format!("[{row}]")).unwrap();
    let rows =
        forge_harness_dataset::load::<(ExpectedCall,)>(folder.path(), "a.jsonl", None).unwrap();
    let from_row = rows[0].parse::<(ExpectedCall,)>().unwrap().0;
    for expected in [
        serde_json::from_str(&serde_json::to_string(&from_row).unwrap()).unwrap(),
        from_row,
        call("activate").with(r#"{"iccid": 89441100682562700541}"#),
        right.transcript.tool_calls().next().unwrap().into(),
    ] {
        assert!(!check(called(&expected), &wrong).passed);
        assert!(check(called(&expected), &right).passed);
        let why =
            "step 1: activate $.iccid: expected 89441100682562700541, got 89441100682562700999";
        assert_eq!(failure(calls_in_any_order([expected]), &wrong).1, why);
    }
}
