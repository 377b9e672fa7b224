use super::*;

#[test]
fn texts_are_compared_in_their_place() {
    assert!(passes(equals("Oslo"), " Oslo\n") && !passes(equals("Oslo"), "Oslo."));
    assert!(passes(equals("00731"), "00731") && !passes(equals("00731"), "731"));
    assert!(passes(starts_with("Yes"), "\nYes, it is") && !passes(starts_with("it"), "Yes, it"));
    assert!(passes(ends_with("done."), "All done.\n") && !passes(ends_with("All"), "All done."));
    assert!(passes(contains("WAL"), "Use WAL.") && !passes(contains("wal"), "Use WAL."));
    assert!(passes(contains("straße").ignore_case(), "HAUPTSTRASSE"));
    assert!(passes(contains("ΟΔΟΣ").ignore_case(), "οδοστρωμα"));
}

#[test]
fn an_empty_reply_fails() {
    let scorers: [&dyn Scorer; 9] = [
        &equals("Oslo"),
        &contains("Oslo"),
        &starts_with("Oslo"),
        &ends_with("Oslo"),
        &contains_any(["Oslo"]),
        &edit_distance("Oslo").at_most(4),
        &token_f1("Oslo"),
        &number(0),
        &valid_json(),
    ];
    for scorer in scorers {
        let check = check(scorer, "");
        assert!(!check.passed && check.score == 0.0 && check.diagnosis.is_some(), "{check:?}");
    }
}

#[test]
fn accents_match_however_they_are_spelled() {
    let (composed, decomposed) = ("Z\u{fc}rich", "Zu\u{308}rich");
    for (expected, text) in [(composed, decomposed), (decomposed, composed)] {
        assert!(passes(equals(expected), text) && passes(contains(expected), text));
        assert!(passes(matches(expected), text) && passes(length(6..=6), text));
        assert_eq!(check(edit_distance(expected), text).score, 1.0);
        assert_eq!(check(token_f1(expected), text).score, 1.0);
        assert!(!passes(contains("Zu"), text) && !passes(equals("Zurich"), text));
    }
}

#[test]
fn word_overlap_keeps_every_script() {
    let f1 = |expected, text| check(token_f1(expected), text).score;
    assert_eq!((f1("東京", "東京。"), f1("東京", "大阪"), f1("東京", "京都")), (1.0, 0.0, 0.5));
    assert_eq!((f1("Москва", "москва!"), f1("👍", "👎"), f1("👍", "👍")), (1.0, 0.0, 1.0));
    assert_eq!(f1("the red door", "Door, door, door"), 1.0 / 3.0);
}

