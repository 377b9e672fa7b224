use forge_harness_team::upload::MAX_BYTES;
use forge_harness_tests::{LIVE, Repo};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Served, TOKEN, TestDatabase, each, promotion, sample, serve};
use crate::{cli, commit, git};

#[test]
fn health_checks_the_database() {
    let (database, folder) = (TestDatabase::new(), Repo::empty());
    let served = Served::start(serve(folder.root(), &database, "--port 0"));
    let backend = if database.is_postgres() { "postgres" } else { "sqlite" };
    let health = served.get("/api/health");
    assert_eq!([&health["status"], &health["database"]], ["ok", backend]);

    database.execute("ALTER TABLE suites RENAME TO lost");
    served.client.get("/api/health").send().fails(503, "the database fails");
    served.client.get("/api/suites").send().fails(500, "suites");
    database.execute("ALTER TABLE lost RENAME TO suites");
    served.get("/api/health");
}

#[test]
fn a_pushed_run_has_the_very_page_that_it_wrote() {
    let (served, repo) = (Served::new(), Repo::new(LIVE));
    let run = repo.cases("a b").test("").candidate("b=wrong").run();
    served.push_from(repo.root()).run().exits(0);

    let listed = &served.get("/api/runs")["items"][0];
    assert_eq!([&listed["id"], &listed["verdict"]], [&run.report()["run"], &json!("reject")]);
    let path = format!("/api/runs/{}", listed["key"]);
    assert_eq!(served.get(&path), *listed);
    assert_eq!(served.get(&format!("{path}/report.json")), *run.report());
    let page = served.client.get(&format!("{path}/report.html")).send();
    let written = repo.read(&format!("{}/report.html", run.folder()));
    // The file has the line end of report.json in it.
    let [page, written] =
        [&page.is(200).body, &written].map(|it| it.replace("\n</script>", "</script>"));
    assert!(page == written, "{page}");
}

#[test]
fn a_suite_has_trends_cases_and_spend() {
    let served = Served::new();
    for (minute, cases) in (1..).zip(["a=1/1 b/?&=2/3", "a=0/1 b/?&=3/3", "a=0/1 b/?&=0/3"]) {
        let mut run = sample::run(minute, &format!("c{minute}"), cases);
        run.page.report.spend = Some(sample::spend(100));
        served.push_run(run);
    }
    let suite = &served.get("/api/suites")["items"][0];
    assert_eq!([&suite["repo"], &suite["last"]["id"]], [sample::REPO, "run-3"]);
    assert_eq!(suite["scores"].as_array().unwrap()[1..], [0.5, 0.0]);

    let get = |rest: &str| served.get(&format!("/api/suites/{}{rest}", suite["key"]));
    assert_eq!(get("")["branches"], json!(["main"]));
    assert_eq!(each(&get("/trend?limit=2"), "/last/commit"), ["c2", "c3"]);
    assert_eq!(get("/trend?branch=other")["items"], json!([]));
    assert_eq!(get("/cases?q=%3F")["items"], json!(["b/?&"]));
    assert_eq!(get("/case?id=b%2F%3F%26")["broke"]["first_bad"]["commit"], "c3");
    assert_eq!(each(&get("/flaky"), "/id"), ["b/?&"]);
    assert_eq!(each(&served.get("/api/spend"), "/runs/calls"), [300]);
}

#[test]
fn pages_of_a_list_hold_each_item_once() {
    let served = Served::new();
    for minute in 1..=5 {
        served.push_run(promotion(minute, "c", minute == 2));
    }
    let mut improve = sample::improve_loop("committed discarded flagged committed");
    let key = served.push_loop(improve.clone());
    improve.history.id = "20270102T000000.000".into();
    served.push_loop(improve);
    let iterations = format!("/api/loops/{key}/iterations");
    for (path, count) in [("/api/runs", 5), ("/api/loops", 2), (&iterations, 4), ("/api/queue", 11)]
    {
        let (mut paged, mut after) = (Vec::<Value>::new(), String::new());
        loop {
            let page = served.get(&format!("{path}?limit=1{after}"));
            paged.extend(each(&page, ""));
            let Some(next) = page["next"].as_str() else { break };
            after = format!("&after={next}");
        }
        assert_eq!((paged.len(), paged), (count, each(&served.get(path), "")), "{path}");
    }
    assert_eq!(served.get(&format!("{iterations}/2"))["fate"]["reason"], "it fixed nothing");
}

