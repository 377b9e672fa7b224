use std::{collections::HashSet, time::Duration};

use super::*;
use crate::check::{failed, passed};

#[test]
fn a_bad_argument_is_an_error_also_when_negated() {
    let scorers: [&dyn Scorer; 21] = [
        &contains(""),
        &equals(" "),
        &contains_any(["a", ""]),
        &contains_all("[]"),
        &matches(""),
        &matches("("),
        &number(""),
        &number(f64::NAN),
        &number("3 or 4"),
        &number(1).tolerance(-1.0),
        &length(..0),
        &edit_distance(""),
        &token_f1("..."),
        &json_equals(""),
        &json_fields("{}"),
        &max_cost(f64::NAN),
        &contains("a").weight(0.0),
        &contains("a").weight(f64::INFINITY),
        &contains("a").pass_mark(80.0),
        &any_of((contains("a"), contains("a").weight(-1.0))),
        &all_of(Vec::<builtin::SimpleScorer>::new()),
    ];
    for scorer in scorers {
        for error in [error(scorer), error(not(scorer))] {
            assert_eq!(error.kind(), ScoreErrorKind::BadArgument, "{error}");
            assert!(!error.is_retryable());
        }
    }
}

#[test]
fn a_score_outside_the_scale_is_an_error() {
    assert_eq!(check(custom("mine", |_| 0.9), "").score, 0.9);
    for value in [f64::NAN, f64::INFINITY, -0.1, 1.1] {
        let now = custom("now", |_| value);
        let later = custom("later", |_| Scoring::later(async move { value }));
        for error in [error(&now), error(not(&later)), error(any_of((contains("a"), &now)))] {
            assert_eq!(error.kind(), ScoreErrorKind::BadScore);
        }
    }
}

#[test]
fn a_closure_can_fail_with_any_error() {
    let error = error(custom("mine", |reply| reply.text.parse::<f64>()));
    assert_eq!((error.kind(), error.check()), (ScoreErrorKind::Other, Some("mine")));
}

#[test]
fn limits_read_the_transcript_and_unknown_is_no_pass() {
    let mut reply = Reply::new("a").with_usage(5, 2).with_cost(0.1).with_usage(2, 1).with_cost(0.2);
    reply.transcript.latency = Duration::from_millis(700);
    let within = |limit| only(limit, &reply).unwrap().passed;
    assert!(within(max_tokens(10)) && !within(max_tokens(9)));
    assert!(within(max_cost(0.3)) && !within(max_cost(0.29)));
    assert!(within(max_latency(Duration::from_millis(700))));
    assert!(!within(max_latency(Duration::from_millis(200))));
    for limit in [max_cost(1.0), max_tokens(1)] {
        assert_eq!(error(not(limit)).kind(), ScoreErrorKind::Unmeasured);
    }
}

#[test]
fn every_edit_of_a_check_changes_its_digest() {
    let scorers: [&dyn Scorer; 18] = [
        &contains("a"),
        &contains("b"),
        &equals("a").named("contains"),
        &contains("a").ignore_case(),
        &contains("a").weight(2.0),
        &contains("a").critical(),
        &contains("a").pass_mark(0.0),
        &not(contains("a")),
        &contains_all(["ab", "c"]),
        &contains_all(["a", "bc"]),
        &all_of([contains("a")]),
        &all_of([contains("a").weight(2.0)]),
        &number(1),
        &number(1).tolerance(0.1),
        &number(1).relative_tolerance(0.1),
        &custom("mine", |_| true),
        &custom("mine", |_| true).argument(&1),
        &json_equals("1"),
    ];
    let digests: HashSet<_> = scorers.iter().map(|scorer| check(scorer, "").digest).collect();
    assert_eq!(digests.len(), scorers.len());
}

#[test]
fn a_digest_ignores_spelling() {
    let digest = |scorer: &dyn Scorer| check(scorer, "").digest;
    let value = serde_json::json!({"b": [1.0], "a": null});
    assert_eq!(digest(&json_equals(value)), digest(&json_equals(r#"{ "b":[1], "a":null }"#)));
    assert_eq!(digest(&number("4,200.0")), digest(&number(4200)));
    assert_eq!(digest(&contains_all(r#"["a"]"#)), digest(&contains_all(["a"])));
    assert_eq!(passed("sent").digest, failed("sent", Category::Assertion, "no").digest);
}

/// Snapshots hold digests, so the one here can never change.
#[test]
fn a_check_is_stored_compactly() {
    let stored = serde_json::to_string(&check(contains("WAL"), "WAL")).unwrap();
    assert_eq!(
        stored,
        r#"{"name":"contains","label":"contains(\"WAL\")","digest":"8adae77b1267","score":1.0,"passed":true,"why":"found"}"#
    );
    let failed = check(contains("WAL").weight(2.0).critical(), "");
    let stored = serde_json::to_string(&failed).unwrap();
    assert_eq!(serde_json::from_str::<Check>(&stored).unwrap(), failed);
}

/// Snapshots hold these digests. If one changed, users' checks would look edited.
#[test]
fn the_digests_of_checks_never_change() {
    let row =
        r#"{"name": "f", "arguments": {"n": 89441100682562700541, "x": 0.12345678901234567891}}"#;
    let expected: ExpectedCall = serde_json::from_str(row).unwrap();
    let scorers: [&dyn Scorer; 12] = [
        &number("$4,200"),
        &number("-4.2 million"),
        &number("$45k"),
        &number("2½"),
        &number("minus 5 lakh"),
        &contains("I’ve"),
        &contains_any(["I’ve", "a"]),
        &matches("I've"),
        &edit_distance("I’ve"),
        &token_f1("7,000"),
        &json_equals("[89441100682562700541]"),
        &called(expected),
    ];
    assert_eq!(
        scorers.map(|scorer| check(scorer, "").digest.to_string()).join(" "),
        "7ab2f7e5eb96 d633e212bc07 dfe133ee2bd3 8df7f6138192 500e74b8e016 d62946ae8492 \
         11695614b342 6bdc1e58254b 286b24f890f7 d02def77e1bf 366d1ef895cf 9418039e99a1"
    );
}
