//! The HTML report in a browser. `.ci/browser` runs these.

use std::path::Path;

use forge_harness_tests::{LIVE, Repo, Run, STORED, Suite};
use serde_json::json;

use crate::{
    browser::Browser,
    cli,
    formats::{HOSTILE, HOSTILE_ID, hostile_run},
};

/// Opens a page, and afterwards asserts that it met no error and asked for nothing but itself.
fn visit(page: &Path, test: impl FnOnce(&mut Browser)) {
    let url = format!("file://{}", page.display());
    let mut browser = Browser::open(&url);
    test(&mut browser);
    assert!(browser.errors().is_empty(), "{:#?}", browser.errors());
    let mut requests = browser.requests();
    requests.retain(|request| !request.starts_with("data:"));
    assert_eq!(requests, [url]);
}

fn visit_run(repo: &Repo, run: &Run, test: impl FnOnce(&mut Browser)) {
    visit(&repo.path(&run.folder()).join("report.html"), test);
}

#[test]
#[ignore = "needs chromium"]
fn shows_the_verdict_and_both_transcripts_with_their_differences() {
    let repo = Repo::new(Suite::new("shop"));
    repo.rows([
        json!({"id": "opens", "input": "When do you open?", "expected": "9"}),
        json!({"id": "sunday", "input": "Are you open on Sundays?", "expected": "Sunday"}),
    ]);
    let run = repo.test("").run();
    visit_run(&repo, run.rejects(), |page| {
        page.shows("h1", "REJECT").shows("#reasons", "1 regression").shows("#difference", "−33.3");
        page.shows("#agents tr", "variant stingy").shows("#next", "[[accept]]");
        page.shows("#tags tr", "money 1")
            .shows("#cost", "median $0.0024")
            .shows("#latency", "median");
        page.shows("#detail h2", "refunds").shows("#detail", "must pass");
        page.shows("#detail", "tests/shop.rs:").shows(".both .user", "My teapot broke");
        page.shows(".call", "9007199254740993").shows(".tool", "find_order returned");
        page.shows(".guard", "All done.").shows(".guard", "required step: call find_order first");
        assert_eq!(page.texts("del"), ["20", "20"]);
        assert_eq!(page.texts("ins"), ["200", "200"]);
        page.prefer("light").screenshot("shop-light").prefer("dark").screenshot("shop-dark");

        page.click(".side.baseline .trial.bad").shows(".assistant", "refunded $2 to");
        assert!(page.press("d").texts("ins").is_empty());
        page.click("#tags tr:last-child button").shows("#count", "2 of 3 cases");

        page.resize(400, 800).screenshot("shop-narrow");
        assert_eq!(page.eval("document.documentElement.scrollWidth"), 400);
    });
}

#[test]
#[ignore = "needs chromium"]
fn filters_and_search_work_by_mouse_and_by_keyboard() {
    let repo = Repo::new(LIVE);
    repo.cases("fine broken mended hopeless");
    let run = repo.test("").baseline("mended=no hopeless=no");
    let run = run.candidate("broken=Zebra hopeless=no").run();
    visit_run(&repo, run.rejects(), |page| {
        page.shows("#count", "4 of 4").shows("#detail h2", "::broken");
        page.click("#kind-known_failure").shows("#count", "1 of 4").shows("#detail h2", "hopeless");
        page.press("Tab").press("Enter").shows("#detail h2", "::fine");
        page.click("#kind-all").press("j").shows("[aria-selected=true]", "mended");
        assert_eq!(page.eval("location.hash"), "#case=quiz%3A%3Aasks%3A%3Amended");
        page.press("End").shows("#detail h2", "::fine").press("k").shows("#detail h2", "hopeless");

        page.click("#culprits button").shows("#detail h2", "::broken");
        page.press("/").types("zebra").shows("#count", "1 of 4").shows("#detail h2", "::broken");
        page.types("t").shows("#detail", "No case fits").press("Escape").shows("#count", "4 of 4");
        page.click("#failures button").shows("#count", "2 of 4");
        page.eval("new Promise(done => { onhashchange = done; location.hash = 'case=quiz::asks::fine' }).then(() => 1)");
        page.shows("#detail h2", "::fine");

        let background = "getComputedStyle(document.body).backgroundColor";
        let (dark, light) =
            (page.prefer("dark").eval(background), page.prefer("light").eval(background));
        assert_ne!(dark, light);
        assert_eq!(page.press("t").eval(background), dark);
    });
}

