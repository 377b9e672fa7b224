use forge_harness_tests::Command;

use super::{Agent, SPEC, with};

#[test]
fn a_gain_is_committed_and_everything_else_is_discarded() {
    let agent = Agent::new("improve-decides");
    let before = agent.state();
    let specs = [
        with("know maths\nforget art"),
        with("know maths\nSay secret13."),
        with("know maths\nWhen music 13 is asked, think."),
        with("know maths").replace("kind", "blunt"),
        " \n".into(),
        with(&"know maths ".repeat(100)),
        with("Try harder."),
        with("Try harder."),
        with("know maths"),
    ];
    let run = agent.propose("--branch better --iterations 9", &specs).run();
    run.exits(0).says("1/9 discarded: the gate said reject: 1 regression");
    run.says("2/9 discarded: it copies a case's answer").says("3/9 discarded: it copies a stretch");
    run.says("4/9 discarded: it edits a section").says("5/9 discarded: the spec is empty");
    run.says("6/9 discarded: it makes the spec longer").says("7/9 discarded: it did not help");
    run.says("8/9 discarded: it was tried before").says("9/9 committed").says("+know maths");
    run.says("visible:  62.5% to 87.5%").says("held out: 75.0% to 100.0%");
    assert!(agent.state() == before);

    let recalled = |number: usize| agent.request(number)["discarded"].clone();
    assert!(recalled(1)[0]["diff"].as_str().unwrap().contains("+forget art"));
    assert!(recalled(2)[1]["diff"].is_null(), "a copied answer goes to no proposer");
    assert_eq!(recalled(8).as_array().unwrap().len(), 5);

    assert_eq!(
        agent.git("diff --name-only main better"),
        "AGENT.md\ntests/snapshots/improved.snap\n"
    );
    let message = agent.git("log --format=%B main..better");
    assert!(message.contains("62.5% to 87.5%") && message.contains(", iteration 9"), "{message}");
    assert_eq!((agent.commits("better"), agent.git("worktree list").lines().count()), (1, 1));

    // The commit stands by itself: its snapshot passes, and catches the old spec.
    agent.git("merge --quiet better");
    Command::cargo(&agent.root()).args("test").run().holds();
    agent.write("AGENT.md", SPEC);
    Command::cargo(&agent.root()).args("test").run().rejects();
}

#[test]
fn a_held_out_case_is_not_broken_for_the_sake_of_another() {
    let agent = Agent::new("improve-swaps");
    let specs = [with("know music\nknow maths\nforget law"), with("know music\nknow maths")];
    let run = agent.propose("--branch b --iterations 2", &specs).run();
    run.exits(0).says("1/2 discarded: it made the agent worse on unseen").says("2/2 committed");
    assert!(!agent.git("show b:tests/snapshots/improved.snap").contains(" 0/3"));
    assert_eq!((agent.commits("b"), &agent.request(1)["spec"]), (1, &SPEC.into()));
}

#[test]
fn the_held_out_check_by_itself_finds_a_broken_case_behind_an_equal_total() {
    let agent = Agent::new("improve-checks");
    agent.write("AGENT.md", &with("know maths")).commit();
    agent.improve("--check-held-out HEAD~").run().exits(0).says("held, 75.0% to 100.0%");
    agent.write("AGENT.md", &with("know maths\nforget law")).commit();
    agent.improve("--check-held-out HEAD~").run().exits(101).says("got worse, 100.0% to 75.0%");
    agent.improve("--check-held-out HEAD~2").run().exits(101).says("got worse, 75.0% to 75.0%");
}

#[test]
fn a_limit_that_only_the_whole_suite_breaks_keeps_a_proposal_out() {
    for floor in ["min_score = 0.95", "min_scorer_score = { contains = 0.9 }"] {
        let agent = Agent::new("improve-floors");
        agent.around.edit("agent/tests/cases.jsonl", "maths 15", "sport 15");
        agent.write("forge.toml", floor).commit();
        let run = agent.propose("--iterations 1", &[with("know maths\nknow music")]).run();
        run.exits(0).says("1/1 discarded: on all cases, the gate said reject").says("the floor of");
    }
}

#[test]
fn a_held_out_regression_that_the_policy_allows_is_flagged_for_review() {
    let agent = Agent::new("improve-allows");
    agent.write("forge.toml", "allow_regressions = 1").commit();
    let run = agent.propose("--iterations 1", &[with("know maths\nforget law")]).run();
    run.exits(0).says("1/1 committed").says("it has regressions, so review it");
}

#[test]
fn a_trade_wins_by_speed_but_not_below_the_quality_of_the_start() {
    let agent = Agent::new("improve-trades");
    agent.write("AGENT.md", &with("dawdle")).write("forge.toml", "latency_weight = 2").commit();
    let run = agent.propose("--iterations 2", &[with("forget art"), SPEC.into()]).run();
    run.exits(0).says("1/2 discarded: its score is below").says("2/2 committed");
}

#[test]
fn a_held_out_case_that_must_pass_is_not_traded_for_another() {
    let agent = Agent::new("improve-must-pass");
    let rows = agent.around.read("agent/tests/cases.jsonl");
    agent.write("tests/cases.jsonl", &rows.replace(r#""id":14"#, r#""id":14,"must_pass":true"#));
    agent.commit();
    let run = agent.propose("--branch b --iterations 1", &[with("know maths\nforget law")]).run();
    run.exits(0).says("1/1 discarded");
    assert_eq!(agent.commits("b"), 0);
}

#[test]
fn what_the_start_has_lost_against_its_snapshot_is_not_recorded_away() {
    let agent = Agent::new("improve-lower-bar");
    agent.propose("--branch b --iterations 1", &[with("know maths")]).run().exits(0);
    agent.git("merge --quiet b");
    agent.write("AGENT.md", SPEC).commit();
    agent.propose("--iterations 1", &[]).run().exits(2).says("worse than tests/snapshots");
}

#[test]
fn a_package_that_its_workspace_excludes_runs_with_cargos_variables() {
    let agent = Agent::new("improve-excluded");
    agent.around.edit("agent/Cargo.toml", "[workspace]", "");
    agent.around.write("Cargo.toml", "[workspace]\nexclude = ['agent']");
    agent.write(".cargo/config.toml", "[env]\nSCRIPT_SHELL = 'false'").commit();
    agent.propose("--iterations 1", &[]).run().exits(2).says("`false` failed");
}
