#![expect(dead_code, reason = "the types are only parsed")]

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use super::*;

/// Whether a `T` tells a row from the same row with each `OLD` replaced.
#[track_caller]
fn notices<T: DeserializeOwned>(name: &str, row: &str) -> bool {
    let [old, new] = [row, &row.replace("OLD", "NEW")].map(|it| read::<T>(name, it).unwrap());
    assert_ne!(old[0].full_digest(), new[0].full_digest());
    old[0].digest() != new[0].digest()
}

#[derive(Deserialize)]
struct Inner {
    #[serde(alias = "title")]
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Outer {
    #[serde(alias = "question")]
    input: String,
    count: u32,
    inner: Option<Inner>,
    list: Vec<Inner>,
    map: BTreeMap<String, Inner>,
    keys: BTreeMap<String, IgnoredAny>,
    value: Value,
    text: String,
    #[serde(skip)]
    skipped: String,
}

#[test]
fn a_struct_does_not_read_what_it_has_no_field_for() {
    for row in [
        r#"{"note":"OLD","input":"a"}"#,
        r#"{"OLD":"","input":"","count":null}"#,
        r#"{"skipped":"OLD"}"#,
        r#"{"inner":{"name":"a","note":"\"OLD\""}}"#,
        r#"{"list":[{"name":"a"},{"name":"b","OLD":[1]}]}"#,
        r#"{"map":{"key":{"name":"a","note":"OLD"}}}"#,
    ] {
        assert!(!notices::<Outer>("a.jsonl", row), "{row}");
    }
    assert!(!notices::<Case>("a.csv", "Question,Reviewed by\na,OLD"));
    assert!(!notices::<Outer>("a.toml", "[[cases]]\n[cases.inner]\nname = 'a'\nnote = 'OLD'"));
}

#[test]
fn whatever_a_type_can_read_counts() {
    for row in [
        r#"{"note":"","Question":"OLD"}"#,
        r#"{"inner":{"note":"a","title":"OLD"}}"#,
        r#"{"map":{"OLD":{"name":"a"}}}"#,
        r#"{"keys":{"OLD":1}}"#,
        r#"{"value":{"note":"OLD"}}"#,
        r#"{"text":{"note":"OLD"}}"#,
    ] {
        assert!(notices::<Outer>("a.jsonl", row), "{row}");
    }

    #[derive(Deserialize)]
    struct Flattened {
        input: String,
        #[serde(flatten)]
        rest: BTreeMap<String, String>,
    }
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        One(Outer),
    }
    let row = r#"{"input":"a","note":"OLD"}"#;
    assert!(notices::<Flattened>("a.jsonl", row) && notices::<Untagged>("a.jsonl", row));
    assert!(notices::<Value>("a.jsonl", row));
    assert!(notices::<Box<serde_json::value::RawValue>>("a.jsonl", row));
}

#[test]
fn an_unread_value_leaves_the_digest_of_a_row_without_it_and_the_supplied_id_still_covers_it() {
    let [bare, noted] = [r#""#, r#","note":"n""#].map(|note| {
        let row = format!(r#"{{"critical":true,"inner":{{"name":"a"{note}}}{note}}}"#);
        read::<Outer>("a.jsonl", row).unwrap().remove(0)
    });
    assert_eq!([bare.digest(), noted.digest()], [bare.full_digest(); 2]);
    assert_ne!(bare.id(), noted.id());
}
