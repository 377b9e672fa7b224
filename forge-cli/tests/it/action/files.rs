//! A suite that is a file, and a runner that builds nothing.

use std::fs;

use forge_harness_tests::{Command, Repo, checkout};

use super::{Event, Hosted};
use crate::file_suite::{FILE, desk, forge};

#[test]
fn a_file_suite_is_held_to_its_base_branch_and_can_not_slip_away() {
    let mut hosted = Hosted::new(desk());
    let bases = hosted.storage.path("bases");
    hosted.set("FORGE_BASE_DIR", bases.to_str().unwrap()).repo.write("notes.txt", "");
    hosted.set("CARGO", "/no/cargo").pull_request().is("hold");
    hosted.repo.edit("evals/AGENT.md", "index", "hint");
    hosted.pull_request().is("reject").shows("desk::join").shows("forge-harness run");
    for shard in ["1/2", "2/2"] {
        hosted.job(Event::PullRequest, &[("shard", shard), ("reuse", "false")]);
    }
    hosted.job(Event::PullRequest, &[("merge", "true")]).is("reject");

    hosted.repo.edit("evals/AGENT.md", "hint", "index");
    forge(&hosted.repo, "record").run().exits(0);
    hosted.merge();
    hosted.repo.edit("evals/AGENT.md", "index", "hint");
    fs::remove_file(hosted.repo.path("evals/snapshots/desk.snap")).unwrap();
    hosted.pull_request().is("reject");
    let other = hosted.repo.read(FILE).replace("contains: index", "contains: i");
    fs::remove_file(hosted.repo.path(FILE)).unwrap();
    forge(hosted.repo.write("evals/other.yaml", other), "record").run().exits(0);
    hosted.pull_request().is("invalid").shows("desk");
}

#[test]
fn a_prebuilt_command_is_used_only_for_its_sources_and_with_its_digest() {
    let release = Repo::empty();
    let binary = format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_forge-harness"));
    for file in ["Cargo.toml", "Cargo.lock", "forge-cli/src/main.rs", "internal/lib.rs"] {
        release.write(file, file);
    }
    release.write("dist/forge-harness.Linux.X64", &binary);
    let list = Command::new(checkout().join("packages/list-prebuilt"), release.root());
    let list = list.arg("dist").arg(format!("file://{}", release.path("dist").display())).run();
    release.write("prebuilt", &list.exits(0).stdout);

    let repo = desk();
    forge(&repo, "record").run().exits(0);
    let mut hosted = Hosted::new(repo);
    hosted.set("GITHUB_ACTION_PATH", release.root().to_str().unwrap()).set("RUNNER_OS", "Linux");
    let mut log_on = |arch| {
        hosted.storage.caches.clear();
        hosted.set("RUNNER_ARCH", arch).job(Event::Push, &[]).is("hold").log.clone()
    };
    assert!(!log_on("X64").contains("installing"));
    assert!(log_on("ARM64").contains("installing"));
    release.write("dist/forge-harness.Linux.X64", "#!/bin/sh\nexit 0\n");
    let log = log_on("X64");
    assert!(log.contains("installing") && log.contains("with the release's digest"), "{log}");
    release.write("dist/forge-harness.Linux.X64", binary).write("internal/lib.rs", "patched");
    assert!(log_on("X64").contains("installing"));
}
