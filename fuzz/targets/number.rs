//! The `number` scorer agrees with itself, and reads a number whole however it is written.

#![no_main]

use forge_harness::{
    agent::Reply,
    score::{Check, Checking, Scorer, checks, number, token_f1},
};
use libfuzzer_sys::fuzz_target;

/// `None` if the scorer refuses its expected value.
fn check(scorer: impl Scorer, text: &str) -> Option<Check> {
    match checks(scorer, &Reply::new(text)).remove(0) {
        Checking::Ready(check) => check.ok(),
        Checking::Pending(_) => unreachable!("these scorers wait for nothing"),
    }
}

fn passes(scorer: impl Scorer, text: &str) -> bool {
    check(scorer, text).unwrap().passed
}

fn grouped(digits: &str, mark: &str) -> String {
    let groups = digits.as_bytes().rchunks(3).rev().map(|group| str::from_utf8(group).unwrap());
    groups.collect::<Vec<_>>().join(mark)
}

fuzz_target!(|text: &str| {
    // What is accepted as the expected number is also found in a reply that says the same.
    assert!(check(number(text), text).is_none_or(|check| check.passed));
    assert!(check(token_f1(text), text).is_none_or(|check| check.passed));

    // The number that a failure shows is the one that passes.
    let why = check(number(0), text).unwrap().why;
    if let Some(shown) = why.strip_prefix("found ").filter(|shown| shown.parse::<f64>().is_ok()) {
        assert!(passes(number(shown), text), "{why}");
    }

    // No earlier sentence changes the last number, and no piece of it passes.
    let value = text.bytes().take(16).fold(1000_u64, |n, byte| n.wrapping_mul(7) + u64::from(byte));
    let digits = value.to_string();
    let mark = ["", ",", " ", "{,}", "\u{202f}"][text.len() % 5];
    let reply = format!("{text}\nSo it is {}.", grouped(&digits, mark));
    assert!(passes(number(value), &reply), "{reply:?}");
    for piece in [value % 1000, value / 1000] {
        assert!(!passes(number(piece), &reply), "{reply:?}");
    }
});
