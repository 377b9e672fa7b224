//! Checks that are easy to get wrong, from the row to the report.

use forge_harness_tests::{LIVE, Repo, Run};
use serde_json::json;

/// Runs a case for each check, expected value and answer. Their ids are their positions.
fn score(rows: &[(&str, &str, &str)]) -> Run {
    let repo = Repo::new(LIVE);
    repo.rows(rows.iter().enumerate().map(|(id, (check, expected, answer))| {
        json!({"id": id, "check": check, "expected": expected, "input": answer})
    }));
    repo.write("forge.toml", "reruns = 'off'\ntrial_retries = 0\nallow_no_passes = true\n");
    repo.test("").baseline("*=echo").candidate("*=echo").run()
}

#[track_caller]
fn scores(rows: &[(&str, &str, &str, f64)]) -> Run {
    let run = score(&Vec::from_iter(rows.iter().map(|row| (row.0, row.1, row.2))));
    for (id, row) in rows.iter().enumerate() {
        let found = run.holds().case(&id.to_string())["candidate"]["score"].as_f64().unwrap();
        assert!((found - row.3).abs() < 1e-6, "{row:?} scored {found}");
    }
    run
}

fn problem<'a>(run: &'a Run, id: &str) -> &'a str {
    run.case(id)["evidence"]["candidate"]["problems"][0].as_str().unwrap()
}

#[test]
fn numbers_are_compared_as_numbers() {
    let run = scores(&[
        ("number", "7", "Total: 47", 0.0),
        ("number", "7", "70", 0.0),
        ("number", "7", "0.7", 0.0),
        ("number", "-8", "8", 0.0),
        ("number", "4200", "$4,200", 1.0),
        ("number", "4200", "4200.00", 1.0),
        ("number", "4200", "(4200)!", 1.0),
        ("number", "35", "From 12 we get 35%", 1.0),
        ("number", "12", "From 12 we get 35%", 0.0),
    ]);
    assert!(problem(&run, "0").contains("found 47"), "{run}");
}

#[test]
fn an_empty_answer_fails_and_an_empty_check_is_an_error() {
    scores(&[
        ("equals", "Oslo", "", 0.0),
        ("contains", "Oslo", "", 0.0),
        ("equals", "a", "a", 1.0),
        ("equals", "b", "b", 1.0),
        ("equals", "c", "c", 1.0),
    ]);
    score(&[("contains", "", "Oslo")]).is_invalid().says("empty");
    score(&[("nothing", "Oslo", "Oslo")]).is_invalid().says("nothing");
}

#[test]
fn text_is_normalized_and_never_stripped() {
    scores(&[
        ("equals", "Z\u{fc}rich", "Zu\u{308}rich", 1.0),
        ("equals", "Z\u{fc}rich", "Zurich", 0.0),
        ("token_f1", "東京", "東京", 1.0),
        ("token_f1", "東京", "大阪", 0.0),
    ]);
}

#[test]
fn json_is_compared_by_structure_and_unwrapped_only_where_need_be() {
    let (two, fenced) = (r#"{"n":2}"#, "```json\n{\"n\":2}\n```");
    let tricky = r#"{"s":"a,] <think>b</think>"}"#;
    let run = scores(&[
        ("json_equals", r#"{"x":{"y":[1]}}"#, r#"{"x":{"y":[2]}}"#, 0.0),
        ("json_equals", r#"{"x":1,"y":[]}"#, r#"{"y":[],"x":1.0}"#, 1.0),
        ("json_equals", two, "null", 0.0),
        ("json_equals", two, &format!("<think>maybe {{\"n\":1}}</think>\n{fenced}"), 1.0),
        ("json_equals", two, &format!("maybe {{\"n\":1}}</think>\n{fenced}"), 1.0),
        ("json_equals", tricky, tricky, 1.0),
        ("valid_json", "-", fenced, 0.0),
    ]);
    assert!(problem(&run, "0").contains("x.y[0]"), "{}", problem(&run, "0"));
}

#[test]
fn not_inverts_a_score_but_neither_an_error_nor_a_missed_deadline() {
    scores(&[("not_graded", "-", "0.8", 0.2)]).reports_case("0", "/candidate/passed", 0);
    score(&[("not_judge", "-", "hello")]).is_invalid().says("500");

    let repo = Repo::with_cases(LIVE, "a:check=not_contains:expected=rude");
    repo.write("forge.toml", "reruns = 'off'\ntimeout = '2s'\n");
    repo.test("").candidate("a=hang").run().rejects().reports_case("a", "/candidate/score", 0.0);
}

#[test]
fn a_score_that_is_no_number_is_an_error_and_never_counts_as_0() {
    for bad in ["NaN", "inf"] {
        let run = score(&["0.9", bad, "0.7"].map(|answer| ("graded", "-", answer)));
        run.is_invalid().says("2 of 3 cases measured").reports_case("1", "/candidate/score", ());
        run.reports("/candidate/score", ()).reports_case("2", "/candidate/passed", 1);
    }
}
