//! A change pays for the cases that it reaches.

use std::fs;

use forge_harness_tests::Repo;
use serde_json::json;

use super::{
    Git,
    desk::{BROKEN_PARSING, Day, Desk, PARSING, RATES, reached},
};

const RECORDINGS: &str = ".forge/recordings/desk-suite.desk";
const COMMITTED: &str = "tests/snapshots/desk.recording.jsonl";

fn refactor(desk: &Desk) -> &Desk {
    desk.edit("tools.py", "def stock", "# Tidier.\ndef stock");
    desk
}

/// Asserts that the change reaches no case, without a key.
#[track_caller]
fn assert_free(desk: &Desk) {
    let (run, calls) = desk.count(desk.without_key().env("FORGE_AGAINST", "main"));
    run.holds().says("the change reaches no case").reports("/spend/calls", 0);
    assert_eq!(calls, 0);
}

#[test]
fn a_change_runs_live_only_the_cases_that_it_reaches() {
    let desk = Desk::new("reach", &RATES);
    assert_free(refactor(desk.record_and_branch()));
    desk.judge().run().reports("/base/status", "not_run");
    let (run, live) = desk.count(desk.test());
    assert!(reached(run.holds()).len() == 10 && live >= 30, "a plain run is live\n{run}");

    desk.edit("tools.py", "sunny", "fair");
    let (run, calls) = desk.count(desk.judge());
    run.holds().says("9 of 10 cases replay").says("request 2 differs in messages[3].content");
    // Two calls in each of four trials, less the one that the first trial replays.
    assert_eq!((reached(&run), calls), (vec![3], 7));
    let keyless = desk.without_key().env("FORGE_AGAINST", "main").run();
    keyless.is_invalid().says("- 3: sunny").says("+ 3: fair");

    desk.edit("tools.py", "fair", "broken");
    let run = desk.judge().run();
    run.rejects().reports("/regressions", ["asks::c3"]).says("+ 3: broken");
    assert!(run.case("asks::c3")["evidence"]["sent"].as_str().unwrap().contains("Be brief."));
    assert!(desk.read(&format!("{}/report.md", run.folder())).contains("```diff\n- 3: sunny\n"));

    desk.revert().write("parsing.py", BROKEN_PARSING);
    let run = desk.judge().run();
    run.rejects().says("3 regressions").says("the same requests and replies give another result");
    assert_eq!(reached(&run), [0, 1, 2]);

    desk.revert().write("prompt.txt", "Be short.");
    let run = desk.judge().run();
    run.holds().says("no case replays").says("request 1 differs in messages[0].content");
}

#[test]
fn a_run_on_a_clean_commit_leaves_as_many_trials_as_screening_takes() {
    let desk = Desk::new("clean", &RATES);
    desk.rows(
        (0..8).map(|case| json!({"id": format!("c{case}"), "input": format!("{case} 1 weather?")})),
    );
    desk.commit().record_and_branch().git("checkout --quiet main");
    fs::remove_dir_all(desk.path(".forge")).unwrap();
    let (run, first) = desk.count(desk.test());
    run.holds().reports("/candidate/trials", 8);
    desk.write("NOTES.md", "Merged.").commit();
    let (run, second) = desk.count(desk.test());
    assert!(first >= 32 && second <= 16, "{first} and {second} calls\n{run}");

    desk.git("checkout --quiet -b next");
    assert_free(refactor(&desk));
    // One trial a case would miss about half of them.
    desk.edit("tools.py", "sunny", "broken");
    assert!(reached(desk.judge().run().rejects()).len() >= 6);
}

#[test]
fn a_recording_of_another_commit_counts_only_where_the_base_replays_it() {
    let desk = Desk::new("older", &[1.0; 6]);
    desk.write("parsing.py", BROKEN_PARSING).commit().test().run().is_invalid();
    desk.write("parsing.py", PARSING).commit().git("checkout --quiet -b change");

    // With no snapshot, only the base knows that the three cases were mended.
    desk.write("parsing.py", BROKEN_PARSING);
    let run = desk.judge().run();
    run.rejects().says("3 regressions");
    assert_eq!(reached(&run), [0, 1, 2]);
}

