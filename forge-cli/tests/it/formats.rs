//! Markdown, JUnit, annotations and the other formats that a run or `report` writes.

use std::fs;

use forge_harness_tests::{Command, LIVE, Repo, Run};
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::{Value, json};

use crate::cli;

pub const HOSTILE_ID: &str = "</script><script>a|b`c` @name ::error::x ##[error]y,100%";
pub const HOSTILE: &str = "</script><!--<script>alert(1)</script><img src=x> a|b \\| ```\n\
                           ::error::boom\n  ::warning::boom\n##[error]boom @name \x1b[2J ]]> [a](b) &lt;";

/// A rejected run with hostile text in an id, a tag, an answer and an error.
pub fn hostile_run() -> (Repo, Run) {
    let repo = Repo::new(LIVE);
    repo.rows([
        json!({"id": HOSTILE_ID, "input": HOSTILE, "expected": "right", "tags": ["<b>|@name"]}),
        json!({"id": "erring", "input": "a", "expected": "right", "check": HOSTILE}),
    ]);
    let run = in_actions(&repo, "").candidate("*=echo").run();
    run.rejects();
    (repo, run)
}

#[test]
fn hostile_text_commands_no_runner_and_no_terminal_in_any_format() {
    let (repo, run) = hostile_run();
    let formats = ["text", "markdown", "html", "junit", "json", "github"];
    let commands = formats.map(|format| format!("report --format {format}"));
    let others = ["show script", "show script --json", "compare last"];
    let commands = commands.into_iter().chain(others.map(String::from));
    for run in commands.map(|words| cli(repo.root(), &words).run()).chain([run]) {
        run.says("a|b").omits("\x1b").omits("##[");
        for line in run.stdout.lines().filter(|line| line.trim_start().starts_with("::")) {
            assert!(line.starts_with("::error file=tests/"), "{line}");
        }
    }
}

#[test]
fn hostile_text_is_only_ever_code_in_markdown() {
    let (repo, _) = hostile_run();
    let markdown = repo.read("summary.md");
    let (mut code, mut in_block) = (Vec::new(), false);
    for event in Parser::new_ext(&markdown, Options::all()) {
        match event {
            Event::Code(text) => code.push(text.into_string()),
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(_) => in_block = false,
            Event::Text(text) => assert!(in_block || !text.contains(['@', '<', '|']), "{text}"),
            Event::Html(html) | Event::InlineHtml(html) => assert_eq!(&*html, "<br>"),
            Event::Start(Tag::Link { .. } | Tag::Image { .. }) => panic!("a link in {markdown}"),
            _ => {}
        }
    }
    let id = format!("quiz::asks::{}", HOSTILE_ID.replace("##[", r"##\["));
    for whole in [&id, HOSTILE.lines().next().unwrap()] {
        assert!(code.iter().any(|span| span == whole), "{whole} is not in {code:#?}");
    }
}

/// The text of the first failure in the last run's JUnit report, which has to be well-formed.
fn junit_failure(repo: &Repo) -> String {
    let xml = cli(repo.root(), "report -f junit").run().stdout;
    let xml = roxmltree::Document::parse(&xml).unwrap();
    xml.descendants().find(|node| node.has_tag_name("failure")).unwrap().text().unwrap().into()
}

#[test]
fn hostile_text_comes_back_from_json_and_junit() {
    let (repo, run) = hostile_run();
    let json = cli(repo.root(), "report -f json").run().stdout;
    assert_eq!(
        serde_json::from_str::<Value>(&json).unwrap()["regressions"],
        run.report()["regressions"]
    );
    assert!(junit_failure(&repo).contains(HOSTILE.lines().next().unwrap()));
}

#[test]
fn junit_is_well_formed_whatever_characters_an_answer_has() {
    let repo = Repo::new(LIVE);
    repo.rows([json!({"id": "a\u{fffe}", "input": "b\u{ffff}\0", "expected": "right"})]);
    repo.test("").candidate("*=echo").run().rejects();
    assert!(junit_failure(&repo).contains(r"b\u{ffff}"));
}

