//! The cache of the suite's build, and what is taken from a run's folder.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use forge_harness_tests::{Command, Repo};

use super::{Hosted, runner::Action};

/// A package that builds in a moment. Its suite says `words`, and leaves no report.
fn tiny(words: &str) -> Hosted {
    let repo = Repo::empty();
    let manifest = "[package]\nname = 'tiny'\nedition = '2024'\n\
                    [[test]]\nname = 'tiny'\nharness = false\n[workspace]\n";
    repo.write("Cargo.toml", manifest).write("tests/tiny.rs", saying(words));
    repo.cargo("generate-lockfile").run().exits(0);
    let mut hosted = Hosted::new(repo);
    let target = hosted.storage.path("target");
    hosted.set("CARGO_TARGET_DIR", target.to_str().unwrap());
    hosted
}

fn saying(words: &str) -> String {
    format!("// forge_harness::main!\nfn main() {{ println!(\"it says {words}\") }}")
}

#[test]
fn the_build_is_kept_and_never_stands_in_for_newer_sources() {
    let mut hosted = tiny("one");
    assert!(hosted.pull_request().log.contains("it says one"));
    let is_build = |key: &&String| key.starts_with("forge-build.");
    let [key] = Vec::from_iter(hosted.storage.caches.iter().filter(is_build))[..] else {
        panic!("{:?}", hosted.storage.caches)
    };
    assert!(hosted.storage.path(&format!("caches/{key}/debug/deps")).is_dir());

    // Another job may have saved its build after this one's checkout.
    fs::remove_dir_all(hosted.storage.path("target")).unwrap();
    hosted.repo.write("tests/tiny.rs", saying("two"));
    let source = File::options().write(true).open(hosted.repo.path("tests/tiny.rs")).unwrap();
    source.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    let log = hosted.pull_request().log;
    assert!(log.contains("== Restore the build") && !log.contains("== Keep the build"), "{log}");
    assert!(log.contains("it says two"), "{log}");

    // A folder that an earlier step made is that step's to keep.
    assert!(!hosted.pull_request().log.contains("== Restore the build"));
}

#[test]
fn no_folder_of_a_run_is_uploaded_or_cached() {
    let mut hosted = Hosted::recorded("a");
    // Once the suite has run, each run's folder gets files that could not be redacted.
    let runner = "\"$@\"; code=$?\nfor run in .forge/runs/*/; do mkdir -p \"$run/private\"\n\
                  echo unredacted > \"$run/private/key.bin\"; done\nexit $code\n";
    let config = "[target.'cfg(unix)']\nrunner = ['sh', 'runner.sh']\n";
    hosted.repo.write("runner.sh", runner).write(".cargo/config.toml", config);
    hosted.pull_request().is("hold");
    let grep = |folder| Command::new("grep", folder).args("-rlx unredacted");
    grep(hosted.repo.root()).arg(".forge").run().exits(0);
    grep(&hosted.storage.path("")).args("artifacts caches").run().exits(1);
}

#[test]
fn the_cached_command_is_rebuilt_after_an_edit_of_any_of_its_crates() {
    let (sources, script) = (Repo::empty(), Action::read().runs.steps.remove(0).run.unwrap());
    let files = ["Cargo.toml", "Cargo.lock", "forge-cli/src/main.rs", "internal/gate/src/lib.rs"];
    let key = || {
        let bash = Command::new("bash", sources.write("output", "").root()).arg("-ec").arg(&script);
        let bash = bash.env("GITHUB_ACTION_PATH", sources.root()).env("GITHUB_PATH", "/dev/null");
        bash.env("GITHUB_OUTPUT", sources.path("output")).run().exits(0);
        sources.read("output")
    };
    for file in files {
        let before = key();
        sources.write(file, file);
        assert_ne!(key(), before, "{file}");
    }
}
