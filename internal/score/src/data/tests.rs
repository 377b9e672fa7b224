use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{table::TABLE, *};
use crate::{Checking, checks, prelude::*};

fn read(list: Value) -> Result<Checks, String> {
    serde_json::from_str(&list.to_string()).map_err(|error| error.to_string())
}

/// Each check that a scorer makes of an answer, with its label and digest.
fn made(scorer: &impl Scorer, answer: &str) -> Vec<String> {
    let shown = |checking| match checking {
        Checking::Ready(result) => format!("{result:?}"),
        Checking::Pending(_) => panic!("it has to wait"),
    };
    checks(scorer, &Reply::new(answer)).into_iter().map(shown).collect()
}

#[test]
fn a_check_is_the_one_that_rust_makes() {
    #[track_caller]
    fn same(check: Value, scorer: impl Scorer) {
        let data = read(json!([check])).unwrap();
        for answer in ["", "It is 41.9, Lima.", r#"{"a": 1.0, "b": "X"}"#] {
            assert_eq!(made(&data, answer), made(&scorer, answer));
        }
    }

    same(json!({"contains": "lima", "ignore_case": true}), contains("lima").ignore_case());
    same(json!({"Not Contains": 41}), not(contains("41")));
    same(json!({"contains_all": ["It", "Oslo"]}), contains_all(["It", "Oslo"]));
    same(json!({"number": 42, "tolerance": 0.5}), number(42).tolerance(0.5));
    same(json!({"length": {"max": 4}, "in_words": true}), length(0..=4).in_words());
    same(json!("valid_json"), valid_json());
    same(json!({"json_fields": {"a": 1}}), json_fields(json!({"a": 1})));
    same(json!({"never_called": "refund"}), never_called("refund"));
    same(
        json!({"any_of": [{"equals": "a"}, {"matches": "^It"}]}),
        any_of((equals("a"), matches("^It"))),
    );
    same(
        json!({"token_f1": "It is", "pass_mark": 0.4, "weight": 2, "named": "close", "critical": true}),
        token_f1("It is").pass_mark(0.4).weight(2.0).named("close").critical(),
    );
}

#[test]
fn a_check_that_could_not_mean_what_it_says_is_refused() {
    let deep = (0..20).fold(json!("valid_json"), |inner, _| json!({"not": inner}));
    for (check, message) in [
        (json!({"contains": "a", "equals": "a"}), "are two checks"),
        (json!({"contains": "a", "tolerance": 1}), "has no option `tolerance`"),
        (json!({"contains": ["a", "b"]}), "it takes one text"),
        (json!({"not_contains_any": "a, b"}), "one text or several"),
        (json!({"contains": null}), "it needs a value"),
        (json!({"contains": "a", "critical": "maybe"}), "is true or false"),
        (json!({"valid_json": false}), "it takes no value"),
        (json!({"critical": true}), "it names no check"),
        (json!({"length": {}}), "`min` or `max`"),
        (json!({"any_of": []}), "any_of"),
        (deep, "limit of 16 levels"),
    ] {
        let error = read(json!([check])).unwrap_err();
        assert!(error.contains(message), "{check}: {error}");
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let options = TABLE.iter().flat_map(|entry| entry.options).chain(&table::MODIFIERS);
    let keys = table::names().iter().cloned().chain(options.map(|it| it.0.into()));
    let key = prop::sample::select(Vec::from_iter(keys));
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2.0..9.0).prop_map(|it: f64| json!(it)),
        r#"[a1({\[" ]{0,4}"#.prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map(key.clone(), inner, 1..3).prop_map(|it| json!(it)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_json_is_refused_or_is_a_check_and_is_never_passed_over(check in any_json()) {
        if let Ok(read) = read(json!([check])) {
            prop_assert!(!read.parts(&Reply::new("a")).is_empty());
        }
    }

    #[test]
    fn a_rows_value_fills_a_check_as_text(value in r#"[a-c"\\{}.*+(|\[]{1,8}"#, answer in "[a-c.*]{0,6}") {
        let mut data = Checks::default();
        data.context.row = columns::split(&json!({"v": value}).to_string(), "{}").unwrap().0.into();
        data.add_for_row(r#"{"matches": "^x{{v}}$"}"#).unwrap();
        for answer in [&answer, &value] {
            let made = made(&data, &format!("x{answer}"));
            prop_assert_eq!(made[0].contains("passed: true"), *answer == value);
        }
    }
}
