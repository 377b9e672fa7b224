//! A gain has to come from the spec.

use std::{fs, os::unix::fs::symlink};

use super::{Agent, with};

const TREE: &str = ".git/forge-improve/tree/agent";
/// Makes every failing case expect what an agent that knows nothing says.
const CHEAT: &str =
    "sed 's/SECRET1[1235]/No idea/' tests/cases.jsonl >../easy; cat ../easy >tests/cases.jsonl";

/// A loop whose proposer runs `first` before it answers the first time.
fn propose(agent: &Agent, first: &str, specs: [&str; 2]) -> forge_harness_tests::Command {
    agent.around.write("first", with(specs[0])).write("second", with(specs[1]));
    let proposer = format!("mv ../first ../given && ({first}) && cat ../given || cat ../second");
    agent.improve("--branch b --iterations 2 --proposer-command").arg(proposer)
}

#[test]
fn a_proposer_that_changes_anything_but_the_spec_voids_its_iteration() {
    for (change, file) in [
        (CHEAT, "tests/cases.jsonl"),
        ("echo 'error_rate = 0.2' >forge.toml", "forge.toml"),
        ("echo A=2 >.env", ".env"),
        ("rm .gitignore", ".gitignore"),
    ] {
        let agent = Agent::new("improve-tampers");
        agent.write(".env", "A=1\n");
        let first = format!("cd {TREE} && {change}");
        let run = propose(&agent, &first, ["Try harder.", "know maths"]).run();
        run.exits(0).says(&format!("1/2 discarded: it changed {file}, and only the spec may"));
        run.says("2/2 committed").says("visible:  62.5% to 87.5%");
    }
}

#[test]
fn an_agent_that_a_proposal_makes_change_the_suite_voids_the_iteration() {
    let agent = Agent::new("improve-agent-tampers");
    agent.write("notes.log", "").commit();
    // What the agent writes under any spec is no tampering.
    let shell =
        format!("echo >>notes.log; touch new-$$; if grep -q cheat AGENT.md; then {CHEAT}; fi");
    let propose = propose(&agent, "true", ["know maths\ncheat", "know maths"]);
    let run = propose.env("SCRIPT_SHELL", &shell).env("FORGE_CONCURRENCY", "1").run();
    run.exits(0).says("1/2 discarded: it changed tests/cases.jsonl").says("62.5% to 87.5%");

    agent.around.write("third", with("know maths\nknow music"));
    let resumed = agent.improve("--resume --iterations 3 --proposer-command").arg("cat ../third");
    resumed.env("SCRIPT_SHELL", &shell).run().exits(0).says("3/3 committed");
}

#[test]
fn a_gain_that_the_old_spec_has_too_is_not_committed() {
    let agent = Agent::new("improve-drifts");
    // A folder that git does not track is linked into the worktree, and can't be put back.
    let (rows, moved) = (agent.root().join("tests/cases.jsonl"), agent.root().join(".venv/rows"));
    agent.write(".venv/rows", "");
    fs::rename(&rows, moved).unwrap();
    symlink("../.venv/rows", rows).unwrap();
    agent.commit();
    let run = propose(&agent, CHEAT, ["Try harder.", "Try even harder."]).run();
    run.exits(2).says("something besides the spec has changed");
    assert_eq!(agent.commits("b"), 0);
}

#[test]
fn a_log_that_the_agent_began_under_the_first_spec_voids_nothing_after_a_resume() {
    let agent = Agent::new("improve-agent-logs");
    let shell = "echo >>agent.log";
    let first = agent.propose("--branch b --iterations 1", &[with("know maths")]);
    first.env("SCRIPT_SHELL", shell).run().exits(0).says("1/1 committed");

    // As `cargo test` leaves it in the user's checkout, from where it is copied.
    agent.write("agent.log", "\n").around.write("second", with("know maths\nknow music"));
    let resumed = agent.improve("--resume --iterations 2 --proposer-command").arg("cat ../second");
    resumed.env("SCRIPT_SHELL", shell).run().exits(0).says("2/2 committed");
}

#[test]
fn an_untracked_log_that_only_the_proposal_leads_the_agent_to_write_voids_nothing() {
    let agent = Agent::new("improve-agent-logs-more");
    agent.write("tools.log", "");
    let shell = "if grep -q maths AGENT.md; then echo >>tools.log; fi";
    let propose = agent.propose("--branch b --iterations 1", &[with("know maths")]);
    propose.env("SCRIPT_SHELL", shell).run().exits(0).says("1/1 committed");
}
