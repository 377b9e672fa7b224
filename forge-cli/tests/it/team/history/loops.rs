//! From the folder of a real improve loop to the history.

use std::fs;

use serde_json::json;

use super::{each, json};
use crate::{
    cli,
    improve::{Agent, with},
    team::{
        TestDatabase,
        serve::{Served, TOKEN},
    },
};

#[test]
fn a_loop_is_followed_as_it_grows_and_a_damaged_one_hides_nothing() {
    let (agent, database) = (Agent::new("history-follows"), TestDatabase::new());
    let history =
        |words| cli(&agent.root(), "history").args(words).env("FORGE_DATABASE_URL", database.url());
    let specs = [with("Try harder."), with("know maths")];
    agent.propose("--iterations 1", &specs).run().exits(0);
    let damaged = agent.root().join(".git/forge-improve/loops/0");
    fs::create_dir(&damaged).unwrap();
    fs::write(damaged.join("history.json"), "{").unwrap();
    history("--loops").run().exits(0).says("skipped .git/forge-improve/loops/0").says(" 0/1 ");
    fs::remove_dir_all(damaged).unwrap();

    let improved = agent.propose("--iterations 2 --resume", &specs).run();
    let last = json(history("--loop last"));
    assert_eq!(each(&last["iterations"], "/fate/kind"), json!(["discarded", "committed"]));
    history("--loop last").run().says("| +know maths").says("62.5% to 87.5%");
    let calls = |pointer| last.pointer(pointer).unwrap().as_i64().unwrap();
    let [all, lost, won] =
        ["/loop/spent/calls", "/iterations/0/spent/calls", "/iterations/1/spent/calls"].map(calls);
    improved.exits(0).says(&format!(" {all} calls"));
    assert!(0 < lost && lost < won && lost + won < all, "{last}");
    assert_eq!(json(history("--spend"))["total"]["loops"]["calls"], all);

    let served = Served::new();
    let push = cli(&agent.root(), "push --server").arg(served.url("")).env("FORGE_TOKEN", TOKEN);
    push.arg(last["loop"]["id"].as_str().unwrap()).run().exits(0).says("1 new");
    assert_eq!(each(&served.get("/api/loops")["items"], "/head"), json!([last["loop"]["head"]]));
}
