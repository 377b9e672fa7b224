use std::{env, fs, os::unix::fs::PermissionsExt};

use forge_harness_store::loops::History;

use super::{Agent, with};

/// Notes a step that is new, and holds the loop there until the test has killed it.
const STEP: &str = r#"#!/bin/sh
grep -qxF -- "$1" "$AROUND/steps" && exit
printf '%s\n' "$1" >>"$AROUND/steps"
while test -e "$HOLD"; do sleep 0.01; done
"#;

/// git, with a step after each command.
const GIT: &str = r#"#!/bin/sh
PATH=$REAL_PATH git "$@"
code=$?
"$AROUND/bin/step" "git $(echo "$* $GIT_INDEX_FILE" | tr '\n' ' ')"
exit $code
"#;

#[test]
fn a_loop_that_is_killed_at_every_step_leaves_the_repo_alone_and_resumes() {
    let agent = Agent::new("improve-crashes");
    let around = &agent.around;
    for (name, script) in [("bin/step", STEP), ("bin/git", GIT)] {
        around.write(name, script);
        fs::set_permissions(around.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    around.write("steps", "").write("spec", with("know maths"));
    agent.write("staged.txt", "").git("add staged.txt");
    let (before, path) = (agent.state(), env::var("PATH").unwrap());
    let improve = || {
        let begun = !History::all(&agent.root()).unwrap().is_empty();
        (agent.improve(if begun { "--resume" } else { "--branch better --iterations 1" }))
            .arg("--proposer-command")
            .arg("step propose; cat ../spec")
            .env("SCRIPT_SHELL", r#"echo >>"$AROUND/calls.log"; step "trial $FORGE_PLAN""#)
            .env("FORGE_CONCURRENCY", "1")
            .env("AROUND", around.root())
            .env("REAL_PATH", &path)
            .env("PATH", format!("{}:{path}", around.path("bin").display()))
            // So that a commit that is made again is no new step.
            .env("GIT_AUTHOR_DATE", "@0 +0000")
            .env("GIT_COMMITTER_DATE", "@0 +0000")
    };
    let mut kills = 0;
    // The summary's diff is the last step.
    while !around.read("steps").contains(" diff ") {
        let steps = around.read("steps");
        let hold = around.path(&format!("hold-{kills}"));
        fs::write(&hold, "").unwrap();
        let killed = improve().env("HOLD", &hold).spawn().until(|| around.read("steps") != steps);
        drop(killed);
        fs::remove_file(hold).unwrap();
        kills += 1;
        assert!(agent.state() == before, "after {}", around.read("steps"));
    }
    let run = improve().run();
    let trials = around.read("calls.log").len();
    run.exits(0).says("1 committed, 0 discarded").says(&format!("cost:     {trials} trials"));
    let steps = around.read("steps");
    assert!(kills > 30 && steps.contains("commit-tree") && steps.contains("/gate/"), "{steps}");
    assert!(agent.state() == before);
    assert_eq!(agent.git("show better:AGENT.md"), with("know maths"));
    assert_eq!((agent.commits("better"), agent.git("worktree list").lines().count()), (1, 1));
    agent.git("fsck --no-dangling");
}
