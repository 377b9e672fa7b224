//! libtest's command line and output.

use forge_harness_tests::{LIVE, Repo};
use serde_json::{Value, json};

fn repo() -> Repo {
    Repo::with_cases(LIVE, "git sql sqlite")
}

#[test]
fn it_prints_a_line_a_case_and_then_the_verdict() {
    let lines = "running 5 tests
test quiz::asks::git ... ok
test quiz::asks::sql ... ok
test quiz::asks::sqlite ... ok
test quiz::costly ... ignored (costs money)
test verdict ... ok";
    repo().cargo("test").run().holds().says(lines).says("4 passed; 0 failed; 1 ignored");
}

#[test]
fn filters_select_cases() {
    let repo = repo();
    for (words, selected) in [
        ("sql", "sql sqlite"),
        ("git sqlite", "git sqlite"),
        ("--exact quiz::asks::sql", "sql"),
        ("--exact quiz::asks", "git sql sqlite"),
        ("--skip sqlite --skip git", "sql"),
        ("--exact --skip quiz::asks::sql", "git sqlite"),
        ("--ignored", "costly"),
        ("--include-ignored", "git sql sqlite costly"),
    ] {
        let run = repo.test(words).run();
        let ids = run.holds().reports("/partial", true).ids();
        let rows: Vec<_> = ids.iter().filter_map(|id| id.rsplit("::").next()).collect();
        assert_eq!(rows.join(" "), selected, "{words}");
        assert_eq!(repo.take_calls().len(), (1 + 3) * rows.len(), "{words}");
    }
    repo.test("git").run().says("3 filtered out");
    repo.test("verdict").run().holds().reports("/partial", false);
}

#[test]
fn what_selects_nothing_passes_without_a_call() {
    let repo = repo();
    for words in ["test nothing", "test -- --exact sql", "test -- --bench"] {
        repo.cargo(words).candidate("*=wrong").run().exits(0).says(" 0 passed; 0 failed");
    }
    assert_eq!(repo.take_calls(), [""; 0]);
}

#[test]
fn list_names_the_cases_and_runs_nothing() {
    let repo = repo();
    let listed = |words| repo.cargo("test -- --list").args(words).run().exits(0).stdout.clone();
    let sql = "quiz::asks::sql: test\nquiz::asks::sqlite: test\n";
    let all = format!("quiz::asks::git: test\n{sql}quiz::costly: test\nverdict: test\n");
    assert_eq!(listed("--format terse"), all);
    assert!(listed("sql").starts_with(sql));
    assert!(listed("--ignored").starts_with("quiz::costly: test\n"));
    assert_eq!(repo.take_calls(), [""; 0]);
    repo.cases("a a").test("--list").run().exits(2);
}

#[test]
fn what_agents_print_is_captured_unless_asked_for() {
    let repo = repo();
    let chatty = |words| repo.test(words).candidate("git=print").run();
    let run = chatty("");
    run.holds().omits("chatter");
    assert!(repo.read(&format!("{}/output.log", run.folder())).contains("chatter on stderr"));
    for flag in ["--no-capture", "--nocapture", "--show-output"] {
        chatty(flag).holds().says("chatter on stdout").says("chatter on stderr");
    }
    repo.test("").candidate("git=print sql=wrong").run().rejects().says("chatter on stdout");
}

#[test]
fn json_stays_valid_when_an_agent_prints() {
    let repo = repo();
    for words in ["--format json", "-Z unstable-options --format=json --show-output"] {
        let run = repo.test(words).candidate("git=print sql=\"wrong\\").run();
        let lines = run.rejects().stdout.lines();
        let events: Vec<Value> = lines.map(|line| line.parse().expect(line)).collect();
        let failed = events.iter().filter(|event| event["event"] == "failed");
        let failed: Vec<_> = failed.map(|event| event["name"].as_str()).collect();
        assert_eq!(failed, [Some("quiz::asks::sql"), Some("verdict"), None], "{run}");
    }
}

#[test]
fn a_reject_is_red_and_reported_in_every_format() {
    let repo = repo();
    for words in ["-q", "--format terse", "--format pretty", "--color always", "--test-threads 1"] {
        repo.test(words).candidate("sql=wrong").run().rejects();
    }
    repo.test("--no-such-flag").run().exits(101);
}

#[test]
fn a_closed_stdout_changes_no_verdict() {
    let repo = repo();
    for (script, code, verdict) in [("", 0, "hold"), ("sql=wrong", 101, "reject")] {
        let run = repo.test("").candidate(script).closed_stdout().run();
        run.exits(code).reports("/verdict", verdict).omits("panicked");
    }
    repo.test("--list").closed_stdout().run().exits(0).omits("panicked");
}

