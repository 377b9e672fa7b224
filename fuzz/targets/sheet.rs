//! Any cells come back from a sheet as they were written, and any file loads or is refused.

#![no_main]

use std::{collections::BTreeMap, fs, sync::LazyLock};

use forge_harness_dataset::{self as dataset, Case, DatasetError, Row};
use libfuzzer_sys::fuzz_target;
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());
const FILE: &str = "cases.csv";

fn load(bytes: impl AsRef<[u8]>) -> Result<Vec<Row>, DatasetError> {
    // Some file systems wait for the disk when a file is overwritten.
    let path = FOLDER.path().join(FILE);
    let _ = fs::remove_file(&path);
    fs::write(path, bytes).unwrap();
    dataset::load::<Case>(FOLDER.path(), FILE, None)
}

/// The id, digest and case of each row. Loading has checked that every row is a case.
fn cases(rows: Vec<Row>) -> Vec<(String, Case)> {
    rows.iter()
        .map(|row| (format!("{} {}", row.id(), row.digest()), row.parse().unwrap()))
        .collect()
}

fuzz_target!(|bytes: &[u8]| {
    let loaded = load(bytes).map(cases).ok();
    type Map = BTreeMap<String, String>;
    for row in dataset::load::<Map>(FOLDER.path(), FILE, None).unwrap_or_default() {
        row.parse::<Map>().unwrap();
    }

    let Ok(text) = str::from_utf8(bytes) else { return };
    if text.contains(['\r', '\0']) || text.starts_with('\u{feff}') {
        return;
    }
    let as_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(load(as_on_windows).map(cases).ok(), loaded);

    // The text as two cells, between two plain rows.
    let (input, expected) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let (input, expected) = (format!("Q{input}"), format!("A{expected}"));
    let written = [("first", "1"), (&input, &expected), ("last", "3")];
    let delimiter = [",", ";", "\t", "|"][text.len() % 4];
    let line = |cells: (&str, &str)| {
        let cells = <[_; 2]>::from(cells).map(|cell| format!("\"{}\"", cell.replace('"', "\"\"")));
        cells.join(delimiter) + "\n"
    };
    let sheet = line(("input", "expected")) + &written.map(line).concat();
    let read = cases(load(&sheet).unwrap_or_else(|why| panic!("{why}: {sheet:?}")));
    let read: Vec<_> = read.iter().map(|(_, case)| (&*case.input, &*case.expected)).collect();
    assert_eq!(read, written, "{sheet:?}");
});
