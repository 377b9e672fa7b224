use std::fs;

use forge_harness_core::{Message, Transcript};
use forge_harness_gate::{Purpose, Side};
use serde_json::json;

use super::*;

fn trial(answer: &str) -> TrialRecord {
    let mut transcript = Transcript::default();
    transcript.messages.push(Message::assistant(answer));
    let check = Check::passed("fine".into(), "fine".into(), Digest::default());
    let trial = json!({
        "case": "a", "side": Side::Candidate, "number": 0, "purpose": Purpose::Screen,
        "outcome": Outcome::Pass, "score": 1.0, "checks": [[1, check]], "transcript": transcript,
    });
    serde_json::from_value(trial).unwrap()
}

fn create(path: &Path) -> JournalWriter {
    JournalWriter::create(path, &JournalHeader::new("r", "s", None, "c")).unwrap()
}

#[test]
fn trials_come_back_whole_and_a_torn_line_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal.jsonl");
    let writer = create(&path);
    let trials = [trial("one\n\u{2028}\u{85}"), trial("two")];
    let offsets = trials.each_ref().map(|trial| writer.append(trial).unwrap());
    File::options().append(true).open(&path).unwrap().write_all(b"{\"case\":").unwrap();

    let read: Vec<_> = Journal::open(&path).unwrap().map(Result::unwrap).collect();
    assert_eq!(read, offsets.into_iter().zip(trials.clone()).collect::<Vec<_>>());
    assert_eq!(Journal::open(&path).unwrap().trial(offsets[1]).unwrap(), trials[1]);
}

#[test]
fn a_reader_goes_on_when_a_torn_line_is_finished() {
    let file = tempfile::NamedTempFile::new().unwrap();
    create(file.path());
    let mut journal = Journal::open(file.path()).unwrap();
    let mut end = File::options().append(true).open(file.path()).unwrap();
    end.write_all(&serde_json::to_vec(&trial("late")).unwrap()).unwrap();
    assert!(journal.next().is_none());
    end.write_all(b"\n").unwrap();
    assert_eq!(journal.next().unwrap().unwrap().1, trial("late"));
}

#[test]
fn only_trivial_trials_wait_to_be_written() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let writer = create(file.path());
    let written = || Journal::open(file.path()).unwrap().count();
    for _ in 0..1010 {
        writer.append(&trial("free")).unwrap();
    }
    assert_eq!(written(), 999);
    let mut paid = trial("paid");
    paid.transcript.calls.push(Default::default());
    let offset = writer.append(&paid).unwrap();
    assert_eq!(written(), 1011);
    assert_eq!(Journal::open(file.path()).unwrap().trial(offset).unwrap(), paid);
}

#[test]
fn a_newer_format_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "{\"format\":2}\n").unwrap();
    let error = Journal::open(file.path()).unwrap_err().to_string();
    assert!(error.contains("format 2 needs a newer forge-harness"), "{error}");
}
