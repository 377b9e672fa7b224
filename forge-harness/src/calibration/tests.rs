use std::{cell::Cell, fs, future, rc::Rc};

use forge_harness_core::bound::upper_bound;
use serde_json::{Value, json};

use super::*;
use crate::score::{ScoreError, Scoring, contains, custom};

fn on<T: DeserializeOwned>(lines: &str, sample: impl FnMut(T) -> Sample) -> Calibration {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("labelled.jsonl");
    fs::write(&file, lines).unwrap();
    calibrate(file.to_str().unwrap(), sample).unwrap()
}

/// JSONL with the given number of each kind of row. Every row gets an id of its own.
fn rows(header: &str, kinds: &[(usize, &str)]) -> String {
    let rows = kinds.iter().flat_map(|&(count, row)| vec![row; count]).enumerate();
    let line = |(id, row): (usize, &str)| {
        let mut fields: Value = header.split(',').zip(row.split(',')).collect();
        fields["id"] = id.into();
        format!("{fields}\n")
    };
    rows.map(line).collect()
}

fn says_yes(kinds: &[(usize, &str)]) -> Calibration {
    on(&rows("output,good", kinds), |row: Labelled| {
        Sample::new(contains("yes"), &row.reply(), row.good)
    })
}

#[track_caller]
fn assert_close<const N: usize>(found: [f64; N], expected: [f64; N]) {
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
}

#[test]
fn the_figures_are_those_of_the_textbook() {
    let it = says_yes(&[(20, "yes,true"), (5, "no,true"), (10, "yes,false"), (15, "no,false")]);
    let figures = [it.accuracy(), it.precision(), it.recall(), it.f1(), it.kappa()];
    assert_close(figures, [0.7, 17.0 / 24.0, 0.7, 23.0 / 33.0, 0.4]);
    assert_eq!((it.false_objections().rate(), it.confusion("bad", "good")), (0.2, 10));
    let report = it.to_string();
    assert!(report.contains("good                  20       5       0"), "{report}");
    assert!(report.contains("labelled.jsonl:21: labelled good, scored bad: not found"), "{report}");
}

#[test]
fn the_upper_bound_is_exact() {
    // From scipy: beta.ppf(0.95, count + 1, of - count).
    let bounds = [(0, 598), (0, 597), (5, 25), (5000, 100_000), (3, 3), (0, 0)];
    assert_close(
        bounds.map(|(count, of)| upper_bound(count, of, 0.95)),
        [0.0049971, 0.0050054, 0.3754051, 0.0511483, 1.0, 1.0],
    );
}

#[test]
fn a_scorer_that_breaks_is_counted_against() {
    let lines = rows("output,good", &[(2, "yes,true"), (1, "down,true"), (1, "down,false")]);
    let it = on(&lines, |row: Labelled| {
        let down = || ScoreError::unavailable("the judge is down");
        let judge = custom("judge", |reply| (reply.text == "yes").then_some(true).ok_or_else(down));
        Sample::new(judge, &row.reply(), row.good)
    });
    assert_eq!((it.samples(), it.errors(), it.accuracy()), (4, 2, 0.5));
    assert_eq!((it.false_objections().count, it.false_objections().of), (1, 3));
    assert!(it.to_string().contains("error: check `judge`: the judge is down"), "{it}");
}

#[test]
fn a_file_with_one_label_proves_nothing() {
    assert_eq!(says_yes(&[(9, "yes,true")]).kappa(), 0.0);
    let objections = says_yes(&[(9, "no,false")]).false_objections();
    assert_eq!((objections.rate(), objections.upper_bound()), (1.0, 1.0));
}

#[test]
fn async_scorers_wait_together_up_to_a_limit() {
    let (waiting, most) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(0)));
    let it = on(&rows("output,good", &[(40, "yes,true")]), |row: Labelled| {
        let slow = custom("slow", |_| {
            let (waiting, most) = (waiting.clone(), most.clone());
            Scoring::later(async move {
                waiting.set(waiting.get() + 1);
                most.set(most.get().max(waiting.get()));
                tokio::time::sleep(std::time::Duration::from_millis(1)).await;
                waiting.set(waiting.get() - 1);
                true
            })
        });
        Sample::new(slow, &row.reply(), row.good)
    });
    assert_eq!((it.samples(), it.accuracy(), most.get()), (40, 1.0, IN_FLIGHT));
}

#[test]
fn a_classifier_is_measured_on_every_label() {
    #[derive(Deserialize)]
    struct Row {
        label: String,
        said: String,
    }
    let kinds = [(3, "valid,valid"), (1, "valid,tool"), (2, "tool,tool"), (2, "args,tool")];
    let it = on(&rows("label,said", &kinds), |row: Row| {
        Sample::classified(future::ready(Ok(row.said)), &row.label, "valid")
    });
    assert_eq!(it.labels(), ["good", "args", "tool"]);
    assert_close([it.precision(), it.recall(), it.kappa()], [1.4 / 3.0, 1.75 / 3.0, 3.0 / 7.0]);
    assert_eq!(it.false_objections().rate(), 0.25);
}

#[test]
fn a_stored_calibration_rests_on_its_counts_and_a_newer_one_is_refused() {
    let it = says_yes(&[(3, "yes,true"), (1, "no,true")]).of("sha256:ab");
    let mut stored = serde_json::to_value(&it).unwrap();
    assert_eq!(stored["figures"]["false_objections"], 1);
    stored["figures"]["false_objections"] = 0.into();
    assert_eq!(serde_json::from_value::<Calibration>(stored).unwrap(), it);
    let newer = serde_json::from_value::<Calibration>(json!({"format": 2})).unwrap_err();
    assert!(newer.to_string().contains("format 2"), "{newer}");
}

#[test]
fn a_row_can_be_a_recorded_conversation_or_hold_one_with_its_expected_calls() {
    use crate::score::{ExpectedCall, called, calls_exactly};
    use forge_harness_agent::Recorded;

    #[derive(Deserialize)]
    struct Row {
        messages: Recorded,
        calls: Vec<ExpectedCall>,
    }
    let made = json!({"type": "tool_use", "id": "a", "name": "get", "input": {"id": "0010"}});
    let line = json!({
        "messages": [{"role": "user", "content": "Go"}, {"role": "assistant", "content": [made]}],
        "calls": [{"name": "get", "arguments": {"id": {"$one_of": ["0010"]}}}],
    })
    .to_string();
    let whole = on(&line, |log: Recorded| Sample::new(called("get"), &log.reply(), true));
    let field =
        on(&line, |row: Row| Sample::new(calls_exactly(row.calls), &row.messages.reply(), true));
    assert_eq!((whole.accuracy(), field.accuracy()), (1.0, 1.0));
}
