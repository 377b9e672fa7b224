use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::from_values;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Size {
    Small,
    Exactly(u8),
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct Order {
    order_no: u64,
    paid: bool,
    price: Option<f64>,
    #[serde(default)]
    count: u8,
    size: Size,
    any_of: Vec<String>,
    parts: BTreeMap<u8, Case>,
}

#[test]
fn a_cell_fills_what_the_type_asks_for() {
    let text = r#"ID;Order No;paid;price;count;size;any_of;parts;critical
a;0010;yes;1.5;3;small;["2,500", 1.10];{"1": {"input": 2}};x
b;9007199254740993;FALSE;;;{"exactly": 4};;;"#;
    let first = Order {
        order_no: 10,
        paid: true,
        price: Some(1.5),
        count: 3,
        size: Size::Small,
        any_of: vec!["2,500".into(), "1.10".into()],
        parts: [(1, case("2", ""))].into(),
    };
    let second = Order {
        order_no: 9_007_199_254_740_993,
        paid: false,
        price: None,
        count: 0,
        size: Size::Exactly(4),
        any_of: vec![],
        parts: [].into(),
    };
    assert_eq!(parsed::<Order>("a.csv", text), [first, second]);
    let edited = |from, to, message| refused::<Order>("a.csv", text.replace(from, to), message);
    edited("1.5", "1,5", "a.csv:2: field `price`: invalid value: string \"1,5\", expected f64");
    edited("0010", "", "a.csv:2: field `Order No`: has no value");
    edited("\"input\": 2", "\"x\": 2", "a.csv:2: field `parts.1`: missing field `input`");
    edited("critical", "note", "a.csv:2: unknown field `note`");
}

#[test]
fn untyped_rows_get_text() {
    assert_eq!(
        parsed::<Value>("a.csv", "Zip Code,n\n0010,1"),
        [json!({"zip_code":"0010","n":"1"})]
    );
    assert_eq!(parsed::<Value>("a.jsonl", r#"{"N":[1,null]}"#), [json!({"N": [1, null]})]);
}

#[test]
fn a_type_gets_the_id_and_marks_that_it_asks_for() {
    #[derive(Deserialize)]
    struct Plain {
        id: Option<String>,
        tags: Vec<String>,
        critical: bool,
    }
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Flattened {
        id: String,
        #[serde(flatten)]
        case: Case,
    }
    let row = &read::<Flattened>("a.csv", "Input,tags,critical\n0010,a|b,").unwrap()[0];
    let plain: Plain = row.parse().unwrap();
    assert_eq!((plain.id.as_deref(), plain.critical), (Some(row.id()), false));
    assert_eq!(plain.tags, ["a", "b"]);
    let flattened: Flattened = row.parse().unwrap();
    assert_eq!((flattened.id.as_str(), flattened.case), (row.id(), case("0010", "")));
}

#[test]
fn items_may_be_strings_tuples_or_structs() {
    let first = |rows: Result<Vec<Row>, DatasetError>| rows.unwrap().remove(0);
    assert_eq!(first(from_values::<String>(["a"])).parse(), Ok("a".to_owned()));
    assert_eq!(first(from_values::<Case>(["a"])).parse(), Ok(case("a", "")));
    assert_eq!(first(from_values::<Case>([("a", 4)])).parse(), Ok(case("a", "4")));
    assert_eq!(first(from_values::<(u8, u8)>([(1, 2)])).parse(), Ok((1, 2)));
    assert_eq!(first(from_values::<Case>([case("a", "b")])).parse(), Ok(case("a", "b")));
    let error = from_values::<Case>([("a", "b", "c")]).unwrap_err();
    assert_eq!(error.to_string(), "cases[0]: found 3 items, expected 2");

    #[derive(Deserialize)]
    struct Named {
        id: String,
        input: String,
    }
    let row = first(from_values::<Named>([("k1", "a")]));
    let named: Named = row.parse().unwrap();
    assert_eq!([row.id(), &named.id, &named.input], ["k1", "k1", "a"]);
}

#[test]
fn the_usual_names_fill_a_case() {
    for row in [
        r#"{"input":"2+2?","ideal":"4"}"#,
        r#"{"input":"2+2?","target":4}"#,
        r#"{"Question":"2+2?","Answer":"4"}"#,
        r#"{"prompt":"2+2?","expectedOutput":"4","answer":"4"}"#,
        r#"{"question":"a","answer":"5","target":"6","input":"2+2?","expected":"4"}"#,
    ] {
        assert_eq!(parsed::<Case>("a.jsonl", row), [case("2+2?", "4")], "{row}");
    }
    assert_eq!(parsed::<Case>("a.csv", "Quiz\n\nQuestion;Answer\n2+2?;4"), [case("2+2?", "4")]);
    refused::<Case>("a.csv", "Question,Answer\n,4", "a.csv:2: field `Question`: has no value");
    let two = r#"{"input":"2+2?","target":"B","answer":"4"}"#;
    refused::<Case>("a.jsonl", two, "a.jsonl:1: `target` and `answer` differ");
    let misspelt = "a.csv:2: field `expectd`: this looks like `expected`";
    refused::<Case>("a.csv", "input,expectd\n2+2?,4", misspelt);
}

#[test]
fn an_integer_in_a_row_is_never_rounded() {
    #[derive(Deserialize)]
    struct Exact {
        number: u128,
        json: Box<serde_json::value::RawValue>,
    }
    let row = r#"{"number":89441100682562700541,"json":{"n":[89441100682562700541]}}"#;
    refused::<Value>("a.jsonl", row, "a.jsonl:1: field `number`: 89441100682562700541 would be");
    let exact = parsed::<Exact>("a.jsonl", row).remove(0);
    assert_eq!(exact.number, 89441100682562700541);
    assert_eq!(exact.json.get(), r#"{"n":[89441100682562700541]}"#);
    assert_eq!(parsed::<Value>("a.jsonl", "[100000000000000000000]"), [json!([1e20])]);
}

#[test]
fn half_an_emoji_does_not_spoil_a_row() {
    let row = r#"{"input":"Done \ud83c","expected":"a","log":{"\ud83c":["\udf89"]}}"#;
    assert_eq!(parsed::<Case>("a.jsonl", row), [case("Done \u{fffd}", "a")]);
    let cell = parsed::<BTreeMap<String, Vec<String>>>("a.tsv", "log\n[\"\\ud83c\"]");
    assert_eq!(cell[0]["log"], ["\u{fffd}"]);
}

#[test]
fn the_agent_is_not_shown_the_answer_that_ends_a_rows_messages() {
    let asked = r#"{"role":"user","content":"2+2?"}"#;
    let row = |last: &str, rest: &str| format!(r#"{{"messages":[{asked},{last}]{rest}}}"#);
    let answer = r#"{"role":"assistant","content":"It is 4."}"#;
    let question = format!("[{asked}]");
    assert_eq!(parsed::<Case>("a.jsonl", row(answer, "")), [case(&question, "It is 4.")]);
    assert_eq!(parsed::<Case>("a.jsonl", row(answer, r#","answer":4"#)), [case(&question, "4")]);
    let call = r#"{"role":"assistant","content":null,"tool_calls":[]}"#;
    refused::<Case>("a.jsonl", row(call, ""), "a.jsonl:1: `messages` ends with neither");
}

#[test]
fn a_table_that_was_saved_by_columns_is_not_one_row() {
    let columns = r#"{"question":{"0":"2+2?","1":"3+3?"},"answer":{"0":"4","1":"6"}}"#;
    refused::<Case>("a.json", columns, "a.json:1: this is a table by columns");
    let row = r#"{"input":{"a":1},"expected":{"a":2}}"#;
    assert_eq!(parsed::<Case>("a.json", row), [case(r#"{"a":1}"#, r#"{"a":2}"#)]);
}

#[test]
fn a_solution_or_an_output_is_the_answer_of_a_row_that_has_no_other() {
    for row in [
        r#"{"problem":"2+2?","solution":"4"}"#,
        r#"{"input":"2+2?","output":"4"}"#,
        r#"{"prompt":"2+2?","completion":"4"}"#,
        r#"{"problem":"2+2?","solution":"Add them.","answer":"4"}"#,
        r#"{"input":"2+2?","output":"5","expected_output":"4"}"#,
    ] {
        assert_eq!(parsed::<Case>("a.jsonl", row), [case("2+2?", "4")], "{row}");
    }
}