#[test]
fn jobs_are_listed_newest_first() {
    let served = Served::new();
    assert_eq!(served.get("/api/jobs")["items"], json!([]));
    let [first, second] = ["jobs add bot", "jobs add shop"].map(|words| served.beside(words));
    served.beside(&format!("jobs cancel {first}"));
    let page = served.get("/api/jobs?limit=1");
    assert_eq!(each(&page, "/id"), [second]);
    let next = served.get(&format!("/api/jobs?after={}", page["next"].as_str().unwrap()));
    assert_eq!(each(&next, "/state"), ["cancelled"]);
    assert_eq!(served.get("/api/workers")["items"], json!([]));
}

#[test]
fn every_mistake_gets_a_json_error() {
    let served = Served::new();
    let review = format!("/api/runs/{}/review", served.push_run(promotion(1, "c1", false)));
    for (path, status, text) in [
        ("/api/nothing", 404, "no such address"),
        ("/api/runs/99", 404, "no run 99"),
        ("/api/runs/99/report.html", 404, "no run 99"),
        ("/api/runs/last", 400, "`last`"),
        ("/api/suites/99/trend", 404, "no suite 99"),
        ("/api/suites/1/case", 400, "missing field `id`"),
        ("/api/suites/1/case?id=%00", 404, "no case"),
        ("/api/loops/9/iterations", 404, "no loop 9"),
        ("/api/loops/1/iterations/0/review", 404, "iteration 0"),
        ("/api/runs?limit=0", 400, "from 1 to 1000"),
        ("/api/runs?limit=-1", 400, "limit"),
        ("/api/queue?after=1.2", 400, "`after`"),
    ] {
        served.client.get(path).send().fails(status, text);
    }
    let post = |path| served.client.post(path).token(TOKEN);
    served.client.request(Method::DELETE, &review).token(TOKEN).send().fails(405, "no DELETE");
    post(&review).bytes("{}").send().fails(415, "application/json");
    post(&review).json(&json!({"decision": "maybe"})).send().fails(422, "`approve` or `refuse`");
    post(&review).json(&json!("x".repeat(64 << 10))).send().fails(413, "limit");
    post("/api/runs").bytes("text").send().fails(400, "gzip");
    post("/api/runs").bytes(vec![0; 1 << 20]).send().fails(400, "gzip");
    post("/api/runs").bytes(vec![0; MAX_BYTES + 1]).send().fails(413, "32 MiB");
}

#[test]
fn a_port_that_is_taken_is_named() {
    let (served, database, folder) = (Served::new(), TestDatabase::new(), Repo::empty());
    let second = serve(folder.root(), &database, &format!("--port {}", served.port));
    second.run().exits(2).says(&format!("can't listen on 127.0.0.1:{}", served.port));
}

#[test]
fn the_server_gets_every_run_once_with_its_commit_and_its_report() {
    let (repo, served) = (Repo::new(LIVE), Served::new());
    let id = commit(repo.cases("a b").write("forge.toml", "keep_runs = 1"), "First");
    git(&repo, "remote add origin git@example.invalid:acme/bot.git");
    repo.test("").run().holds();
    let rejected = repo.test("").candidate("b=wrong").run();
    let command = || cli(repo.root(), "push").env("FORGE_SERVER", served.url("/"));
    let push = |token| command().env("FORGE_TOKEN", token).run();

    push("not-the-token").exits(2).says("refused the token").omits("not-the-token");
    assert_eq!(served.get("/api/runs")["items"], json!([]));
    push(TOKEN).exits(0).says("2 new, 0 updated, 0 there already").omits(TOKEN);
    push(TOKEN).exits(0).says("0 new, 0 updated, 2 there already");

    let runs = served.get("/api/runs");
    assert_eq!(each(&runs, "/verdict"), ["reject", "hold"]);
    assert_eq!(each(&runs, "/commit"), [&*id; 2]);
    let last = &runs["items"][0];
    assert_eq!(last["suite"]["repo"], "example.invalid/acme/bot");
    let report = served.get(&format!("/api/runs/{}/report.json", last["key"]));
    assert_eq!(&report, rejected.report());
}