#[test]
fn a_failing_run_writes_its_reports_and_names_the_page() {
    let repo = Repo::new(LIVE);
    let run = repo.cases("a b").test("").candidate("b=wrong").run();
    run.rejects().says(&format!("report: {}/report.html", run.folder())).omits("::error");
    let read = |name: &str| repo.read(&format!("{}/{name}", run.folder()));
    assert!(read("report.html").contains(r#""text":"wrong""#));
    let markdown = read("report.md");
    assert!(markdown.starts_with("## ❌ REJECT: `live`\n\n**Why:** 1 regression"), "{markdown}");
    assert!(markdown.contains("| `right` | `wrong` |"), "{markdown}");

    cli(repo.root(), "report -o out/again.md").run().exits(0);
    assert_eq!(repo.read("out/again.md"), markdown);
    cli(repo.root(), "report --exit-code").run().exits(101).says("---- quiz::asks::b ----");
    cli(repo.root(), "report -o a.pdf").run().exits(2).says("no format goes with `.pdf`");
}

#[test]
fn junit_keeps_failures_errors_and_known_failures_apart() {
    let repo = Repo::new(LIVE);
    repo.cases("fine worse known broken:check=nonsense");
    repo.test("").baseline("known=no").candidate("worse=no known=no").run().rejects();
    let xml = cli(repo.root(), "report -f junit").run().stdout;
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let tests = xml.descendants().filter(|node| node.has_tag_name("testcase"));
    let status = tests.map(|test| test.first_element_child().map_or("", |it| it.tag_name().name()));
    assert_eq!(status.collect::<Vec<_>>(), ["", "failure", "skipped", "error", "failure"]);
    let counts =
        ["tests", "failures", "errors"].map(|it| xml.root_element().attribute(it).unwrap());
    assert_eq!(counts, ["5", "2", "1"]);
}

#[test]
fn a_page_has_room_for_the_red_case_whatever_comes_before_it() {
    let repo = Repo::new(LIVE);
    let long = |n| json!({"id": n, "input": "word ".repeat(1400), "expected": "word", "check": "contains"});
    repo.rows((0..700).map(long).chain([json!({"id": "z", "input": "z", "expected": "z"})]));
    let run = repo.test("").baseline("*=echo").candidate("z=needle *=echo");
    let run = run.env("FORGE_RERUNS", "off").run();
    let page = repo.read(&format!("{}/report.html", run.rejects().folder()));
    assert!(page.contains(r#""text":"needle""#) && !page.contains("\n699 {"));
    assert!((16 << 20..18 << 20).contains(&page.len()), "{}", page.len());
}

#[test]
fn a_report_that_is_damaged_or_newer_is_refused() {
    let repo = Repo::empty();
    repo.write("new.json", r#"{"format": 2}"#).write("cut.json", r#"{"format": 1, "sui"#);
    cli(repo.root(), "report new.json").run().exits(2).says("needs a newer forge-harness");
    cli(repo.root(), "report cut.json").run().exits(2).says("cut.json: EOF");
}

#[test]
#[cfg(target_os = "linux")]
fn open_hands_the_runs_page_to_the_system() {
    use std::os::unix::fs::PermissionsExt;

    let repo = Repo::new(LIVE);
    let run = repo.cases("a").test("").run();
    repo.write("bin/xdg-open", "#!/bin/sh\necho \"$1\" > opened\n");
    fs::set_permissions(repo.path("bin/xdg-open"), PermissionsExt::from_mode(0o755)).unwrap();
    cli(repo.root(), "report --open").env("PATH", repo.path("bin")).run().exits(0);
    assert!(repo.read("opened").ends_with(&format!("{}/report.html\n", run.folder())));
}

fn in_actions(repo: &Repo, words: &str) -> Command {
    let summary = repo.path("summary.md");
    repo.test(words).env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", summary)
}

fn annotations(run: &Run) -> Vec<&str> {
    run.stdout.lines().filter(|line| line.starts_with("::")).collect()
}

#[test]
fn a_red_case_is_annotated_on_its_row_or_its_task() {
    let repo = Repo::new(LIVE);
    repo.cases("a b,100%").write("summary.md", "earlier");
    let run = in_actions(&repo, "--include-ignored").candidate("a=right *=wrong").run();
    run.rejects().says("\n::error file=tests/live.rs,title=REJECT%3A live::2 regressions");
    run.says(
        "\n::error file=tests/cases.jsonl,line=2,title=quiz%3A%3Aasks%3A%3Ab%2C100%25::regressed",
    );
    let source = repo.read("tests/scripted/quiz.rs");
    let line = source.lines().position(|line| line.contains("fn costly")).unwrap() + 1;
    let lines = (line - 2..=line).map(|line| format!("file=tests/scripted/quiz.rs,line={line},"));
    assert!(lines.into_iter().any(|place| run.stdout.contains(&place)), "{run}");
    assert!(repo.read("summary.md").starts_with("earlier\n## ❌ REJECT"));
    assert_eq!(annotations(&cli(repo.root(), "report -f github").run()), annotations(&run));
}

#[test]
fn paths_start_at_the_repositorys_root() {
    let (repo, outer) = (Repo::new(LIVE), Repo::empty());
    let package = outer.write(".git/HEAD", "").write("evals/.keep", "").path("evals/bot");
    let command = in_actions(repo.cases("a"), "").env("CARGO_MANIFEST_DIR", &package);
    fs::create_dir(&package).unwrap();
    fs::rename(repo.path("tests"), package.join("tests")).unwrap();
    command.candidate("a=wrong").run().says("::error file=evals/bot/tests/cases.jsonl,line=1,");
}

#[test]
fn a_green_run_has_a_summary_and_no_annotation() {
    let repo = Repo::new(LIVE);
    assert!(annotations(in_actions(repo.cases("a"), "").run().holds()).is_empty());
    assert!(repo.read("summary.md").contains("## ✅ HOLD"));
}

#[test]
fn a_run_that_cannot_start_is_annotated_where_the_fault_is() {
    let repo = Repo::new(LIVE);
    repo.cases("a b").edit("tests/cases.jsonl", r#""input":"b""#, "oops");
    let run = in_actions(&repo, "").run();
    run.is_invalid().says("\n::error file=tests/cases.jsonl,line=2,title=INVALID");
    assert!(repo.read("summary.md").contains("INVALID"));
    repo.cases("a").write("forge.toml", "\n\nnonsense = 1\n");
    in_actions(&repo, "").run().is_invalid().says("\n::error file=forge.toml,line=3,");
    repo.write("forge.toml", "");
    let run = in_actions(&repo, "").candidate("a=exit").run();
    run.says("::error file=tests/live.rs,title=INVALID");
}

#[test]
fn much_that_is_wrong_stays_within_githubs_limits() {
    let repo = Repo::new(LIVE);
    let input = "many words\n".repeat(200);
    let expected = "one thing that is missing+".repeat(100) + "end";
    repo.rows(
        (0..60).map(|id| json!({"id": id, "input": input, "expected": expected, "check": "each"})),
    );
    let failing = || {
        let run = in_actions(&repo, "").env("FORGE_RERUNS", "off").candidate("*=echo");
        run.baseline("*=end").run()
    };
    let run = failing();
    assert_eq!(annotations(run.rejects()).len(), 10);
    for annotation in annotations(&run) {
        assert!(annotation.splitn(3, "::").last().unwrap().replace("%0A", "\n").len() < 4096);
    }
    let summary = repo.read("summary.md");
    assert!(summary.len() < 56_000 && summary.contains(" more** are in `report.html`"));

    repo.write("summary.md", ".".repeat((1 << 20) - 1000));
    failing().rejects();
    let summary = repo.read("summary.md");
    assert!(summary.len() <= 1 << 20 && summary.contains("REJECT"));
}
