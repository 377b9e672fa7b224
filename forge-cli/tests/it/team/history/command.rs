//! What `forge-harness history` prints.

use forge_harness_team::upload::Upload;
use forge_harness_tests::{LIVE, Repo};
use serde_json::json;

use super::{each, history, json};
use crate::{
    cli, commit, git,
    team::{TestDatabase, sample},
};

/// A database with these uploads, and a command that reads it as their repository.
async fn filled(uploads: Vec<Upload>) -> impl Fn(&str) -> forge_harness_tests::Run {
    let (repo, database) = (Repo::empty(), TestDatabase::new());
    database.add(uploads).await;
    move |words| history(&repo, &database, words).env("FORGE_REPO", sample::REPO).run()
}

#[test]
fn it_shows_the_score_over_commits_and_the_commit_that_broke_a_case() {
    let (repo, database) = (Repo::new(LIVE), TestDatabase::new());
    history(&repo, &database, "").run().exits(0).says("no run yet");
    repo.cases("a b c d");
    let steps = [("Start", ""), ("Tidy", ""), ("Break", "b=wrong"), ("Later", "b=wrong")];
    let commits = steps.map(|(subject, script)| {
        let id = commit(&repo, subject);
        repo.test("").candidate(script).run();
        id
    });
    repo.test("--exact quiz::asks::a").run().holds();

    let points = &json(history(&repo, &database, ""))["suites"][0]["points"];
    assert_eq!(each(points, "/last/commit"), json!(commits));
    assert_eq!(each(points, "/score"), json!([1.0, 1.0, 0.75, 0.75]));
    let run = history(&repo, &database, "").run();
    run.says("100.0% ██▁▁ 75.0%").says("-25.0").says("reject    Break").says("which was partial");

    let [good, bad] = [1, 2].map(|index| &commits[index][..8]);
    let run = history(&repo, &database, "b").run();
    run.exits(0).says(&format!("last good: {good} Tidy, passed"));
    run.says(&format!("first bad: {bad} Break, passed 0/")).omits("may be noise");
    run.says(&format!("git log -p {good}..{bad}")).says("flaky:     no, in");
    history(&repo, &database, "a").run().says("broke:     never");
    history(&repo, &database, "asks").run().exits(2).says("`asks` fits 4 cases");

    git(&repo, "switch --quiet --create other");
    repo.cases("a b").test("").run().holds();
    history(&repo, &database, "").run().says("+   other").says("(uncommitted changes)");
    history(&repo, &database, "--branch main").run().says("Later").omits("uncommitted");
    history(&repo, &database, "--branch nope").run().exits(2).says("nothing has run on the branch");
    history(&repo, &database, "--suite nope").run().exits(2).says("no such suite").says("live");
}

#[tokio::test]
async fn it_shows_spend_flaky_cases_and_loops() {
    let day = |day: i64, calls| {
        let mut run = sample::run(day * 24 * 60, "c1", "steady=4/4 moody=3/4");
        run.page.report.spend = Some(sample::spend(calls));
        sample::of_run(run)
    };
    let improve = sample::of_loop(sample::improve_loop("committed refused reverted"));
    let history = filled(vec![day(0, 100), day(1, 200), improve]).await;

    let lines = |words| -> Vec<String> {
        let words = history(words).exits(0).stdout.clone();
        words.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
    };
    let days = ["2027-01-01 140 14000 $1.4000 40 $0.4000", "2027-01-02 200 20000 $2.0000"];
    assert_eq!(lines("--spend")[1..3], days);
    assert_eq!(lines("--spend -n 1")[1..], [days[1], "all, 2 days 340 34000 $3.4000 40 $0.4000"]);
    assert_eq!(lines("--flaky")[3..5], ["2 of 8 25.0% moody", ""]);
    assert!(lines("--loops")[1].contains("50.0% to 56.2% 50.0% 1/3 1 40 $0.4000 forge/improve"));
    let run = history("--loop 2027");
    run.says("1. committed commit1: visible 56.2% (10 calls, $0.1000)").says("   | +Rule 2.");
    run.says("3. reverted commit3");
    history("--loop 1999").exits(2).says("no loop `1999`");
    history("--loops --spend").exits(2).says("cannot be used with");
}

#[tokio::test]
async fn no_text_acts_on_a_terminal_or_a_runner() {
    let odd = "::error::\x1b[2J\n::error::##[error]\u{202e}";
    let runs = [(1, "1/1"), (2, "1/4")].map(|(minute, counts)| {
        let mut run = sample::run(minute, &format!("{odd}{minute}"), &format!("{odd}={counts}"));
        let report = &mut run.page.report;
        (report.suite, report.package, report.run) =
            (odd.into(), odd.into(), Some(format!("{odd}{minute}")));
        report.checkout.as_mut().unwrap().branch = Some(format!("{odd}{minute}"));
        run.subject = Some(odd.into());
        sample::of_run(run)
    });
    let mut improve = sample::improve_loop("refused");
    let of_loop = &mut improve.history;
    (of_loop.id, of_loop.branch, of_loop.start) = (odd.into(), odd.into(), odd.into());
    of_loop.iterations[0].diff = Some(odd.into());
    let history = filled(runs.into_iter().chain([sample::of_loop(improve)]).collect()).await;

    for view in ["", "error", "--flaky", "--runs", "--loops", "--loop last"] {
        for words in [view, &format!("{view} --json")] {
            let text = history(words).exits(0).says("error").stdout.clone();
            let commands = text.lines().any(|line| line.trim_start().starts_with("::"));
            let controls = text.contains(['\x1b', '\u{202e}']);
            assert!(!commands && !controls && !text.contains("##["), "{text}");
        }
    }
}

#[test]
fn a_database_that_does_not_open_is_named_without_its_password() {
    let (repo, database) = (Repo::empty(), TestDatabase::new());
    let open = |url: &str| cli(repo.root(), "history --database").arg(url).run();
    repo.write("notes.txt", "These notes are no database, and must stay as they are.".repeat(20));
    open("notes.txt").exits(2).says("notes.txt").says("not a database");
    assert!(repo.read("notes.txt").starts_with("These notes"));
    open("odd ?#%20 é/history.db").exits(0);
    assert!(repo.has("odd ?#%20 é/history.db"));

    // A server that hangs up on whoever comes.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let place = format!("{}/forge", server.local_addr().unwrap());
    std::thread::spawn(move || server.incoming().for_each(drop));
    let url = format!("postgres://me:canary@{place}");
    open(&url).exits(2).says(&format!("the history in postgres://me@{place}")).omits("canary");
    let help = cli(repo.root(), "history --help").env("FORGE_DATABASE_URL", &url);
    help.run().exits(0).omits("canary");
    if database.is_postgres() {
        let mut url = reqwest::Url::parse(database.url()).unwrap();
        url.set_username("nobody").and(url.set_password(Some("canary"))).unwrap();
        open(url.as_str()).exits(2).says("\"nobody\"").omits("canary");
    }
}

#[tokio::test]
async fn a_new_branchs_change_is_against_main_and_not_against_another_branch() {
    let runs = [(1, "main", "a=2/4"), (2, "theirs", "a=4/4"), (3, "ours", "a=3/4")];
    let runs = runs.map(|(minute, branch, cases)| {
        sample::of_run(sample::on(branch, sample::run(minute, branch, cases)))
    });
    filled(runs.into()).await("").says("+25.0").omits("-25.0");
}
