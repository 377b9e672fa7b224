//! The verdicts that a base gives, alone and beside a snapshot.

use forge_harness::agent::mock::Mock;

use super::{Git, HOME, Project};

#[test]
fn a_rust_agent_a_worker_a_command_and_a_spec_are_each_rejected_with_no_set_up() {
    let project = Project::new("kinds", "worker command spec steady");
    project.edit("tests/based.rs", "= \"wrong\"", "= \"right\"");
    project.branch().edit("tests/based.rs", "= \"right\"", "= \"wrong\"");
    project.run().holds().says(&format!("base: {} was run", project.shown("main")));
    assert!(!project.has(&project.pending()), "nothing has to be recorded to start");

    project.edit("worker.py", "right", "wrong").edit("agent.sh", "right", "wrong");
    project.write("AGENT.md", "wrong").cases("rust worker command spec steady");
    let run = project.run();
    run.rejects().says("changes outside git").reports("/base/status", "ran");
    // The base's dataset has no case `rust`, and yet it has a baseline.
    run.reports("/regressions", ["asks::rust", "asks::worker", "asks::command", "asks::spec"]);

    let rescored = project.test().env("FORGE_RESCORE", "last").run();
    rescored.rejects().omits("building the base").reports("/regressions/0", "asks::rust");
    rescored.reports("/baseline/name", project.shown("main"));
}

#[test]
fn beside_a_snapshot_the_base_is_built_only_for_a_doubt_and_can_not_acquit() {
    let project = Project::new("snapshot", "variable helped a b");
    let test = |model| project.test().env("SCRIPT_MODEL", model);
    project.record(test("right"));
    project.branch().write("notes.txt", "an edit");
    test("right").run().holds().says("was not run").reports("/base/status", "not_run");
    test("right").env("FORGE_RESCORE", "last").run().holds();
    assert!(!project.has(&format!("{HOME}/tree")));

    let run = test("wrong").run();
    run.rejects().reports("/regressions", ["asks::variable"]).reports("/base/status", "ran");
    run.says("the base fell below the snapshot too").omits("changes outside git");
    test("wrong").env("FORGE_RESCORE", "last").run().rejects().omits("building the base");

    project.write("lenient", "");
    test("right").run().holds().reports("/fixed", [""; 0]);
}

#[test]
fn an_edit_lowers_a_line_only_with_a_note_and_a_sign_that_the_agent_works() {
    let project = Project::new("lowered", "variable a");
    project.record(project.test().env("SCRIPT_MODEL", "right"));
    let before = project.read(&project.snapshot());
    project.branch().cases("variable:expected=harder a");
    let record = |scope| project.test().env("SCRIPT_MODEL", "right").env("FORGE_RECORD", scope);

    let alone = record("selected").args("asks::variable").run();
    alone.is_invalid().says("allow_no_passes").says("record: FORGE_RECORD=changed");
    assert_eq!(project.read(&project.snapshot()), before);
    record("changed").run().holds().says("edited cases: asks::variable from 100.0% to 0.0%");
}

#[test]
fn a_base_that_does_not_build_is_named_and_the_snapshot_decides() {
    let project = Project::new("broken", "a b");
    project.edit("tests/based.rs", "const ANSWER", "const 4NSWER");
    project.branch().edit("tests/based.rs", "const 4NSWER", "const ANSWER");
    let run = project.run();
    run.is_invalid().says("can't be used: it does not build: error").says("tests/based.rs:");
    assert!(project.has(&project.pending()), "{run}");

    project.test().env("INSTA_UPDATE", "always").run().exits(0);
    let run = project.script("b=wrong").run();
    run.rejects().says("it does not build").reports("/regressions", ["asks::b"]);
}

#[test]
fn a_base_that_is_known_to_be_the_candidate_gives_no_green_run() {
    let (project, server) = (Project::new("disguise", "script a"), Mock::with(|_| "right"));
    project.write(".gitignore", "calls.log\ndist\n").write("dist/agent.sh", "echo right");
    project.branch();
    let with_script = |path: &str| project.test().env("SCRIPT_PATH", path).run();
    with_script("agent.sh").holds();
    project.write("new.sh", "echo right");
    with_script(project.path("new.sh").to_str().unwrap()).is_invalid().says("it runs your own");
    with_script("dist/agent.sh").is_invalid().says("git ignores dist/agent.sh");

    project.cases("http a");
    let run = project.test().env("SCRIPT_URL", server.url() + "/chat/completions").run();
    run.is_invalid().says("it asks the same server as the candidate");
}

#[test]
fn an_accept_entry_lapses_once_the_base_has_it() {
    let project = Project::new("accept", "a b");
    project.branch().script("b=wrong");
    let run = project.run();
    let entry = &run.rejects().report()["to_accept"][0];
    let text =
        format!("case = 'asks::b'\ndown_to = 0\nbaseline = {}\nreason = 'x'", entry["baseline"]);
    project.write("forge.toml", format!("[[accept]]\n{text}\n"));
    project.run().holds();

    project.script("").commit().script("b=wrong");
    project.test().env("FORGE_AGAINST", "HEAD").run().rejects();
}

#[test]
fn a_run_is_resumed_only_with_the_same_base() {
    let project = Project::new("resume", "a b");
    project.branch().script("b=error");
    project.run().is_invalid();
    let resume = || project.test().env("FORGE_RESUME", "last").run();
    resume().is_invalid().says("resuming").reports("/base/status", "ran");

    project.git("commit --quiet --allow-empty --message later");
    project.git("branch --force main HEAD");
    resume().is_invalid().says("its base has changed");
}