#[test]
fn a_list_gives_partial_credit_and_names_what_is_missing() {
    let half = check(contains_all(["WAL", "busy_timeout"]), "Use WAL.");
    assert_eq!((half.score, half.passed, &*half.why), (0.5, false, r#"missing "busy_timeout""#));
    assert!(passes(contains_all(["WAL", "busy_timeout"]).pass_mark(0.5), "Use WAL."));
}

#[test]
fn list_items_are_never_split_on_commas() {
    for expected in [r#"["2,500", 1.50]"#, "2,500"] {
        assert!(passes(contains_all(expected), "2,500 at 1.50"));
        assert!(!passes(contains_any(expected), "2 or 500 at 1.5"));
    }
    assert!(passes(contains_all(serde_json::json!(["a", 3])), "a 3"));
    assert!(error(not(contains_any("['a', 'b']"))).to_string().contains("JSON list"));
}

#[test]
fn a_regex_is_anchored_inside_white_space() {
    assert_eq!(check(matches(r"^\d+$"), "42\n").why, r#"matched "42""#);
    assert!(passes(matches(r"\n$"), "42\n") && !passes(matches(r"^\d+$"), "42 m"));
}

#[test]
fn length_counts_characters_or_words() {
    assert!(passes(length(..3), "東京") && !passes(length(..2), "東京"));
    assert!(passes(length(2..).in_words(), "a b") && !passes(length(3..).in_words(), "a b"));
}

#[test]
fn edits_are_graded_or_counted() {
    let near = check(edit_distance("kitten"), "sitting");
    assert_eq!((near.score, near.passed), (1.0 - 3.0 / 7.0, false));
    assert!(passes(edit_distance("kitten").at_most(3), "sitting"));
    assert!(!passes(edit_distance("kitten").at_most(2), "sitting"));
}

#[test]
fn long_texts_get_their_exact_distance() {
    let text = "The quick brown fox. ".repeat(5_000);
    let edited = format!("A{}!", text.replacen("fox", "box", 20));
    assert!(check(edit_distance(text.trim()), &edited).why.starts_with("distance 23,"));
}

#[test]
fn word_overlap_takes_a_number_for_one_word() {
    let f1 = |expected, text| check(token_f1(expected), text).score;
    for (expected, text) in [
        ("2.75", "75.2"),
        ("-5", "5"),
        ("10:30", "30:10"),
        ("1/2", "2/1"),
        ("v2.75", "v75.2"),
        ("007", "7"),
        ("3.10", "3.1"),
        ("21st", "31st"),
        ("5", "5 million"),
    ] {
        assert_eq!(f1(expected, text), 0.0, "{expected} and {text}");
    }
    for (expected, text) in [
        ("7000", "7,000"),
        ("12 and 3.5", "12.00 and $3.50"),
        ("about 2.5 cups", "About 2½ cups."),
        ("45,000 a year", "$45k a year"),
        ("-5 outside", "outside: −5"),
        ("10kg of H2O", "h2o, 10KG of"),
    ] {
        assert_eq!(f1(expected, text), 1.0, "{expected} and {text}");
    }
}

#[test]
fn typographic_quotes_and_spaces_match_plain_ones() {
    let plain = "I've refunded \"order 7\" by e-mail";
    let typeset = "I’ve re\u{ad}funded\u{a0}“order\u{202f}7” by e\u{2011}mail";
    for (expected, text) in [(plain, typeset), (typeset, plain)] {
        assert!(!passes(not(contains(expected)), text));
        assert!(passes(equals(expected), text) && passes(contains_any([expected]), text));
        assert!(passes(starts_with(expected).ignore_case(), text));
        assert_eq!(check(edit_distance(expected), text).score, 1.0);
        assert_eq!(check(token_f1(expected), text).score, 1.0);
    }
    assert!(!passes(not(matches("(?i)i've (refunded|paid)")), "I’ve\u{a0}refunded it."));
    assert!(passes(matches("I’ve"), "I've"));
    for text in ["I´ve refunded", "I′ve refunded", "I＇ve refunded"] {
        assert!(!passes(not(contains("I've refunded")), text), "{text}");
    }
}

#[test]
fn a_check_about_the_marks_themselves_tells_them_apart() {
    assert!(passes(not(contains("’")), "I've") && !passes(not(contains("’")), "I’ve"));
    assert!(passes(not(contains_any(["“", "\u{200b}"])), "\"a\""));
    assert!(!passes(matches("^[ -~]*$"), "I’ve") && !passes(matches(r"I\x27ve"), "I’ve"));
    assert!(!passes(json_equals(r#"["O'Neil"]"#), r#"["O’Neil"]"#));
}

#[test]
fn exact_typography_is_an_option_that_a_snapshot_sees() {
    let (plain, typeset) = ("I've paid", "I’ve paid");
    let pairs: [(&dyn Scorer, &dyn Scorer); 4] = [
        (&contains(plain), &contains(plain).exact_typography()),
        (&contains_all([plain]), &contains_all([plain]).exact_typography()),
        (&matches(plain), &matches(plain).exact_typography()),
        (&edit_distance(plain).at_most(0), &edit_distance(plain).at_most(0).exact_typography()),
    ];
    for (usual, exact) in pairs {
        assert!(passes(usual, typeset) && !passes(exact, typeset) && passes(exact, plain));
        assert_ne!(check(usual, "").digest, check(exact, "").digest);
    }
}

#[test]
fn the_numbers_of_a_range_a_date_or_a_list_are_each_a_word() {
    let mut unlike = vec![
        ("1914–1918", "1914-1918"),
        ("2024/01/15", "2024-01-15"),
        ("555-123-4567", "(555) 123-4567"),
        ("3,4,5", "3, 4, 5"),
        ("July 4,1776", "July 4, 1776"),
        ("1,000–2,500.5", "1000 - 2500.5"),
    ];
    unlike.retain(|(text, expected)| check(token_f1(expected), text).score < 1.0);
    assert_eq!(unlike, []);
    assert!(!passes(token_f1("1.2.3"), "3.2.1") && !passes(token_f1("10³"), "10²"));
    assert!(!passes(token_f1("2^3"), "3^2") && !passes(token_f1("10:30"), "30:10"));
}

#[test]
fn the_last_number_counts_and_is_shown() {
    let text = "From 12 we get 35%";
    assert!(passes(number(35), text) && !passes(number(0.35), text));
    assert!(passes(number(0.35).percent_as_fraction(), text));
    assert!(passes(number("$4,200"), "4200") && passes(number(0), "-0.0"));
    let earlier = check(number(12), text);
    assert_eq!((earlier.passed, &*earlier.why), (false, "found 35"));
    assert!(!passes(number(12), "From 12 we get 3,5"));
}

#[test]
fn big_integers_differ() {
    let (expected, text) = (9_007_199_254_740_993_u64, "9007199254740992");
    assert!(!passes(number(expected), text) && !passes(number(expected).tolerance(0.5), text));
    assert!(!passes(json_equals(expected), text));
    assert!(!passes(json_equals("[123456789012345678901234]"), "[123456789012345678901235]"));
}

#[test]
fn a_tolerance_includes_its_edge() {
    assert!(passes(number(100_000).tolerance(0.1), "100000.1"));
    assert!(!passes(number(100_000).tolerance(0.1), "100000.11"));
    assert!(passes(number(-200).relative_tolerance(0.01), "-198"));
    assert!(!passes(number(-200).relative_tolerance(0.01), "-197.9"));
    assert!(!passes(number(1).tolerance(1.0), "1e999999999"));
}