#[test]
#[ignore = "needs chromium"]
fn ten_thousand_cases_are_all_in_reach_and_few_are_drawn() {
    let repo = Repo::new(LIVE);
    repo.rows(
        (0..10_000).map(|n| json!({"id": n, "input": format!("q{n}x"), "expected": "right"})),
    );
    let run = repo.test("").candidate("q777*=wrong").env("FORGE_RERUNS", "off").run();
    visit_run(&repo, run.rejects(), |page| {
        page.shows("#count", "10,000 of 10,000").shows("#kind-regressed", "11").screenshot("large");
        page.click("#case-0").press("End").shows("#detail h2", "::9999");
        // Only the first 1,000 passes have their transcripts in the page.
        page.shows("#omission", "forge-harness show");
        assert!(page.shows("[aria-selected=true]", "9999").texts(".case").len() < 50);
        page.press("/").types("q543x").shows("#count", "1 of").shows("#detail h2", "::543");
        page.shows(".user", "q543x");
    });
}

#[test]
#[ignore = "needs chromium"]
fn hostile_text_is_shown_as_it_is() {
    let (repo, run) = hostile_run();
    visit_run(&repo, &run, |page| {
        page.shows("#detail h2", &HOSTILE_ID.replace('\x1b', r"\u{1b}"));
        page.shows(".assistant p", &HOSTILE.replace('\x1b', r"\u{1b}"));
        assert_eq!(page.eval("[document.scripts.length, document.images.length]"), json!([3, 0]));
    });
}

#[test]
#[ignore = "needs chromium"]
fn a_clipped_answer_names_the_command_that_prints_it_whole() {
    let repo = Repo::new(LIVE);
    repo.rows([
        json!({"id": "long", "input": "word ".repeat(8000) + "THE END", "expected": "right"}),
    ]);
    let run = repo.test("").candidate("*=echo").run();
    visit_run(&repo, &run, |page| {
        page.shows(".assistant", "more bytes)").shows("#omission", "Long texts are clipped");
        let command = page.texts("#omission pre").remove(0);
        cli(repo.root(), command.strip_prefix("forge-harness").unwrap()).run().says("THE END");
    });
}

#[test]
#[ignore = "needs chromium"]
fn shows_snapshot_changes_accepted_drops_and_a_run_that_never_started() {
    let repo = Repo::new(STORED);
    repo.cases("a b c").record("");
    let rejected = repo.test("").candidate("a=wrong").run();
    let (_, entry) = rejected.stdout.split_once("[[accept]]").unwrap();
    repo.write("forge.toml", format!("[[accept]]{}\n", entry.split_once("\n\n").unwrap().0));
    let run = repo.cases("a b d").test("").candidate("a=wrong").run();
    visit_run(&repo, run.is_invalid(), |page| {
        page.shows("#changes li", "removedquiz::asks::c")
            .shows("#changes li", "addedquiz::asks::d");
        page.shows("#accepts li", "usedquiz::asks::a").shows("#detail", "A snapshot keeps scores");
        page.screenshot("stored");
    });

    let run = repo.write("tests/cases.jsonl", "{").test("").run();
    repo.write("copy.json", run.is_invalid().report().to_string());
    cli(repo.root(), "report copy.json -o page.html").run().exits(0);
    visit(&repo.path("page.html"), |page| {
        page.shows("h1", "INVALID").shows("#reasons", "tests/cases.jsonl:1");
    });
}

#[test]
#[ignore = "needs chromium"]
fn a_comparison_shows_the_two_candidates() {
    let repo = Repo::new(LIVE);
    let before = repo.cases("a b").test("").baseline("a=unseen").run();
    repo.test("").candidate("a=worse").run();
    cli(repo.root(), "compare -o page.html").arg(before.folder()).run().exits(0);
    visit(&repo.path("page.html"), |page| {
        page.shows("h1", "COMPARED").shows("#kind-suspected", "lower1");
        assert_eq!(page.texts(".assistant p"), ["right", "worse"]);
    });
}

#[test]
#[ignore = "needs chromium"]
fn shows_what_was_sent_and_the_recorded_answer_against_a_snapshot() {
    let model = crate::forgetful_model();
    let repo = crate::told(&model, "a b");
    let test = repo.write("AGENT.md", "<b>Forget b.").test("").env("OPENAI_BASE_URL", model.url());
    visit_run(&repo, test.run().rejects(), |page| {
        page.shows("#detail .divergence", "request 1 differs in messages[0].content");
        page.shows("#detail .divergence", "<b>Forget b.").shows("#detail .assistant", "right");
        page.shows("#sent", "first request").screenshot("divergence");
    });
}
