use super::*;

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