#[test]
fn a_recording_that_is_missing_cut_short_old_or_of_another_model_only_costs_calls() {
    let desk = Desk::new("spoilt", &RATES);
    desk.record_and_branch().write("parsing.py", BROKEN_PARSING);
    let files = fs::read_dir(desk.path(RECORDINGS)).unwrap().map(|file| file.unwrap().path());
    let file = files.max().unwrap();
    let whole = fs::read_to_string(&file).unwrap();
    let judge = |text: &str, variable, value| {
        fs::write(&file, text).unwrap();
        let run = desk.judge().env(variable, value).run();
        run.rejects().says("3 regressions");
        reached(&run).len()
    };
    let cut = whole.find(r#"{"case":"asks::c6""#).unwrap() + 99;
    assert_eq!(judge(&whole, "UNUSED", ""), 3);
    assert_eq!(judge(&whole[..cut], "UNUSED", ""), 7);
    assert_eq!(judge("", "UNUSED", ""), 10);
    assert_eq!(judge(&whole.replace("choices", "choic"), "UNUSED", ""), 10);
    assert_eq!(judge(&whole.replacen(r#""format":1"#, r#""format":9"#, 1), "UNUSED", ""), 10);
    assert_eq!(judge(&whole, "FORGE_RECORDINGS_EXPIRY", "1ms"), 10);
    assert_eq!(judge(&whole, "FORGE_RECORDINGS", "off"), 10);
    assert_eq!(judge(&whole, "MODEL", "large"), 10);
    // It has four trials of a case, and this effort takes six. The case that never passes takes one.
    assert!(judge(&whole, "FORGE_EFFORT", "thorough") >= 9);
}

#[test]
fn a_recording_of_a_bad_spell_hides_no_break() {
    let desk = Desk::new("spell", &[1.0; 6]);
    desk.rows((0..6).map(|case| json!({"id": format!("c{case}"), "input": format!("{case} 1 -")})));
    desk.commit().record_and_branch().git("checkout --quiet main");
    let files = fs::read_dir(desk.path(RECORDINGS)).unwrap().map(|file| file.unwrap().path());
    files.for_each(|file| fs::remove_file(file).unwrap());
    // Each case passes its one trial of screening, and then fails those that are added.
    desk.set_day(Day { bad_spell: 6..usize::MAX, ..Day::default() }).test().run().holds();

    desk.set_day(Day::default()).git("checkout --quiet -b next");
    desk.write("parsing.py", BROKEN_PARSING).judge().run().rejects().says("3 regressions");
}

#[test]
fn a_recording_that_git_tracks_counts_only_where_the_base_replays_it() {
    let desk = Desk::new("tracked", &RATES);
    desk.test().run().is_invalid();
    desk.git("checkout --quiet -b change");
    refactor(&desk).judge().run().holds().reports("/base/status", "not_run");
    desk.git(&format!("add --force {RECORDINGS}"));
    desk.judge().run().holds().reports("/base/status", "ran").reports("/spend/calls", 0);
}

#[test]
fn a_field_that_a_provider_may_refuse_reaches_every_case() {
    let desk = Desk::new("fields", &RATES);
    desk.record_and_branch().edit(
        "worker.py",
        r#""user":"#,
        r#""stream_options": {"a": 1}, "user":"#,
    );
    desk.judge().run().says("no case replays").says("differs in stream_options.a");
}

#[test]
fn an_agent_that_recovers_from_a_refused_prompt_is_replayed() {
    let desk = Desk::new("recovers", &RATES);
    let too_long = r#"    try: complete([{"role": "user", "content": "too long"}])
    except KeyError: pass
    system ="#;
    desk.edit("worker.py", "    system =", too_long);
    assert_free(refactor(desk.commit().record_and_branch()));
}

#[test]
fn a_run_whose_answers_name_their_folder_can_be_resumed_after_an_edit() {
    let desk = Desk::new("named", &RATES);
    desk.edit("worker.py", r#"reply["content"])"#, r#"reply["content"]) + " " + turn["dir"]"#);
    desk.commit().record_and_branch();
    desk.test().env("FORGE_BUDGET_CALLS", "8").run().is_invalid().says("budget");
    refactor(&desk).test().env("FORGE_RESUME", "last").run().holds().says("resuming");
}

#[test]
fn folders_and_masked_text_make_no_difference_and_tools_and_judges_are_replayed() {
    let desk = Desk::new("masks", &RATES);
    desk.rows([
        json!({"id": "c0", "input": "0 1 note"}),
        json!({"id": "c1", "input": "1 1 -", "judged": true}),
    ]);
    desk.write("prompt.txt", "It is {today}, in {here}. Work in {folder}");
    desk.test().env("INSTA_UPDATE", "always").env("TODAY", "2031-01-01").run().exits(0);
    refactor(desk.commit()).git("checkout --quiet -b change");
    let judge = || desk.count(desk.judge().env("TODAY", "2031-01-02"));
    judge().0.holds().says("no case replays").says("- It is 2031-01-01, in <package folder>.");

    desk.write("forge.toml", r"mask = ['\d{4}-\d\d-\d\d']");
    let (run, calls) = judge();
    // The recording is of uncommitted files, so the base has had to replay it too.
    run.holds().reports("/base/status", "ran");
    assert_eq!(calls, 0, "{run}");
    desk.edit("tools.py", r#""noted")"#, r#""noted"); item = "elsewhere""#);
    assert_eq!(reached(&judge().0), [0]);

    for (mask, why) in [("'('", "unclosed group"), ("'x*'", "matches every text")] {
        desk.write("forge.toml", format!("\nmask = [{mask}]"));
        judge().0.is_invalid().says("forge.toml:2: bad `mask`").says(why);
    }
}

#[test]
fn an_agent_whose_calls_are_not_seen_is_never_taken_as_unchanged() {
    let desk = Desk::new("unseen", &RATES);
    desk.edit(
        "worker.py",
        "    system =",
        "    if turn['input'][0] == '0': return 'right'\n    system =",
    );
    refactor(desk.commit().record_and_branch());
    assert_eq!(reached(desk.judge().run().holds()), [0]);
}

#[test]
fn a_case_that_is_marked_since_it_was_recorded_is_held_to_its_mark() {
    let desk = Desk::new("marked", &RATES);
    desk.test().run().is_invalid();
    desk.git("checkout --quiet -b change");
    for (mark, why) in
        [("critical", "1 critical failure"), ("must_pass", "1 must_pass case broken")]
    {
        desk.revert().edit("tests/cases.jsonl", r#""c8","#, &format!(r#""c8","{mark}":true,"#));
        desk.judge().run().rejects().says(why);
    }
}

#[test]
fn a_committed_recording_changes_only_where_the_agent_does() {
    let desk = Desk::new("committed", &RATES);
    desk.write("forge.toml", "recordings = 'git'").record_and_branch();
    let record = |repo: &Repo| {
        desk.test().env("INSTA_UPDATE", "always").run().holds();
        repo.read(COMMITTED)
    };
    let before = desk.read(COMMITTED);
    assert!(!before.contains("made-up-key"));
    assert_eq!(record(refactor(&desk)), before);
    fs::remove_dir_all(desk.path(".forge")).unwrap();
    assert_free(&desk);

    let after = record(desk.edit("tools.py", "sunny", "fair"));
    let changed = before.lines().zip(after.lines()).filter(|(before, after)| before != after);
    assert_eq!(Vec::from_iter(changed.map(|(line, _)| &line[9..17])), ["asks::c3"]);
    // The change's own recording says nothing about the base.
    fs::remove_dir_all(desk.path(".forge")).unwrap();
    assert_eq!(reached(&desk.judge().run()), [3]);
}

#[test]
fn a_run_with_replays_can_be_resumed_and_rescored() {
    let desk = Desk::new("resumed", &RATES);
    desk.record_and_branch().edit("tools.py", "3 left", "broken");
    desk.judge().env("FORGE_BUDGET_CALLS", "6").run().is_invalid().says("budget");
    let run = desk.judge().env("FORGE_RESUME", "last").run();
    run.rejects().says("resuming").reports("/regressions", ["asks::c4", "asks::c5"]);
    assert_eq!(reached(&run), [4, 5]);
    let (rescored, calls) = desk.count(desk.judge().env("FORGE_RESCORE", "last"));
    assert_eq!((rescored.rejects().case("asks::c4")["red"].clone(), calls), (json!(true), 0));
}
