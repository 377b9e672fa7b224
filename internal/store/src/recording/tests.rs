use std::fs;

use forge_harness_core::exchange::Exchange;

use super::*;
use crate::journal::Outcome;

fn case(id: &str) -> RecordedCase {
    let request = format!(r#"{{"system":"{}","question":"{id}"}}"#, "Be brief. ".repeat(1000));
    let exchanges = Exchanges::from_iter([Exchange { request, ..Exchange::default() }]);
    let (problems, question, answer, folder) = Default::default();
    let excerpt = TrialExcerpt { outcome: Outcome::Pass, problems, question, answer, folder };
    let trial = RecordedTrial { scores: Digest::of(id), excerpt, exchanges };
    RecordedCase::new(id.into(), [bar(None); 2], vec![trial; 2])
}

fn written(ids: &[&str]) -> Vec<u8> {
    let mut bytes = Vec::new();
    Recording::write(&mut bytes, Default::default(), ids.iter().map(|id| case(id))).unwrap();
    bytes
}

#[test]
fn a_prompt_is_stored_once() {
    assert!(written(&["a", "b", "c", "d"]).len() < 13_000);
}

#[test]
fn a_file_that_is_cut_anywhere_gives_whole_cases_or_none() {
    let (folder, bytes) = (tempfile::tempdir().unwrap(), written(&["a", "b"]));
    let (path, mut counts) = (folder.path().join("file"), Vec::new());
    for length in (9_900..bytes.len()).step_by(7).chain([bytes.len()]) {
        fs::write(&path, &bytes[..length]).unwrap();
        let Ok(recording) = Recording::open(&path) else { continue };
        let read: Vec<_> = ["a", "b"].iter().filter_map(|id| recording.case(id)).collect();
        for read in &read {
            assert_eq!(read.trials[1].exchanges, case(&read.case).trials[1].exchanges);
        }
        counts.push(read.len());
    }
    counts.dedup();
    assert_eq!(counts, [0, 1, 2]);
}

#[test]
fn the_oldest_recordings_go_unless_one_is_in_use() {
    let shared = tempfile::tempdir().unwrap();
    let folder = RecordingFolder::new(shared.path(), "package", "suite", None);
    let add = |number: u8, in_use: Option<&Path>| {
        std::thread::sleep(Duration::from_millis(5));
        let header = RecordingHeader { files: Some(Digest::of([number])), ..Default::default() };
        folder.add(header, [case("a")].into_iter(), in_use).unwrap();
    };
    add(0, None);
    let (first, _) = folder.list().remove(0);
    (1..12).for_each(|number| add(number, Some(&first)));
    let kept = folder.list().into_iter().filter_map(|(_, header)| header.files);
    assert!(kept.eq([11, 10, 9, 8, 7, 6, 5, 4, 0].map(|number| Digest::of([number]))));
}
