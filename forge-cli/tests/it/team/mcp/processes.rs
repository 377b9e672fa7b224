use std::{
    thread,
    time::{Duration, Instant},
};

use forge_harness_tests::Command;
use serde_json::json;

use super::{Client, Project, row, rows};

/// Only there to end a hang.
const PATIENCE: Duration = Duration::from_secs(300);

fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE);
        thread::sleep(Duration::from_millis(20));
    }
}

/// Starts a run in which one trial stalls, does `stop` to it, and sees its processes end.
fn stopping(stop: impl FnOnce(&Project, &mut Client, u64)) -> Client {
    let project = Project::new();
    project.repo.rows(rows().into_iter().chain([row("stall", "stall now", false)]));
    let mut client = project.client();
    let id =
        client.begin("tools/call", json!({"name": "run_suite", "_meta": {"progressToken": 7}}));
    client.until(|message| {
        assert_eq!(message["params"]["progressToken"], 7, "{message}");
        let done = message["params"]["message"].as_str().unwrap().strip_prefix("trials done: ");
        done.is_some_and(|done| done.parse::<u32>().unwrap() >= 3)
    });
    eventually(|| project.repo.has("pids"));
    // Where nothing reaps orphans, a dead one stays listed.
    let alive = || {
        let pids = project.repo.read("pids").replace(' ', ",");
        let states = Command::new("ps", project.repo.root()).args("-o stat= -p").arg(pids).run();
        states.stdout.lines().filter(|state| !state.trim().starts_with('Z')).count()
    };
    assert_eq!(alive(), 2);
    stop(&project, &mut client, id);
    eventually(|| alive() == 0);
    client
}

#[test]
fn a_run_tells_its_progress_and_cancelling_ends_it_and_not_the_server() {
    stopping(|project, client, id| {
        client.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}}));
        assert_eq!(client.call("run_suite", json!({"filter": "art"}))["score"], 1.0);
        // The three trials that were cancelled count too.
        project.repo.write("forge.toml", "[budget]\ncalls = 4\n");
        client.refuses("run_agent", json!({"input": "hello"}), "--max-calls");
    });
}

#[test]
fn a_run_ends_when_the_client_leaves() {
    let mut client = stopping(|_, client, _| drop(client.server.stdin.take()));
    assert!(client.server.wait().unwrap().success());
}

#[test]
fn a_run_ends_when_the_server_is_killed() {
    stopping(|_, client, _| client.server.kill().unwrap());
}
