use super::*;

#[test]
fn a_byte_order_mark_and_crlf_leave_no_trace() {
    for (name, text) in [
        ("a.csv", "\u{feff}id,input\r\nk1,hi\r\n"),
        ("a.jsonl", "\u{feff}{\"id\":\"k1\",\"input\":\"hi\"}\r\n"),
    ] {
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(seen(name, text), seen("a.csv", "id,input\nk1,hi"));
        assert_eq!(seen(name, utf16), seen(name, text));
    }
}

#[test]
fn other_encodings_need_the_option() {
    let bytes = b"input\nplain\ncaf\xe9\n";
    let message = read::<Case>("a.csv", bytes).unwrap_err().to_string();
    assert!(message.starts_with("a.csv:3: ") && message.contains("encoding = \""), "{message}");
    refused::<Case>("a.csv", b"i\0n\0", "a.csv:1: this is not UTF-8");

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.csv"), bytes).unwrap();
    let rows = load::<Case>(folder.path(), "a.csv", Some("windows-1252")).unwrap();
    assert_eq!(rows[1].parse(), Ok(case("café", "")));
    let error = load::<Case>(folder.path(), "a.csv", Some("ansi")).unwrap_err();
    assert!(error.to_string().contains("is not an encoding"));
}

#[test]
fn a_glob_is_sorted_and_brackets_in_paths_are_found() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("repo [old]");
    fs::create_dir_all(root.join("data")).unwrap();
    for (name, id) in [("b[1].csv", "b"), ("a.csv", "a"), ("._a.csv", "x"), ("c.tsv", "a")] {
        fs::write(root.join("data").join(name), format!("id,input\n{id},hi")).unwrap();
    }
    let places = |pattern| {
        let rows = load::<Case>(&root, pattern, None).map_err(|error| error.to_string())?;
        Ok::<_, String>(rows.iter().map(|row| row.place().to_string()).collect::<Vec<_>>())
    };
    assert_eq!(places("data/*.csv").unwrap(), ["data/a.csv:2", "data/b[1].csv:2"]);
    assert_eq!(places("data/b[1].csv").unwrap(), ["data/b[1].csv:2"]);
    assert_eq!(
        places("**/*sv").unwrap_err(),
        "data/c.tsv:2: the id \"a\" is already used at data/a.csv:2"
    );
    assert!(places("data/*.json").unwrap_err().starts_with("data/*.json: no file matches"));
    assert!(places("data").unwrap_err().contains("data/*.jsonl"));
}

#[test]
fn an_empty_dataset_is_refused() {
    for (name, text) in [("a.jsonl", "\n"), ("a.json", "[]"), ("a.csv", "input\n"), ("a.toml", "")]
    {
        refused::<Case>(name, text, &format!("{name}: the dataset has no rows"));
    }
    assert!(crate::from_values::<Case>([""; 0]).is_err());
}

#[test]
fn input_past_a_limit_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    fs::File::create(folder.path().join("a.csv")).unwrap().set_len(257 << 20).unwrap();
    let error = load::<Case>(folder.path(), "a.csv", None).unwrap_err();
    assert_eq!(error.to_string(), "a.csv: the file is larger than the limit of 256 MiB");

    let many = "1\n".repeat(1_000_001);
    refused::<Case>(
        "a.csv",
        format!("input\n{many}"),
        "a.csv: the dataset has more than the limit",
    );
    let long = format!("input\n{}", "x".repeat(17 << 20));
    refused::<Case>("a.csv", long, "a.csv:2: field `input`: the row is larger than the limit");
    let deep = format!("{{\"input\":{}{}}}", "[".repeat(5_000), "]".repeat(5_000));
    refused::<Case>("a.jsonl", deep, "a.jsonl:1: field `input`: nested deeper than the limit");
}

#[cfg(not(feature = "yaml"))]
#[test]
fn yaml_names_its_feature() {
    refused::<Case>("a.yml", "- hi", "a.yml: YAML needs a cargo feature");
}
