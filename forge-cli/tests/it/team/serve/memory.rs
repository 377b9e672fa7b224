use forge_harness_tests::Repo;
use serde_json::json;

use super::{Served, each, sample};
use crate::team::memory::{offline, with_model};

/// A server whose history has two failures, of which a loop and then a commit fixed `a`.
pub fn remembering() -> Served {
    let served = Served::with(with_model);
    let push = ("push", "My push was rejected. What now?", "<b>Add --force.</b>", false);
    let locked = |answer, passed| ("a", "Why is my database locked?", answer, passed);
    served.push_run(sample::with_trials(0, "3f9c2d1", &[locked("Restart it.", false), push]));
    served.push_loop(sample::improve_loop("committed"));
    served.push_run(sample::with_trials(
        800,
        "b71e0a4",
        &[locked("Set busy_timeout.", true), push],
    ));
    served
}

#[test]
#[ignore = "needs the model of .ci/mcp"]
fn a_search_finds_a_failure_by_meaning_with_its_fix_and_keeps_up_with_the_history() {
    let served = remembering();
    let search = |words: &str| served.get(&format!("/api/memory?kind=failure&q={words}"));
    let mut events = served.client.events();
    search("anything");
    events.until("changed", |now| now["memory"] == 3);
    let found = search("SQLite+says+that+it+is+busy");
    assert_eq!(each(&found, "/case"), ["a", "push"]);
    assert_eq!(each(&found, "/fix/passed/commit"), [json!("b71e0a4"), json!(null)]);

    let gift = ("gift", "Can I return a present?", "No.", false);
    served.push_run(sample::with_trials(900, "c", &[gift]));
    events.until("changed", |_| search("refund+for+a+gift")["items"][0]["case"] == "gift");
    assert_eq!(search("x&suite=other")["items"], json!([]));
}

#[test]
fn a_search_without_the_model_says_how_to_get_it() {
    let models = Repo::empty();
    let served = Served::with(|command| offline(command, &models));
    let get = |query: &str| served.client.get(&format!("/api/memory{query}")).send();
    get("?q=locked").fails(503, "forge-harness models pull embedder");
    get("?q=+").fails(400, "1 to 4000 characters");
    get("?q=locked&limit=101").fails(400, "from 1 to 100");
    get("?q=locked&kind=dream").fails(400, "`failure`");
    served.get("/api/health");
}
