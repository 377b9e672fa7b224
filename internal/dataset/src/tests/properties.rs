use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

fn text(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..most)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
}

fn cases(rng: &mut Rng) -> Vec<Case> {
    let pieces = ["a", " ", ",", ";", "\t", "|", "\"", "\n", "\\", "é", "猫", "0", "#", "\u{2028}"];
    let count = rng.usize(1..8);
    let mut cell = |n| format!("{}{n}{}", text(rng, &pieces, 5), text(rng, &pieces, 5));
    (0..count).map(|n| Case { input: cell(format!("<{n}>")), expected: cell("x".into()) }).collect()
}

/// Written by the csv crate, in a style picked at random.
fn sheet(cases: &[Case], rng: &mut Rng) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new()
        .delimiter(b",;\t|"[rng.usize(..4)])
        .quote_style([csv::QuoteStyle::Always, csv::QuoteStyle::Necessary][rng.usize(..2)])
        .terminator([csv::Terminator::CRLF, csv::Terminator::Any(b'\n')][rng.usize(..2)])
        .from_writer(Vec::new());
    let turn = rng.usize(..2);
    let rows = cases.iter().map(|case| [case.input.as_str(), &case.expected]);
    for mut row in [["Input", "EXPECTED"]].into_iter().chain(rows) {
        row.rotate_left(turn);
        writer.write_record(row).unwrap();
    }
    writer.into_inner().unwrap()
}

#[test]
fn rows_survive_any_format_and_order() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let mut cases = cases(rng);
        let mut first = seen("a.json", serde_json::to_string_pretty(&cases).unwrap());
        assert!(first.iter().map(|row| &row.2).eq(&cases), "seed {seed}");
        first.sort_by_key(|row| row.1);

        rng.shuffle(&mut cases);
        let each = |write: &dyn Fn(Value, Value) -> String| {
            let rows = cases.iter().map(|case| write(json!(case.input), json!(case.expected)));
            rows.collect::<String>().into_bytes()
        };
        for (name, bytes) in [
            ("a.csv", sheet(&cases, rng)),
            ("a.jsonl", each(&|i, e| format!("{{\"expected\": {e}, \"input\": {i}}}\r\n"))),
            ("a.toml", each(&|i, e| format!("[[cases]]\ninput = {i}\nexpected = {e}\n"))),
            #[cfg(feature = "yaml")]
            ("a.yaml", each(&|i, e| format!("- input: {i}\n  expected: {e}\n"))),
        ] {
            let mut rows = seen(name, bytes);
            rows.sort_by_key(|row| row.1);
            assert_eq!(rows, first, "{name}, seed {seed}");
        }
    }
}

#[test]
fn any_text_loads_or_is_refused_with_its_file() {
    let pieces = "input|id|tags|\n|\n|\"|,|;|: |=|- | |[|]|{|}|é|1|&a |*a|<<: |\\|sep=|---\n|\
        {\"input\":|input\n";
    let pieces: Vec<_> = pieces.split('|').collect();
    for seed in 0..500 {
        let text = text(&mut Rng::with_seed(seed), &pieces, 12);
        for name in ["a.jsonl", "a.json", "a.csv", "a.yaml", "a.toml"] {
            match read::<Case>(name, &text) {
                Ok(rows) => assert!(rows.iter().all(|row| row.parse::<Case>().is_ok()), "{text:?}"),
                Err(error) => assert!(error.to_string().starts_with(name), "{text:?}: {error}"),
            }
        }
    }
}
