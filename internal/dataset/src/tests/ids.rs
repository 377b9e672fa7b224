use super::*;
use crate::{Marks, from_values};

#[test]
fn duplicate_and_empty_ids_are_refused() {
    let message = "a.csv:4: the id \"refund\" is already used at a.csv:2";
    refused::<Case>("a.csv", "id,input\nrefund,a\nx,b\nrefund ,c", message);
    let text = "{\"id\":7,\"input\":\"a\"}\n{\"id\":\"7\",\"input\":\"b\"}";
    refused::<Case>("a.jsonl", text, "a.jsonl:2: the id \"7\" is already used at a.jsonl:1");
    refused::<Case>("a.csv", "id,input\n ,a", "a.csv:2: field `id`: the id is empty");
    refused::<Case>("a.json", r#"{"id":null,"input":1}"#, "a.json:1: field `id`: the id is empty");
}

#[test]
fn identical_rows_without_ids_each_become_a_case() {
    let ids = |rows: Vec<Row>| rows.iter().map(|row| row.id().to_owned()).collect::<Vec<_>>();
    let [a, b] = ids(from_values::<Case>(["a", "b"]).unwrap()).try_into().unwrap();
    let repeated = ids(from_values::<Case>(["a", "b", "a", "a"]).unwrap());
    assert_eq!(repeated, [a.clone(), b, format!("{a}-2"), format!("{a}-3")]);

    let folder = tempfile::tempdir().unwrap();
    for name in ["1.jsonl", "2.jsonl"] {
        fs::write(folder.path().join(name), "\"a\"").unwrap();
    }
    let across_files = ids(load::<Case>(folder.path(), "*.jsonl", None).unwrap());
    assert_eq!(across_files, [a.clone(), format!("{a}-2")]);
}

#[test]
fn a_near_miss_of_a_mark_is_refused_unless_the_type_reads_it() {
    #[derive(Debug, serde::Deserialize)]
    struct Flattened {
        #[serde(flatten)]
        _case: Case,
        holdout: Option<bool>,
    }
    for (column, mark) in [
        ("is_critical", "critical"),
        ("Critcal", "critical"),
        ("critical?", "critical"),
        ("isMustPass", "must_pass"),
        ("holdout", "held_out"),
    ] {
        let message = format!("a.csv:2: field `{column}`: this looks like `{mark}`");
        refused::<Case>("a.csv", format!("input,{column}\na,x"), &message);
    }
    let (row, message) = (r#"{"input":"a","is_critical":true}"#, "a.jsonl:1: field `is_critical`");
    refused::<Flattened>("a.jsonl", row, message);
    refused::<serde_json::Value>("a.jsonl", row, message);
    assert_eq!(parsed::<Flattened>("a.csv", "input,holdout\na,x")[0].holdout, Some(true));
    assert_eq!(parsed::<Case>("a.csv", "input,criteria,task,tag\na,b,c,d"), [case("a", "")]);
}

/// Snapshots hold these. If this fails, every user's cases would look edited.
#[test]
fn ids_and_digests_never_change() {
    let text = r#"{"input":{"a":[1.10,"x",null]},"expected":"é","critical":true,"must_pass":true}"#;
    let (id, digest, _) = &seen("a.jsonl", text)[0];
    assert_eq!(format!("{id} {digest}"), "a9c2072c6282 28235a7930c7");
    assert_eq!(from_values::<Case>([("a", "b")]).unwrap()[0].id(), "4db4e22df59b");
}

#[test]
fn the_digest_covers_what_decides_a_verdict() {
    let of =
        |rest: &str| seen("a.jsonl", format!(r#"{{"input":{{"a":1,"b":2}}{rest}}}"#)).remove(0);
    let (id, digest, _) = of("");
    for same in [r#","id":"x""#, r#","tags":["t"]"#, r#","held_out":true"#, r#","critical":0"#] {
        assert_eq!(of(same).1, digest, "{same}");
    }
    for mark in [r#","critical":true"#, r#","must_pass":true"#] {
        assert_eq!(of(mark).0, id);
        assert_ne!(of(mark).1, digest);
    }
    assert_ne!(of(r#","expected":"n""#).1, digest);
    assert_eq!(seen("a.jsonl", r#"{"input": {"b": 2, "a": 1}}"#)[0].1, digest);
    assert_ne!(seen("a.jsonl", r#"{"input":{"a":2,"b":1}}"#)[0].1, digest);
    assert_eq!(seen("a.csv", "input,note\na,"), seen("a.csv", "input\na"));
}

#[test]
fn marks_are_read_as_spreadsheets_write_them() {
    let text = "input,Critical,Must pass,held-out,Tags\na,TRUE,x,1,\"git, dé;git|de\u{301}\"\nb,no,,FALSE,";
    let rows = read::<Case>("a.csv", text).unwrap();
    let tags = vec!["git".to_owned(), "dé".to_owned()];
    assert_eq!(*rows[0].marks(), Marks { critical: true, must_pass: true, held_out: true, tags });
    assert_eq!(*rows[1].marks(), Marks::default());
    refused::<Case>("a.csv", "input,critical\na,high", "a.csv:2: field `critical`: \"high\"");
    refused::<Case>("a.json", r#"{"input":1,"tags":{"a":1}}"#, "a.json:1: field `tags`");
}
