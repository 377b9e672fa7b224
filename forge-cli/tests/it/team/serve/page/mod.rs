//! The dashboard in a browser. `.ci/browser` runs these.

mod safety;
mod tour;

use forge_harness_tests::{LIVE, Repo};
use serde_json::json;

use super::{Served, TOKEN, TestDatabase, promotion, sample, serve};
use crate::browser::Browser;

/// Opens a page of the dashboard, and waits until it follows the server.
fn open(served: &Served, page: &str) -> Browser {
    let mut browser = Browser::open(&served.url(&format!("/#/{page}")));
    browser.comes_to_show("#connection", "live");
    browser
}

impl Browser {
    /// Waits until the report in the frame has `text` in an element that fits `selector`.
    #[track_caller]
    fn report_shows(&mut self, selector: &str, text: &str) -> &mut Self {
        let script = format!("document.querySelector({}).textContent", json!(selector));
        let shows = |page: &mut Self| {
            page.eval_in_frame(&script).as_str().is_some_and(|it| it.contains(text))
        };
        self.until(text, shows)
    }

    fn sign_in(&mut self) -> &mut Self {
        self.comes_to_show("#sign-in", "Token").click("#token").types(TOKEN).press("Enter");
        self.comes_to_show("#session", "Sign out")
    }
}

#[test]
#[ignore = "needs chromium"]
fn a_run_is_seen_going_on_then_listed_then_read() {
    let (database, repo) = (TestDatabase::new(), Repo::new(LIVE));
    let served = Served::start(serve(repo.root(), &database, "--port 0"));
    let mut page = open(&served, "runs");
    page.comes_to_show(".empty", "No finished runs yet").eval("window.isFirstLoad = true");

    let run = repo.cases("a b c").test("").candidate("b=wrong c=after:go");
    let run = run.env("FORGE_RERUNS", "off").spawn();
    page.comes_to_show("#progress", "1 passed · 1 failed").screenshot("going-on");
    repo.write("calls.log", "test go\n");
    run.wait().rejects();
    page.comes_to_show("tbody", "reject");
    page.until("no progress", |page| page.texts("#progress") == [""]);

    page.click("tbody a").report_shows("h1", "REJECT").report_shows("#detail", "wrong");
    page.prefer("light").click("#theme");
    page.until("a dark report", |it| {
        it.eval_in_frame("document.documentElement.dataset.theme") == "dark"
    });
    page.screenshot("run-real-dark").eval_in_frame("step(1)");
    page.comes_to_show("#case-history", "asks::a").click("#case-history");
    page.comes_to_show("#state", "Passing").click("tbody a").report_shows("#detail h2", "asks::a");
    assert_eq!(page.eval("window.isFirstLoad"), true);
    assert!(page.errors().is_empty(), "{:#?}", page.errors());
    let is_ours = |url: &&str| url.starts_with(&served.url("/")) || url.starts_with("data:");
    assert!(page.requests().iter().all(is_ours), "{:#?}", page.requests());
}

#[test]
#[ignore = "needs chromium"]
fn an_open_page_catches_up_with_what_it_missed_while_the_server_was_away() {
    let (database, folder) = (TestDatabase::new(), Repo::empty());
    let start =
        |port: u16| Served::start(serve(folder.root(), &database, &format!("--port {port}")));
    let (served, worker) = (start(0), start(0));
    let key = worker.push_loop(sample::improve_loop("discarded"));
    let mut page = open(&served, &format!("loops/{key}"));
    page.comes_to_show(".iteration", "It fixed nothing");
    worker.push_loop(sample::improve_loop("discarded committed"));
    page.comes_to_show(".diff .added", "+Rule 2.").comes_to_show("header .badge", "1");

    let port = served.port;
    drop(served);
    page.comes_to_show("#connection", "reconnecting").shows(".diff .added", "+Rule 2.");
    worker.push_loop(sample::improve_loop("discarded committed refused"));
    let _back = start(port);
    page.comes_to_show(".diff .added", "+Rule 3.").comes_to_show("#connection", "live");
}

#[test]
#[ignore = "needs chromium"]
fn a_review_is_made_by_keyboard_and_the_second_reviewer_is_told() {
    let served = Served::new();
    let key = served.push_loop(sample::improve_loop("flagged"));
    let mut first = open(&served, "reviews");
    first.comes_to_show("tbody", "flagged").click("tbody a");
    first.comes_to_show("#review", "regressions");
    first.shows(".diff .removed", "-Old.").click("#reviewer").types("First").press("Tab");
    // Typed text survives a live update.
    first.types("Worth").eval("window.typed = document.activeElement");
    served.push_loop(sample::improve_loop("flagged committed"));
    first.comes_to_show("header .badge", "2").types(" it.").press("Tab").types("wrong");
    first.press("Tab").press("Enter").comes_to_show("#review-problem", "not the server's");

    let mut second = open(&served, "sign-in");
    second.sign_in().go(&served.url(&format!("/#/loops/{key}/iterations/1")));
    second.comes_to_show("#review", "regressions").click("#reviewer").types("Second");
    second.press("Tab").types("Too risky.").eval("listening.abort()");

    first.eval(
        "document.getElementById('token').select(), document.getElementById('token').focus()",
    );
    first.types(TOKEN).press("Tab").press("Enter");
    first.comes_to_show("#review pre", "git merge --no-edit commit-1").screenshot("approved");
    first.comes_to_show("header .badge", "1");
    second.click("#refuse").comes_to_show("#review-problem", "First has already approved it");
    second.comes_to_show("#review blockquote", "Worth it.").shows("#review-problem", "Too risky.");
    assert_eq!(served.get("/api/reviews")["items"][0]["reason"], "Worth it.");
}

#[test]
#[ignore = "needs chromium"]
fn the_printed_link_signs_in_and_leaves_no_token_in_any_address() {
    let served = Served::with(|command| command.env("FORGE_TOKEN", ""));
    let mut page = Browser::open(served.link());
    let token = page.comes_to_show("#session", "Sign out").eval("localStorage.token");
    let token = token.as_str().unwrap();
    served.client.post("/api/sign-in").token(token).json(&json!({})).send().is(200);
    assert_eq!(page.eval("location.hash + document.cookie"), "#/");
    assert!(page.requests().iter().all(|url| !url.contains(token)));
    Browser::open(served.link()).comes_to_show("#sign-in-problem", "has been used");
}

#[test]
#[ignore = "needs chromium"]
fn a_team_server_asks_for_the_token_and_then_shows_the_page_that_was_linked() {
    let served = Served::with(|command| command.args("--require-token"));
    let key = served.push_run(promotion(1, "c1", false));
    let mut page = Browser::open(&served.url(&format!("/#/runs/{key}")));
    page.comes_to_show("#sign-in", "Token").screenshot("sign-in");
    page.sign_in().report_shows("h1", "PROMOTE").comes_to_show("#connection", "live");
    page.comes_to_show("header .badge", "1").click("#session button");
    page.comes_to_show("#sign-in", "Token");
    assert_eq!(page.eval("localStorage.length"), 0);
}
