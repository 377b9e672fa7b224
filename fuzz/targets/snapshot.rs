//! What is read as a snapshot can be written and read again, whatever its names and line ends.

#![no_main]

use forge_harness_store::snapshot::Snapshot;
use libfuzzer_sys::fuzz_target;

/// Writing rounds the scores, so it is the second reading that must stay as it is.
fn survives(snapshot: &Snapshot) {
    let read = |text: &str| text.parse::<Snapshot>().unwrap_or_else(|why| panic!("{why}: {text}"));
    let written = snapshot.to_string();
    let again = read(&written);
    assert_eq!(read(&again.to_string()), again, "{written}");
    assert_eq!(read(&format!("\u{feff}{}\r\n", written.replace('\n', "\r\n"))), again);

    let Snapshot { verdict, baseline, candidate, steady, cases, .. } = snapshot;
    assert_eq!((verdict, baseline), (&again.verdict, &again.baseline));
    assert_eq!((candidate, steady), (&again.candidate, &again.steady));
    assert!(cases.keys().eq(again.cases.keys()), "{written}");
    for (before, after) in cases.values().zip(again.cases.values()) {
        let (was, is) = (before.candidate, after.candidate);
        assert_eq!((was.passed, was.trials, before.row), (is.passed, is.trials, after.row));
        assert_eq!(was.erred, is.erred);
        assert!((was.mean - is.mean).abs() <= 1e-4, "{was:?} became {is:?}");
        assert_eq!((before.asked, before.checks.len()), (after.asked, after.checks.len()));
        for (was, is) in before.checks.iter().zip(&after.checks) {
            assert_eq!((&was.stored.id, was.stored.critical), (&is.stored.id, is.stored.critical));
            assert_eq!((was.arguments, was.optional), (is.arguments, is.optional));
        }
    }
}

const HEADER: &str = "forge-harness 1\nverdict hold\ncandidate mine\n";
const LINE: &str = "a | candidate 1/1 | equals 1/1 @any | @00000000000a";

fuzz_target!(|text: &str| {
    // With a start that is right, the input reaches the later parts of the grammar sooner.
    let within_a_line = format!("{HEADER}a | candidate 2/3 {text} | @00000000000a");
    let within_a_check = format!("{HEADER}a | candidate 2/3 | equals {text} @any | @00000000000a");
    for text in [text, &format!("{HEADER}{text}"), &within_a_line, &within_a_check] {
        match text.parse() {
            Ok(snapshot) => survives(&snapshot),
            Err(error) => assert!((1..=text.lines().count() + 1).contains(&error.line)),
        }
    }

    let mut named: Snapshot = format!("{HEADER}{LINE}").parse().unwrap();
    let (_, mut line) = named.cases.pop_first().unwrap();
    line.checks[0].stored.id.name = text.into();
    named.cases.insert(text.into(), line);
    (named.candidate, named.baseline) = (text.into(), Some(text.into()));
    survives(&named);
});
