//! Markdown, JUnit and the other formats that a run or `report` writes.

use std::fs;

use forge_harness_tests::{LIVE, Repo, Run};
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
    let summary = repo.path("summary.md");
    let run = repo.test("").env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", summary);
    let run = run.candidate("*=echo").run();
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

#[test]
fn hostile_text_comes_back_from_json_and_junit() {
    let (repo, run) = hostile_run();
    let json = cli(repo.root(), "report -f json").run().stdout;
    assert_eq!(
        serde_json::from_str::<Value>(&json).unwrap()["regressions"],
        run.report()["regressions"]
    );
    let xml = cli(repo.root(), "report -f junit").run().stdout;
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let failure = xml.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert!(failure.text().unwrap().contains(HOSTILE.lines().next().unwrap()));
}

#[test]
fn junit_is_well_formed_whatever_characters_an_answer_has() {
    let repo = Repo::new(LIVE);
    repo.rows([json!({"id": "a\u{fffe}", "input": "b\u{ffff}\0", "expected": "right"})]);
    repo.test("").candidate("*=echo").run().rejects();
    let xml = cli(repo.root(), "report -f junit").run().stdout;
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let failure = xml.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert!(failure.text().unwrap().contains(r"b\u{ffff}"), "{failure:?}");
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
