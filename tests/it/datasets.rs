//! Files as people save them and as production logs them, from the disk to the verdict.

use forge_harness::agent::mock::{Answer, Mock};
use forge_harness_tests::{LIVE, Repo, Run, Suite};
use serde_json::json;

use crate::paying::{PAID, once};

/// Runs both agents as echoes, so a case passes when its input survives as its expected value.
fn echo(file: &str, content: &str) -> (Repo, Run) {
    let repo = Repo::new(LIVE);
    repo.write(&format!("tests/{file}"), content);
    repo.write("forge.toml", "reruns = 'off'\nallow_no_passes = true\n");
    let run = repo.test("").baseline("*=echo").candidate("*=echo").run();
    (repo, run)
}

#[track_caller]
fn asks(file: &str, content: &str, input: &str) {
    let (repo, run) = echo(file, content);
    assert_eq!(run.holds().reports("/candidate/score", 1.0).ids(), ["quiz::asks::k1"]);
    assert!(repo.read("calls.log").contains(&format!("candidate {input}\n")));
    let journal = repo.read(&format!("{}/journal.jsonl", run.folder()));
    assert!(journal.lines().all(|line| line.parse::<serde_json::Value>().is_ok()));
}

#[track_caller]
fn refuses(file: &str, content: &str, lines: &[u32]) {
    let (repo, run) = echo(file, content);
    let (at, others) = lines.split_last().unwrap();
    run.is_invalid().says(&format!("tests/{file}:{at}"));
    for line in others {
        let names = |form: String| run.stdout.contains(&form);
        assert!(names(format!("{file}:{line}")) || names(format!("line {line}")), "{run}");
    }
    assert_eq!(repo.take_calls(), [""; 0]);
}

#[test]
fn a_bom_and_crlf_are_no_part_of_a_value() {
    asks("cases.csv", "\u{feff}id,expected,input\r\nk1,hi,hi\r\n", "hi");
    asks("cases.jsonl", "\u{feff}{\"id\":\"k1\",\"input\":\"hi\",\"expected\":\"hi\"}\r\n", "hi");
}

#[test]
fn quoted_cells_and_list_items_keep_their_commas() {
    let header = "id,input,expected,check\n";
    let row = r#"k1,"say ""hi"", 2,500","2,500",contains"#;
    asks("cases.csv", &format!("{header}{row}"), r#"say "hi", 2,500"#);
    asks("cases.csv", &format!(r#"{header}k1,{{"n":1}},{{"n":1}},equals"#), r#"{"n":1}"#);
    let (_, run) = echo("cases.csv", &format!(r#"{header}k1,500,"[""2,500""]",contains_any"#));
    run.holds().reports("/candidate/score", 0.0);
}

#[test]
fn blank_lines_are_skipped_and_a_broken_row_is_named_by_its_line() {
    let csv = "id,input,expected,check\n\nk1,a,a,equals\n";
    asks("cases.csv", csv, "a");
    refuses("cases.csv", &format!("{csv}k2,b,b,equals,extra\n"), &[4]);
    let row = |id| format!(r#"{{"id":"{id}","input":"a","expected":"a"}}"#);
    refuses("cases.jsonl", &format!("{}\n\n{}\n{{\"id\":\n", row("k1"), row("k2")), &[4]);
    refuses("cases.jsonl", &format!("{}\n{{\"input\":\"a\"}}\n", row("k1")), &[2]);
}

#[test]
fn cells_stay_text_and_big_integers_stay_apart() {
    asks("cases.csv", "id,input,expected\nk1,00731,00731\n", "00731");
    let mut rows = "id,input,expected,check\nzeros,731,00731,equals\n".to_owned();
    for check in ["equals", "number", "json_equals"] {
        rows += &format!("{check},9007199254740992,9007199254740993,{check}\n");
    }
    let (_, run) = echo("cases.csv", &rows);
    run.holds().reports("/candidate/score", 0.0);
    assert!(run.case("json_equals").to_string().contains("9007199254740993"));
}

#[test]
fn duplicate_and_empty_ids_are_refused() {
    refuses("cases.csv", "id,input,expected\nrefund,a,a\nb,b,b\nrefund,c,c\n", &[2, 4]);
    let row = |id| format!("{{\"id\":{id},\"input\":\"a\",\"expected\":\"a\"}}\n");
    refuses("cases.jsonl", &(row("7") + &row("\"7\"")), &[1, 2]);
    refuses("cases.jsonl", &(row("7") + &row("\"\"")), &[2]);
}

#[test]
fn only_a_line_feed_ends_a_record() {
    let text = "a\u{2028}b\u{2029}c\u{85}d";
    asks("cases.jsonl", &format!(r#"{{"id":"k1","input":"{text}","expected":"{text}"}}"#), text);
}

#[test]
fn rows_without_ids_keep_their_snapshot_when_reordered_or_joined_by_another() {
    let repo = Repo::new(LIVE);
    repo.write("tests/cases.csv", "input,expected\na,right\nb,right\n").record("");
    repo.write("tests/cases.csv", "Input; Expected\r\nc;right\r\nb;right\r\n;\r\na;right\r\n");
    let run = repo.test("").run();
    assert_eq!(run.holds().report()["changes"]["added"].as_array().unwrap().len(), 1);
}

#[test]
fn a_list_of_messages_in_a_row_is_held_as_a_conversation() {
    let messages = json!([
        {"role": "system", "content": "Answer in digits."},
        {"role": "user", "content": "1+1?"},
        {"role": "assistant", "content": "2"},
        {"role": "user", "content": "2+2?"},
    ]);
    let (repo, mock) = (Repo::new(PAID), Mock::with(|_| Answer::text("4")));
    repo.rows([json!({"input": messages, "ideal": "4"})]);
    once(&repo, &mock).run().holds().reports("/candidate/score", 1.0);
    assert_eq!(mock.requests()[0].json()["messages"], messages);
}

#[test]
fn an_agent_gets_a_logs_history_in_either_format() {
    let function = json!({"name": "track", "arguments": r#"{"order": "0010"}"#});
    let openai = json!([
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "Monday"},
    ]);
    let call = json!({"type": "tool_use", "id": "1", "name": "track", "input": {"order": "0010"}});
    let anthropic = json!([
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Monday"}]},
    ]);
    let rows = [("openai", openai), ("anthropic", anthropic)].map(|(id, calls)| {
        let said = |role, text| json!({"role": role, "content": text});
        let mut messages =
            vec![said("user", "0010"), said("assistant", "Oslo."), said("user", "Since?")];
        messages.extend(calls.as_array().unwrap().clone());
        messages.push(said("assistant", "Monday."));
        json!({"id": id, "messages": messages})
    });
    let run = Repo::new(Suite::new("logs")).rows(rows).test("").run();
    run.promotes().reports("/baseline/score", 0.5);
    run.reports("/candidate/score", 1.0);
}
