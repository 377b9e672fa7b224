use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::Value;

use super::*;
use crate::edit_distance::levenshtein;

/// Fragments that are special to the JSON reader or the number reader.
const AWKWARD: &str = r#"(<think>|</think>|```|json|frac|[0-9]{1,4}|[-−.,:/eE%$^ \n"\\{}\[\])]|é|u\x{308}|東|a){0,24}"#;

/// Fragments of numbers, and of the text around them.
const NUMERIC: &str = r"([0-9]{1,3}|[-−.,，/ '^{}$kMm½²٣万π√]|\\frac\{|\}\{|e| million| and a half|minus |\x{a0}){0,12}";

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        (-1e30..1e30).prop_map(Value::from),
        "(</think>|<think>|```|[\"{\\]\\\\é a]){0,6}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[a-c]", inner, 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn textbook_levenshtein(a: &[char], b: &[char]) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, x) in a.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, y) in b.iter().enumerate() {
            let best = (diagonal + usize::from(x != y)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}

#[test]
fn edit_distance_agrees_with_the_textbook() {
    let mut rng = fastrand::Rng::with_seed(7);
    let alphabet: Vec<char> = "abcdefghé東".chars().collect();
    for round in 0..120 {
        let size = [8, 140, 300, 1_000][round % 4];
        let letters = rng.usize(2..=alphabet.len());
        let a: Vec<char> = (0..rng.usize(..size)).map(|_| alphabet[rng.usize(..letters)]).collect();
        // A rotation sends the best path far from the diagonal.
        let mut b = a.clone();
        b.rotate_left(rng.usize(..=a.len()));
        b.retain(|_| rng.usize(..20) >= round % 7);
        b.extend((0..rng.usize(..4)).map(|_| alphabet[rng.usize(..letters)]));
        let edits = levenshtein(&String::from_iter(&a), &String::from_iter(&b));
        assert_eq!(edits, textbook_levenshtein(&a, &b), "round {round}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_reply_gets_a_score_that_negation_inverts(text in AWKWARD) {
        let scorers: [&dyn Scorer; 8] = [
            &ends_with("é").ignore_case(),
            &contains_all(["a", "東"]),
            &number(1).tolerance(0.5).percent_as_fraction(),
            &edit_distance("a 東 1"),
            &token_f1("a 東 1"),
            &valid_json().anywhere(),
            &json_equals("[1]"),
            &json_fields(r#"{"a": 1}"#),
        ];
        for scorer in scorers {
            let (plain, negated) = (check(scorer, &text), check(not(scorer), &text));
            prop_assert_eq!(plain.passed, plain.diagnosis.is_none());
            prop_assert_eq!((negated.passed, negated.score), (!plain.passed, 1.0 - plain.score));
        }
    }

    #[test]
    fn a_number_matches_itself_and_not_its_neighbour(n in any::<i64>(), x in -1e9..1e9_f64) {
        let text = format!("From 12 we get {n}.");
        prop_assert!(passes(number(n), &text));
        prop_assert!(!passes(number(i128::from(n) + 1), &text));
        let scientific = format!("{x:e}");
        prop_assert!(passes(number(x), &scientific));
    }

    #[test]
    fn any_numerals_are_read_the_same_in_a_reply_and_as_expected(text in NUMERIC) {
        if let Ok(check) = only(number(&text), &Reply::new(&text)) {
            prop_assert!(check.passed, "{}", check.why);
        }
        let words = format!("so {text}");
        prop_assert_eq!(check(token_f1(&words), &words).score, 1.0);
    }

    #[test]
    fn no_group_of_a_number_passes_for_it(
        groups in prop::collection::vec(100..1000_u32, 2..5),
        mark in prop::sample::select(&[",", " ", "'", "\u{202f}", "{,}"][..]),
    ) {
        let written: Vec<_> = groups.iter().map(u32::to_string).collect();
        let text = format!("That makes {} in all.", written.join(mark));
        prop_assert!(passes(number(written.concat()), &text));
        prop_assert_eq!(check(token_f1(written.concat()), &written.join(mark)).score, 1.0);
        prop_assert!(groups.iter().all(|group| !passes(number(group), &text)));
    }

    #[test]
    fn json_is_found_in_any_wrapping(value in values(), other in values()) {
        let expected = Value::from_iter([("v", value.clone())]);
        for text in [
            format!("{expected:#}"),
            format!("Here: {expected} [1]"),
            format!("<think>{{\"v\": 0.5}}</think>\n```json\n{expected:#}\n```\nDone."),
        ] {
            prop_assert!(passes(json_equals(&expected), &text), "{}", text);
        }
        let text = Value::from_iter([("v", other.clone())]).to_string();
        prop_assert_eq!(passes(json_equals(&expected), &text), value == other);
    }
}
