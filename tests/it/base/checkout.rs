//! The base's checkout: what it is given, and that the user's files stay as they are.

use std::{fs, os::unix::fs::symlink};

use super::{Git, HOME, Project};
use crate::outside::assert_process_ends;

/// All that git says of the user's checkout, and its index.
fn state(project: &Project) -> (String, Vec<u8>) {
    let commands = ["--no-optional-locks status --porcelain", "worktree list", "show-ref --head"];
    (
        commands.map(|words| project.git(words)).concat(),
        fs::read(project.path(".git/index")).unwrap(),
    )
}

#[test]
fn the_base_gets_copies_of_ignored_files_and_no_new_source() {
    let project = Project::new("ignored", "command");
    let pointer = ".venv/lib/site-packages/agent.pth";
    let script = format!(
        "test ! -e new.py && test $(cat {pointer}) = $(pwd -P) && cat .env data/answer\n\
         echo spoilt | tee .env > data/answer"
    );
    project.write("agent.sh", script).write(".gitignore", "calls.log\n.env\n.venv\ndata\n");
    project.branch().write("agent.sh", "echo wrong").write("new.py", "");
    project.write(".env", "ri").write("data/answer", "ght").write(".venv/pyvenv.cfg", "");
    project.write(pointer, project.root().to_str().unwrap());
    let before = state(&project);
    for _ in 0..2 {
        project.test().env("FORGE_RERUNS", "off").run().rejects();
        assert_eq!([project.read(".env"), project.read("data/answer")], ["ri", "ght"]);
    }
    assert!(state(&project) == before);
}

#[test]
fn the_base_gets_ignored_files_wherever_they_are() {
    let (project, inner) = (Project::new("depths", "command"), Project::new("inner", "a"));
    inner.write(".gitignore", "*.bin");
    inner.commit();
    let add = "-c protocol.file.allow=always submodule --quiet add";
    project.git(&format!("{add} {} inner", inner.root().display()));
    let script = "test ! -e package && cat added/1.bin removed/2.bin inner/3.bin";
    project.write("agent.sh", script).write(".gitignore", "calls.log\n*.bin\n");
    project.write("removed/notes", "");
    project.branch().git("rm --quiet removed/notes");
    project.write("added/notes", "").write("package/Cargo.toml", "").write("package/4.bin", "");
    project.write("added/1.bin", "ri").write("removed/2.bin", "gh").write("inner/3.bin", "t");
    project.write("agent.sh", "echo wrong");
    for _ in 0..2 {
        project.test().env("FORGE_RERUNS", "off").run().rejects();
    }
}

#[test]
fn links_and_variables_that_lead_into_the_checkout_lead_to_the_bases_files() {
    let project = Project::new("paths", "command");
    let answer = project.path("answer");
    let script = ". ./.env && \
                  test $(sort -u tracked ignored $IN_FILE $IN_VARIABLE | wc -l) = 1 && cat answer";
    project.write("agent.sh", script).write("answer", "right");
    project.write(".gitignore", "calls.log\nignored\n.env\n");
    project.write(".env", format!("IN_FILE={}", answer.display()));
    symlink(&answer, project.path("tracked")).unwrap();
    symlink("answer", project.path("ignored")).unwrap();
    project.branch().write("answer", "wrong").write("agent.sh", "echo wrong");
    project.test().env("IN_VARIABLE", answer.to_str().unwrap()).run().rejects();
}

#[test]
fn a_folder_of_the_users_is_not_taken_for_the_bases() {
    let project = Project::new("folder", "a");
    project.write("shared/tree/oak", "");
    project.branch();
    project.test().env("FORGE_BASE_DIR", ".").run().is_invalid().says("it holds other files");
    assert!(project.has("shared/tree/oak") && !project.has("shared/.gitignore"));
}

#[test]
fn base_setup_runs_once_a_commit_in_folders_of_the_bases_own() {
    let project = Project::new("setup", "command");
    let setup =
        "echo $SCRIPT_KEY. >> $FORGE_CHECKOUT/.git/setups; mkdir deps; echo right > deps/answer";
    project.write(".gitignore", "calls.log\ndeps\n").write("agent.sh", "cat deps/answer");
    project
        .branch()
        .write("deps/answer", "wrong")
        .write("forge.toml", "base_setup = 'echo no; false'");
    project.run().is_invalid().says("`base_setup` failed: no");

    let homes = fs::read_dir(project.path(HOME).with_file_name("")).unwrap();
    let home = homes.map(|it| it.unwrap().path()).find(|it| !it.ends_with("shared")).unwrap();
    fs::remove_dir(home.join("target")).unwrap();
    project.share_builds(home.to_str().unwrap());
    let hook = "git add -A && git config our.hook on && git rev-parse --git-path hooks | grep -x .git/hooks";
    project.write("forge.toml", format!("base_setup = '{hook} && {setup}'"));
    project.write(".git/plan.json", r#"{"format": 1, "work": "build_base"}"#);
    let test = || project.test().env("SCRIPT_KEY", "key").env("FORGE_WITHHELD", "A,SCRIPT_KEY");
    // Git names the index to a hook.
    let (index, before) = (project.path(".git/index"), state(&project));
    let in_hook = test().env("GIT_INDEX_FILE", index.to_str().unwrap());
    in_hook.env("FORGE_PLAN", ".git/plan.json").run().exits(0);
    assert!(state(&project) == before);
    assert!(project.has(".git/setups") && !project.read(".git/config").contains("hook"));
    test().run().rejects();
    assert_eq!([project.read(".git/setups"), project.read("deps/answer")], [".\n", "wrong"]);
}

#[test]
fn a_run_that_is_killed_in_the_checkout_or_the_build_leaves_nothing_to_mend() {
    let project = Project::new("killed", "command");
    // Git's filter and the package's build script each wait here, while their flag is there.
    let wait = format!(
        "cd {}; echo $$ > $1.id; while [ -e $1 ]; do sleep 0.02; done",
        project.path(".git").display()
    );
    project.write(".git/wait.sh", wait).write(".git/checkout", "").write(".git/build", "");
    let wait = project.path(".git/wait.sh").display().to_string();
    project.write(".gitattributes", "greeting.txt filter=slow");
    let config = project.read(".git/config");
    project.write(
        ".git/config",
        format!("{config}[filter \"slow\"]\nsmudge = \"sh {wait} checkout; cat\"\n"),
    );
    let script = format!(
        "fn main() {{ std::process::Command::new(\"sh\").args([{wait:?}, \"build\"]).status().unwrap(); }}"
    );
    project.write("build.rs", script);
    project.branch().write("agent.sh", "echo wrong");

    let before = state(&project);
    for (step, signal) in [("checkout", "KILL"), ("build", "INT"), ("build", "KILL")] {
        let (flag, id) = (format!(".git/{step}"), format!(".git/{step}.id"));
        project.write(&flag, "").write(&id, "");
        let run = project
            .test()
            .spawn()
            .until(|| project.read(&id).ends_with('\n'))
            .signal(signal)
            .wait();
        if signal == "INT" {
            run.is_invalid().says("the run was interrupted");
        }
        if step == "build" {
            assert_process_ends(project.read(&id).trim());
        }
        fs::remove_file(project.path(&flag)).unwrap();
        assert!(state(&project) == before);
    }
    project.run().rejects().reports("/regressions", ["asks::command"]);
}
