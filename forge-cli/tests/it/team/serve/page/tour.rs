//! Every page, empty and full, wide and narrow. `FORGE_SCREENSHOTS` names a folder for pictures.

use std::time::{SystemTime, UNIX_EPOCH};

use forge_harness_core::Digest;
use forge_harness_gate::Verdict;
use forge_harness_team::upload::RunUpload;
use serde_json::json;

use super::{Served, TOKEN, open, sample};
use crate::{browser::Browser, team::serve::memory::remembering};

const CASES: &str = "refunds::late refunds::damaged refunds::gift orders::track orders::cancel \
    orders::address billing::invoice billing::vat git::force_push git::rebase sql::locked sql::pool";
const SUBJECTS: [&str; 4] =
    ["Shorten the spec", "Quote the refund policy", "Look up the order first", "Update the index"];
const COMMITS: i64 = 36;

impl Browser {
    /// Waits until every part of the page has loaded.
    #[track_caller]
    pub(super) fn settle(&mut self) -> &mut Self {
        self.until("a loaded page", |page| page.texts("[aria-busy]").is_empty())
    }

    /// Goes to a page, which must come to show `text` and fit a wide and a narrow window.
    #[track_caller]
    fn look_at(&mut self, name: &str, url: &str, text: &str) {
        self.resize(1280, 800).prefer("light").go(url).comes_to_show("main", text).settle();
        if !self.texts("iframe").is_empty() {
            self.report_shows("#count", "cases");
        }
        self.screenshot(name).resize(390, 800).prefer("dark").screenshot(&format!("{name}-narrow"));
        assert_eq!(self.eval("document.documentElement.scrollWidth"), 390, "{name}");
        assert!(self.errors().is_empty(), "{name}: {:#?}", self.errors());
    }
}

/// An agent that learns a case every fourth commit, flakes on one and breaks another at commit 30.
fn run(commit: i64) -> RunUpload {
    let passes = |(case, id): (i64, &str)| {
        let passed = match case {
            1 if commit % 5 == 0 => 2,
            2 if commit >= 30 => 0,
            _ if case < 4 + commit / 4 => 3,
            _ => 0,
        };
        format!("{id}={passed}/3")
    };
    let cases: Vec<_> = (0..).zip(CASES.split(' ')).map(passes).collect();
    let id = Digest::of(commit.to_string()).to_string();
    let mut run = sample::run(commit, &id, &cases.join(" "));
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64;
    run.started = now - (COMMITS - commit) * 17 * 3_700_000;
    run.subject = Some(SUBJECTS[commit as usize % 4].into());
    let report = &mut run.page.report;
    let (verdict, reason) = match commit {
        30 => (Verdict::Reject, "1 regression"),
        8 | 20 | 32 => (Verdict::Promote, "1 case is fixed"),
        _ => (Verdict::Hold, "not shown to be better or worse"),
    };
    (report.verdict, report.reasons, report.needs_review) =
        (verdict, vec![reason.into()], commit == 32);
    let wobble = (commit * commit % 7) as f64;
    report.candidate.summary.p95_latency = Some(1.1 + wobble / 20.0 + commit as f64 / 90.0);
    report.candidate.summary.cost = Some(if commit < 22 { 0.0042 } else { 0.0027 } + wobble / 2e4);
    report.spend = Some(sample::spend(20 + wobble as u64 * 9));
    run
}

#[test]
#[ignore = "needs chromium"]
fn every_page_says_what_it_has_and_fits_its_window() {
    let served = Served::new();
    let (mut page, url) = (open(&served, ""), |path: &str| served.url(&format!("/#/{path}")));
    for (name, path, text) in [
        ("runs", "runs", "No finished runs yet"),
        ("loops", "loops", "forge-harness improve"),
        ("suites", "", "cargo test"),
        ("reviews", "reviews", "Nothing to review"),
        ("decided", "reviews/decided", "No decisions yet"),
        ("jobs", "jobs", "No jobs yet"),
        ("unknown", "nowhere", "no such page"),
    ] {
        page.look_at(&format!("empty-{name}"), &url(path), text);
    }

    let keys: Vec<_> = (0..=COMMITS).map(|commit| served.push_run(run(commit))).collect();
    let mut other = sample::run(0, "5d0c1e7", "dates=1/1 totals=0/1");
    other.page.report.suite = "extraction".into();
    served.push_run(other);
    let improve =
        served.push_loop(sample::improve_loop("discarded committed refused flagged reverted"));
    let form =
        json!({"decision": "approve", "name": "Reviewer", "reason": "Both answers are right."});
    let review = served.client.post(&format!("/api/runs/{}/review", keys[8]));
    review.token(TOKEN).json(&form).send().is(201);
    let job = served.beside("jobs add bot --test support");
    served.beside("jobs add shop");
    let suite = format!("suites/{}", served.get(&format!("/api/runs/{}", keys[0]))["suite"]["key"]);
    for (name, path, text) in [
        ("suites", "", "91.7%"),
        ("runs", "runs", "1 regression"),
        ("run", &format!("runs/{}", keys[32]), "This promotion has regressions"),
        ("case", &format!("{suite}/case?id=refunds::gift"), "Broken"),
        ("loops", "loops", "2 of 5"),
        ("loop", &format!("loops/{improve}"), "the held-out cases got worse"),
        ("iteration", &format!("loops/{improve}/iterations/4"), "This promotion has regressions"),
        ("reviews", "reviews", "Iteration 4"),
        ("decided", "reviews/decided", "Both answers are right."),
        ("jobs", "jobs", "no worker that lists this repo"),
        ("suite", &suite, "37 commits"),
    ] {
        page.look_at(name, &url(path), text);
    }

    page.shows("#flaky", "refunds::damaged").shows("#trend-cost b", "$0.0028");
    page.click("#find-case").types("sql::");
    page.until("two cases", |page| page.texts("#cases li") == ["sql::locked", "sql::pool"]);
    page.eval("document.querySelector('#trend-score [tabindex=\"0\"]').focus()");
    page.press("Home").press("ArrowRight").shows("#trend-score", "33.3%");
    page.shows("#trend-score .caption", SUBJECTS[1]).press("Enter").comes_to_show("main", "run-1");
    page.go(&url("jobs")).comes_to_show("tbody", "queued");
    served.beside(&format!("jobs cancel {job}"));
    page.comes_to_show("tbody", "cancelled");
    page.go(&url("runs/999")).comes_to_show("[role=alert]", "There is no run 999");
}

#[test]
#[ignore = "needs chromium, and the model of .ci/browser"]
fn the_memory_is_searched_by_meaning() {
    let served = remembering();
    let mut page = open(&served, "");
    page.look_at("empty-memory", &served.url("/#/memory"), "Have we seen this before?");
    page.types("SQLite is busy").press("Enter");
    // They come as they are embedded.
    page.until("all four", |page| page.texts(".hit").len() == 4 && page.texts(".fix").len() == 1);
    page.shows(".hit:first-of-type", "Why is my database locked?");
    page.shows(".hit .assistant", "<b>Add --force.</b>").comes_to_show(".fix", "b71e0a4");
    let url = page.eval("location.href");
    page.look_at("memory", url.as_str().unwrap(), "Nothing has fixed it yet");
    // The server has no clone to tell that the commit holds the iteration's edit.
    page.shows(".fix", "iteration 1 aimed at it");
    page.click(".fix > a:last-child").comes_to_show("h1", "Iteration 1");
}
