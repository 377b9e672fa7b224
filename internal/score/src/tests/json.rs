use serde_json::json;

use super::*;

fn fields(scorer: impl Scorer, text: &str) -> Vec<Check> {
    all(scorer, &Reply::new(text)).into_iter().map(Result::unwrap).collect()
}

#[test]
fn equality_is_structural_and_names_the_first_difference() {
    let expected = r#"{"x":1,"y":[]}"#;
    assert!(passes(json_equals(expected), r#"{"y":[],"x":1.0}"#));
    for (text, why) in [
        ("null", r#"$: expected {"x":1,"y":[]}, got null"#),
        (r#"{"x":"1","y":{}}"#, r#"$.x: expected 1, got "1""#),
        (r#"{"x":1,"y":[0]}"#, "$.y: expected a list of 0, got one of 1"),
        (r#"{"x":1}"#, "$.y: missing"),
        (r#"{"x":1,"y":[],"z":0}"#, "$.z: not expected"),
    ] {
        let check = check(json_equals(expected), text);
        assert_eq!((check.passed, &*check.why), (false, why));
    }
    let nested = check(json_equals(json!([{"a": [1, 2]}])), r#"[{"a": [1, 3]}]"#);
    assert_eq!(nested.why, "$[0].a[1]: expected 2, got 3");
}

#[test]
fn json_is_unwrapped_except_where_it_must_be_bare() {
    let text = "<think>maybe {\"n\":1}</think>\n```json\n{\"n\":2}\n```";
    assert!(
        passes(json_equals(json!({"n": 2})), text) && !passes(json_fields(json!({"n": 1})), text)
    );
    assert!(!passes(valid_json(), "```json\n{}\n```") && passes(valid_json(), " {}\n"));
    assert!(passes(valid_json().anywhere(), text));
}

#[test]
fn each_field_is_a_check() {
    let expected = json!({"id": "0010", "total": 9.5, "buyer": {"name": "Ada", "vat": null}});
    let text = r#"{"id": 10, "total": 9.50, "buyer": {"name": "Ada"}, "note": ""}"#;
    let checks = fields(json_fields(&expected), text);
    assert_eq!(
        checks.iter().map(|check| (&*check.name, category(check))).collect::<Vec<_>>(),
        [
            ("json_fields.buyer.name", None),
            ("json_fields.buyer.vat", Some(Category::MissingField)),
            ("json_fields.id", Some(Category::WrongField)),
            ("json_fields.total", None),
        ]
    );
    assert_eq!(checks[2].why, r#"$.id: expected "0010", got 10"#);
    assert_eq!(check(all_of([json_fields(&expected)]), text).score, 0.5);
}

#[test]
fn the_checks_are_the_same_whatever_the_reply() {
    let scorer = json_fields(r#"{"a": {"b": 1}, "c": [2]}"#).named("order").weight(2.0);
    let identity = |text| -> Vec<_> {
        fields(&scorer, text).into_iter().map(|it| (it.name, it.digest, it.weight)).collect()
    };
    let right = identity(r#"{"a": {"b": 1}, "c": [2]}"#);
    assert_eq!((&*right[0].0, &*right[1].0, right[1].2), ("order.a.b", "order.c", 2.0));
    for text in ["", "null", "[1]", r#"{"a": 1}"#, "{\"a\":", &"[".repeat(10_000)] {
        assert_eq!(identity(text), right);
        assert!(fields(&scorer, text).iter().all(|check| !check.passed));
    }
}

#[test]
fn values_can_be_compared_loosely() {
    let expected = json!({"city": "Oslo", "sum": 0.1 + 0.2});
    let text = r#"{"city": "OSLO", "sum": 0.3}"#;
    assert!(passes(json_equals(&expected).ignore_case().tolerance(1e-9), text));
    assert!(!passes(json_equals(&expected).ignore_case(), text));
    assert!(!passes(json_equals(&expected).tolerance(1e-9), text));
}

#[cfg(feature = "json-schema")]
#[test]
fn a_schema_names_what_does_not_fit() {
    let schema = json!({"required": ["on"], "properties": {"on": {"format": "date"}}});
    assert!(passes(json_schema(&schema), "Here: {\"on\": \"2024-02-29\"}"));
    assert_eq!(category(&check(json_schema(&schema), "{}")), Some(Category::MissingField));
    let wrong = check(json_schema(schema.to_string()), r#"{"on": "soon"}"#);
    assert_eq!(wrong.why, r#"$.on: "soon" is not a "date""#);
    assert_eq!(error(json_schema(json!({"type": "text"}))).kind(), ScoreErrorKind::BadArgument);
}

#[cfg(feature = "json-schema")]
#[test]
fn a_schema_fetches_no_reference() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let schema = json!({"$ref": format!("http://{}/schema.json", server.local_addr().unwrap())});
    assert_eq!(error(json_schema(schema)).kind(), ScoreErrorKind::BadArgument);
    assert!(server.accept().is_err());
}

#[test]
fn a_citation_is_not_the_answer() {
    for text in [
        r#"["red","blue"], see source [2]."#,
        r#"["red","blue"] [1][2]"#,
        r#"["red","blue"], as the survey shows [2]."#,
        r#"["red","blue"] (see [1, 2])"#,
        r#"["red","blue"] [1-3] [2, p. 4] [5](https://example.com)"#,
        "[\"red\",\"blue\"]\n\nSources: [1], [2]\n[1] The survey",
        r#"["red","blue"] is in data["colours"]."#,
    ] {
        assert!(passes(json_equals(["red", "blue"]), text), "{text}");
    }
    for text in ["I can't say, see [2].", "Nobody knows.[2]", "The ids are [4], as shown [2]."] {
        assert!(!passes(json_equals([2]), text), "{text}");
    }
    for text in [r#"Of ["a","b"] the index is [2]."#, "[1, 2] leaves:\n[2]", "It returns [2]."] {
        assert!(passes(json_equals([2]), text), "{text}");
    }
}

#[test]
fn a_list_of_numbers_that_is_given_as_the_answer_is_no_citation() {
    let mut missed = vec![
        ("Relevant documents: [3, 7]", "[3, 7]"),
        ("The best sources: [3]", "[3]"),
        ("Given [3, 1, 2], I get [1].", "[1]"),
        ("Of [3, 1, 2] the result would be [1].", "[1]"),
        ("[3, 1, 2] → [1]", "[1]"),
        ("[3, 7]\n\nSources: [1, 2]", "[3, 7]"),
    ];
    missed.retain(|(text, list)| !passes(json_equals(*list), text));
    assert_eq!(missed, []);
}

#[test]
fn half_an_emoji_does_not_spoil_the_json() {
    let text = r#"Here: {"note": "Done \ud83c", "\udf89": "\\ud83c \ud83c\udf89", "n": 1}"#;
    let expected = json!({"note": "Done \u{fffd}", "\u{fffd}": "\\ud83c 🎉", "n": 1});
    assert!(passes(json_equals(&expected), text) && passes(json_fields(r#"{"n":1}"#), text));
    assert_eq!(Reply::new(text).json::<serde_json::Value>().unwrap(), expected);
}

#[cfg(feature = "json-schema")]
#[test]
fn a_format_is_checked_or_the_schema_is_refused() {
    let fits = |schema: &serde_json::Value, value: serde_json::Value| {
        passes(json_schema(schema), &value.to_string())
    };
    let draft_7 = "http://json-schema.org/draft-07/schema#";
    for (schema, good, bad) in [
        (json!({"format": "idn-email"}), json!("zoë@example.com"), json!("2962")),
        (json!({"format": "idn-hostname"}), json!("bücher.example"), json!("a b")),
        (json!({"$schema": draft_7, "format": "duration"}), json!("P1D"), json!("a day")),
        (json!({"items": {"format": "int32"}}), json!([-7]), json!([1_u64 << 31])),
    ] {
        assert!(fits(&schema, good) && !fits(&schema, bad), "{schema}");
    }
    let unknown = error(json_schema(json!({"properties": {"on": {"format": "datetime"}}})));
    assert!(unknown.to_string().contains("datetime"), "{unknown}");
    assert!(fits(&json!({"const": {"format": "int8"}}), json!({"format": "int8"})));
}

#[cfg(feature = "json-schema")]
#[test]
fn a_schema_never_decides_on_a_rounded_integer() {
    let (ours, theirs) = ("89441100682562700541", "89441100682562700999");
    let schema = || json_schema(format!(r#"{{"const": {ours}}}"#));
    assert!(passes(schema(), ours) && !passes(schema(), "7"));
    assert!(only(schema(), &Reply::new(theirs)).is_err());
    assert!(passes(json_schema(r#"{"type": "integer", "minimum": 0}"#), theirs));
}
