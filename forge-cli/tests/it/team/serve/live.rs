use forge_harness_tests::{LIVE, Repo};
use serde_json::json;

use super::{Served, TOKEN, TestDatabase, each, promotion, sample, serve};

#[test]
fn in_a_repository_it_follows_a_run_and_then_indexes_it() {
    let (database, repo) = (TestDatabase::new(), Repo::new(LIVE));
    repo.cases("a b c").test("").run().holds();
    let served = Served::start(serve(repo.root(), &database, "--port 0"));
    let mut events = served.client.events();
    let verdicts = || each(&served.get("/api/runs"), "/verdict");
    events.until("changed", |_| verdicts() == ["hold"]);

    let run = repo.test("").candidate("b=wrong c=after:go").env("FORGE_RERUNS", "off").spawn();
    let stuck = json!({"pass": 1, "fail": 1, "error": 0});
    let going = events.until("progress", |runs| runs[0]["candidate"] == stuck);
    assert_eq!(going[0]["suite"], "live");
    assert_eq!(going[0]["failing"], json!(["quiz::asks::b"]));
    // A client that connects later gets the current state.
    served.client.events().until("progress", |runs| runs[0]["candidate"] == stuck);
    assert_eq!(verdicts(), ["hold"]);

    let mut other = served.client.events();
    repo.write("calls.log", "test go\n");
    run.wait().rejects();
    events.until("progress", |runs| *runs == json!([]));
    other.until("changed", |_| verdicts() == ["reject", "hold"]);
}

#[test]
fn a_killed_run_is_no_longer_going_on() {
    let (database, repo) = (TestDatabase::new(), Repo::new(LIVE));
    let served = Served::start(serve(repo.root(), &database, "--port 0"));
    let mut events = served.client.events();
    let run = repo.cases("a b").test("").candidate("b=hang").spawn();
    events.until("progress", |runs| runs[0]["candidate"]["pass"] == 3);
    drop(run);
    events.until("progress", |runs| *runs == json!([]));
}

#[test]
fn what_another_process_writes_is_announced() {
    let (database, folder) = (TestDatabase::new(), Repo::empty());
    let [watched, other] =
        [(); 2].map(|()| Served::start(serve(folder.root(), &database, "--port 0")));
    let mut events = watched.client.events();
    let mut last = events.until("changed", |_| true);
    let mut moves = |field: &str| last = events.until("changed", |now| now[field] != last[field]);

    let key = other.push_run(promotion(1, "c1", false));
    moves("history");
    for fates in ["discarded", "discarded committed"] {
        other.push_loop(sample::improve_loop(fates));
        moves("history");
    }
    let form = json!({"decision": "approve", "name": "A", "reason": "Fine."});
    other.client.post(&format!("/api/runs/{key}/review")).token(TOKEN).json(&form).send().is(201);
    moves("reviews");
}

#[test]
#[cfg(unix)]
fn a_signal_ends_the_open_streams_and_then_the_server() {
    for signal in ["TERM", "INT"] {
        let served = Served::new();
        let mut events = served.client.events();
        events.until("changed", |_| true);
        let process = served.process.signal(signal);
        assert!(events.all(|(name, _)| name == "progress"));
        let ended = process.wait();
        assert_eq!(ended.exits(0).stderr, "");
    }
}
