use super::*;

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
