use std::fs;

use forge_harness::agent::mock::{Answer, Mock};

use super::{Agent, with};

#[test]
fn limits_stop_a_loop_in_order_and_resuming_pays_for_nothing_twice() {
    let agent = Agent::new("improve-limits");
    let (specs, log) = ([with("know maths")], agent.around.path("calls.log"));
    let improve = |words| {
        agent
            .propose(words, &specs)
            .env("SCRIPT_SHELL", format!("echo >>'{}'", log.display()))
            .run()
    };
    let calls = || agent.around.read("calls.log").len();
    improve("--dry-run").exits(0).says("estimate: 4 visible and 2 held-out cases");
    assert!(!log.exists() && agent.git("branch") == "* main\n");

    improve("--branch better --iterations 1 --max-calls 26").exits(0).says("budget of 26 calls");
    assert_eq!((calls(), agent.commits("better")), (25, 0));
    improve("--resume --max-calls 999 --max-time 1ms").exits(0).says("the time is up");
    assert_eq!(calls(), 25);
    let run = improve("--resume --max-time 1h");
    run.exits(0).says("1 committed").says(&format!("cost:     {} trials", calls()));
    assert!(!agent.around.has("requests/1"));
}

#[test]
fn a_budget_that_runs_out_after_a_commit_leaves_it_on_the_branch() {
    let tries = (0..9).map(|number| with(&format!("know maths\nforget law\nTry {number}.")));
    let specs: Vec<_> = tries.collect();
    // A held-out case that drops takes further trials to check.
    let allowing = || {
        let agent = Agent::new("improve-keeps");
        agent
            .write("forge.toml", "allow_regressions = 1\nrecord_trials = 2\nerror_rate = 0.2")
            .commit();
        agent
    };
    let agent = allowing();
    let run = agent.propose("--iterations 1", &specs).run();
    let cost = run.exits(0).stdout.lines().find_map(|line| line.strip_prefix("cost:")).unwrap();
    let calls = cost.split_whitespace().next().unwrap();

    let agent = allowing();
    let run =
        agent.propose(&format!("--branch b --iterations 9 --max-calls {calls}"), &specs).run();
    run.exits(0).says("1/9 committed").says(&format!("budget of {calls} calls"));
    assert_eq!(agent.commits("b"), 1);
}

#[test]
fn dollars_count_for_the_suite_and_the_proposer_together() {
    let agent = Agent::new("improve-dollars");
    let price = "{ input = 1000000, output = 0 }";
    let settings = format!("concurrency = 1\n[prices]\njudge = {price}\nwriter = {price}");
    agent.write("forge.toml", &settings).commit();
    let mock = Mock::with(|_| Answer::text(r#"{"reason": "Fine.", "pass": true}"#).usage(1, 1));
    let improve = |words| {
        let improve = agent.improve("--proposer-model writer").args(words).env("SCRIPT_JUDGE", "1");
        improve.env("OPENAI_BASE_URL", mock.url()).env("FORGE_CACHE", "off").run()
    };
    improve("--max-dollars 4").exits(0).says("budget of $4; raise --max-dollars");
    assert_eq!(mock.requests().len(), 4);
    // The recording takes 18 calls, which leaves two for proposals.
    improve("--resume --max-dollars 20").exits(0).says("2 discarded").says("$20.0000");
    assert_eq!(mock.requests().len(), 20);
}

#[test]
fn the_crate_that_init_makes_is_found_from_the_projects_folder() {
    for folder in ["evals", "agent-evals"] {
        let agent = Agent::new("improve-beside");
        fs::create_dir(agent.root().join(folder)).unwrap();
        agent.git(&format!("mv AGENT.md Cargo.toml tests {folder}"));
        fs::rename(agent.root().join("Cargo.lock"), agent.root().join(folder).join("Cargo.lock"))
            .unwrap();
        agent.commit();
        let run = agent.propose("--dry-run", &[]).run();
        run.exits(0).says(&format!("improving {folder}/AGENT.md"));
    }
}

#[test]
fn untracked_things_and_neighbours_work_and_a_compiled_spec_is_refused() {
    let agent = Agent::new("improve-neighbours");
    let manifest = "[package]\nname = 'improve-neighbour'\nedition = '2024'\n";
    agent.around.write("near/Cargo.toml", manifest).write("near/src/lib.rs", "");
    let dependency = "[dev-dependencies]\nimprove-neighbour = { path = '../near' }";
    agent.around.edit("agent/Cargo.toml", "[dev-dependencies]", dependency);
    agent.write(".env", "").write(".venv/bin/python", "").commit();
    let improve = |words| agent.propose(words, &[with("know maths")]);
    let needs = "test -f .env && test -f .venv/bin/python";
    improve("--iterations 1").env("SCRIPT_SHELL", needs).run().exits(0).says("1 committed");
    assert!(agent.around.has("agent/.venv/bin/python") && agent.around.has("near/Cargo.toml"));
    improve("").env("SCRIPT_SHELL", "false").run().exits(2).says("could not be measured");

    agent.write("AGENT.md", "Edited.");
    improve("").run().exits(2).says("AGENT.md has changes that are not committed");
    agent.write("src/lib.rs", r#"pub const SPEC: &str = include_str!("../AGENT.md");"#).commit();
    improve("").run().exits(2).says("AGENT.md is compiled into the suite");
    improve("--branch main").run().exits(2).says("the branch main exists");
}
