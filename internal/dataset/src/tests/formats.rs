use super::*;

#[test]
fn every_format_gives_the_same_rows() {
    let clean = seen("a.jsonl", r#"{"input":"a \"b\"","expected":"c"}"#);
    for (name, text) in [
        ("a.json", r#"[ {"expected": "c", "input": "a \u0022b\""} ]"#),
        ("a.json", r#"{"version": 1, "cases": [{"Input":"a \"b\"","expected":"c"}]}"#),
        ("a.json", r#"{"input":"a \"b\"","expected":"c"}"#),
        ("a.tsv", "input\texpected\na \"b\"\tc"),
        ("a.toml", "[[case]]\ninput = 'a \"b\"'\nexpected = 'c'"),
    ] {
        assert_eq!(seen(name, text), clean, "{text}");
    }
}

#[test]
fn a_broken_line_is_named_by_its_physical_number() {
    let text = "{\"input\":\"a\"}\n\n{\"input\":\"b\"}\n{\"id\":";
    refused::<Case>("a.jsonl", text, "a.jsonl:4: not valid JSON");
    refused::<Case>(
        "a.json",
        "[\n{\"input\":\"a\"},\n]",
        "a.json:3: not valid JSON: trailing comma",
    );
    refused::<Case>("a.jsonl", "// rows", "a.jsonl:1: not valid JSON: JSON has no comments");
    refused::<Case>("a.jsonl", "[\n1]", "a.jsonl:1: JSONL has a whole row on each line");
    refused::<Case>("a.toml", "[[cases]]\n\ninput = ", "a.toml:3: not valid TOML");
}

#[test]
fn a_bad_field_is_named_with_its_own_line() {
    let json = "[{\"input\":\"a\"},\n{\n\"input\":\"b\",\n\"critical\":\"maybe\"}]";
    refused::<Case>("a.json", json, "a.json:4: field `critical`: \"maybe\" is neither");
    let toml = "[[cases]]\ninput='''\na\n'''\n[[cases]]\ninput='b'\ncritical=2";
    refused::<Case>("a.toml", toml, "a.toml:7: field `critical`");
    let toml = "[[cases]]\ninput='a'\n\n[[cases]]\nask='b'";
    refused::<Case>("a.toml", toml, "a.toml:4: missing field `input`; the row has `ask`");
}

#[test]
fn unicode_line_separators_are_text() {
    let text = "a\u{2028}b\u{2029}c\u{85}d";
    assert_eq!(parsed::<Case>("a.jsonl", format!("{{\"input\":\"{text}\"}}")), [case(text, "")]);
    assert_eq!(parsed::<Case>("a.csv", format!("input\n{text}")), [case(text, "")]);
}

#[test]
fn any_value_arrives_in_a_case_with_every_digit() {
    let json = r#"{"input": {"b": [1.10, "x \" y"], "a": true}, "expected": 18446744073709551617}"#;
    let whole = case(r#"{"b":[1.10,"x \" y"],"a":true}"#, "18446744073709551617");
    assert_eq!(parsed::<Case>("a.jsonl", json), [whole]);
    assert_eq!(parsed::<Case>("a.jsonl", r#"{"input":1,"expected":null}"#), [case("1", "")]);
    let toml = "input = [1.10, 1_000, 0xff]\nexpected = 2024-01-02";
    assert_eq!(parsed::<Case>("a.toml", toml), [case("[1.10,1000,255]", "2024-01-02")]);
}

#[test]
fn nothing_beside_the_rows_is_dropped() {
    let toml = "critical = true\n[[cases]]\ninput = 'a'";
    refused::<Case>("a.toml", toml, "a.toml:1: `cases` looks like a list of rows, but `critical`");
    refused::<Case>("a.jsonl", r#"{"input":"a","input":"b"}"#, "a.jsonl:1: field `input`: given");
    refused::<Case>("a.jsonl", r#"{"input":"a"}{"input":"b"}"#, "a.jsonl:1: not valid JSON");
}

#[test]
fn a_message_shows_a_value_as_one_short_plain_line() {
    let text = format!("input,critical\na,\x1b[2J{}", "z".repeat(9_000));
    let message = read::<Case>("a.csv", text).unwrap_err().to_string();
    assert!(message.len() < 600 && !message.contains(char::is_control), "{message}");
}