#[test]
fn rust_analyzers_run_button_runs_a_task() {
    let repo = repo();
    let button = |task| {
        let words = "test --package live-suite --test live --";
        repo.cargo(words).arg(task).args("--exact --nocapture --include-ignored").run()
    };
    assert_eq!(button("quiz::asks").holds().ids().len(), 3);
    assert_eq!(button("quiz::costly").holds().ids(), ["quiz::costly"]);
}

#[test]
fn the_printed_rerun_command_runs_the_red_case_once() {
    let repo = repo();
    let run = repo.test("").candidate("sql=wrong").run();
    let start = "FORGE_RERUNS=off cargo ";
    let words = run.says(start).stdout.lines().find_map(|line| line.split_once(start)).unwrap().1;
    repo.take_calls();
    repo.cargo(words).env("FORGE_RERUNS", "off").candidate("sql=wrong").run().rejects();
    assert_eq!(repo.take_calls().len(), 2);
}

#[test]
fn what_judges_nothing_leaves_no_earlier_report_standing() {
    let repo = repo();
    let test = |words| repo.test(words).env("FORGE_REPORT", "kept.json").run();
    let verdict = || repo.read("kept.json").parse::<Value>().unwrap()["verdict"].clone();
    for (words, code, left) in
        [("nothing", 0, "invalid"), ("--no-such-flag", 101, "invalid"), ("--list", 0, "hold")]
    {
        test("").exits(0);
        test(words).exits(code);
        assert_eq!(verdict(), left, "{words}");
    }
}

fn tagged() -> Repo {
    let repo = Repo::new(LIVE);
    let rows = [("a", "smoke"), ("b", "smoke,slow"), ("c", "safety"), ("d", "")];
    repo.rows(
        rows.map(|(id, tags)| json!({"id": id, "input": id, "expected": "right", "tags": tags})),
    );
    repo
}

#[test]
fn a_filter_that_is_a_tags_name_says_how_to_select_tags() {
    tagged().test("smoke").run().exits(0).says("FORGE_TAGS=smoke");
    tagged().test("--skip slow").run().holds().says("FORGE_TAGS=-slow");
}

#[test]
fn tags_select_cases() {
    let repo = tagged();
    for (tags, words, selected) in [
        ("smoke", "", "a b"),
        ("smoke, safety", "", "a b c"),
        ("smoke,-slow", "", "a"),
        ("-slow", "", "a c d"),
        ("smoke", "::b ::c", "b"),
    ] {
        let run = repo.test(words).env("FORGE_TAGS", tags).run();
        let ids = run.holds().reports("/partial", true).ids();
        let rows: Vec<_> = ids.iter().filter_map(|id| id.rsplit("::").next()).collect();
        assert_eq!(rows.join(" "), selected, "{tags}");
    }
    let selecting = |tags| repo.test("").env("FORGE_TAGS", tags).run();
    selecting("smoke,safty").is_invalid().says("`safty`").says("safety");
    selecting("slow,-smoke").is_invalid().says("selects no case");
}

#[test]
fn the_flags_that_pipelines_pass_to_libtest_change_no_verdict() {
    let repo = repo();
    for flags in [
        "-Z unstable-options --report-time --format json",
        "-Zunstable-options --ensure-time --shuffle",
        "--force-run-in-process --exclude-should-panic --fail-fast",
        "--test --bench",
    ] {
        repo.test(flags).run().holds().reports("/partial", false);
        repo.test(flags).candidate("sql=wrong").run().rejects();
    }
}

#[test]
fn a_seed_repeats_the_order_of_a_shuffled_run() {
    let repo = Repo::new(LIVE);
    repo.cases("a b c d e f g h i j k l").write("forge.toml", "reruns = 'off'\nconcurrency = 1");
    let order = |words: &str| (repo.test(words).run().holds().stderr.clone(), repo.take_calls());
    let (said, shuffled) = order("--shuffle");
    let seed = said.split_once("--shuffle-seed ").unwrap().1.lines().next().unwrap();
    assert_eq!(order(&format!("--shuffle-seed {seed}")).1, shuffled);
    assert_ne!(order("").1, shuffled);
}

#[test]
fn the_junit_format_is_all_that_standard_output_holds() {
    let repo = repo();
    let run = repo.test("-Z unstable-options --format junit").candidate("git=print sql=<&>").run();
    let xml = &run.rejects().stdout;
    assert!(xml.starts_with("<?xml ") && xml.ends_with("</testsuites>\n"), "{xml}");
    assert!(xml.contains(r#"tests="5" failures="2" errors="0" skipped="1""#), "{xml}");
    assert!(xml.contains("&lt;&amp;&gt;") && !xml.contains("chatter"), "{xml}");
    let none = repo.test("--format=junit nothing").run();
    assert!(none.exits(0).stdout.contains(r#"tests="0""#), "{none}");
}
