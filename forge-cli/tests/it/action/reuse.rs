//! What earlier runs left: verdicts, model calls, builds and shards.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use forge_harness::agent::mock::{Answer, Mock, Received};
use forge_harness_tests::{Command, Repo, STORED, Suite};
use serde_json::json;

use super::{Event, Hosted, runner::Action};

#[test]
fn a_docs_only_change_costs_nothing_unless_something_reads_the_docs() {
    let mut hosted = Hosted::recorded("a b");
    hosted.job(Event::Push, &[]).is("hold");
    assert!(hosted.has_run());
    hosted
        .repo
        .write("README.md", "Hello.")
        .write("docs/guide.md", "Hello.")
        .write("site/index.html", "");
    let ended = hosted.job(Event::PullRequest, &[("ignore", "site/**")]);
    ended.is("hold").shows("the verdict of run 1");
    assert!(!hosted.has_run());

    let edits =
        [("AGENT.md", "Be brief."), ("agent.py", "index('docs')"), ("docs/guide.md", "Bye.")];
    for (path, text) in edits {
        hosted.repo.write(path, text);
        hosted.pull_request().is("hold");
        assert!(hosted.has_run(), "{path}");
    }
    hosted.set("AGENT_MODEL", "larger").pull_request().is("hold");
    assert!(hosted.has_run());
}

#[test]
fn a_reject_is_not_rolled_again_and_an_invalid_run_is() {
    let mut hosted = Hosted::recorded("a b");
    hosted.set("FORGE_TRIAL_RETRIES", "0").candidate("b=error").pull_request().is("invalid");
    hosted.candidate("*=panic").pull_request().is("reject").shows("gave no reply");
    hosted.candidate("b=no").pull_request().is("reject");
    assert!(hosted.has_run());
    hosted.candidate("").pull_request().is("reject").shows("the verdict of run 3");
    assert!(!hosted.has_run());
    hosted.job(Event::PullRequest, &[("reuse", "false")]).is("hold");
}

#[test]
fn shards_are_merged_and_their_verdict_is_reused() {
    let mut hosted = Hosted::recorded("a b c d e f");
    let shard = |hosted: &mut Hosted, which| hosted.job(Event::PullRequest, &[("shard", which)]);
    let merge = |hosted: &mut Hosted| hosted.job(Event::PullRequest, &[("merge", "true")]);
    hosted.repo.write("forge.toml", "allow_regressions = 1");
    merge(&mut hosted).is("invalid").shows("no shard of this suite has finished");
    let first = shard(hosted.candidate("b=no"), "1/2");
    merge(&mut hosted).is("invalid").shows("shard 2/2 is missing");
    let second = shard(&mut hosted, "2/2");
    assert_eq!([first.verdict, second.verdict], ["shard"; 2]);
    assert_eq!(first.code + second.code, 101);
    let merged = merge(&mut hosted);
    assert_eq!(merged.is("reject").summary.matches("allow_regressions").count(), 1);
    assert!(hosted.has_run() && hosted.api.comment().contains("1 regression"));

    fs::remove_dir_all(hosted.storage.path("artifacts")).unwrap();
    for which in ["1/2", "2/2"] {
        shard(hosted.candidate(""), which).is("shard");
    }
    merge(&mut hosted).is("reject").shows("nothing ran");
    assert!(!hosted.has_run());
}

#[test]
fn a_fork_with_no_key_replays_or_fails() {
    let model = Mock::with(|_: &Received| Answer::text("right"));
    let repo = Repo::new(Suite::new("paid").features(&["http", "proxy", "tools"]));
    repo.cases("a b").write("forge.toml", "allow_unmeasured = 1");
    let mut hosted = Hosted::new(repo);
    hosted.set("OPENAI_BASE_URL", &model.url()).set("OPENAI_API_KEY", "a-key-for-the-mock");
    hosted.job(Event::Push, &[]).is("hold");
    let paid = model.requests().len();
    assert!(paid >= 4);

    hosted.set("OPENAI_API_KEY", "").repo.write("notes.txt", "No prompt changes.");
    hosted.job(Event::Fork, &[]).is("hold").shows("no model was called");
    hosted.repo.cases("a b unseen");
    hosted.job(Event::Fork, &[]).is("invalid");
    assert_eq!(model.requests().len(), paid);
}

#[test]
fn local_models_are_kept_once() {
    let mut hosted = Hosted::recorded("a");
    let seed = hosted.storage.path("caches/forge-models.earlier");
    fs::create_dir_all(&seed).unwrap();
    fs::write(seed.join("model.onnx"), "weights").unwrap();
    hosted.storage.caches.push("forge-models.earlier".into());
    for _ in 0..2 {
        hosted.pull_request().is("hold");
    }
    let kept = hosted.storage.caches.iter().filter(|key| key.starts_with("forge-models."));
    let [_, key] = Vec::from_iter(kept)[..] else { panic!("{:?}", hosted.storage.caches) };
    assert!(hosted.storage.path(&format!("caches/{key}/model.onnx")).is_file());
}

#[test]
#[cfg(unix)]
fn files_behind_links_count_as_settings_and_as_inputs() {
    let mut hosted = Hosted::recorded("a b");
    hosted.repo.write("shared.toml", "min_score = 0.5").write("docs/faq.md", "Hello.");
    for (target, link) in [("shared.toml", "forge.toml"), ("docs/faq.md", "faq.md")] {
        std::os::unix::fs::symlink(target, hosted.repo.path(link)).unwrap();
    }
    hosted.job(Event::Push, &[]).is("hold");
    assert!(hosted.has_run());
    hosted.repo.write("docs/faq.md", "Bye.");
    hosted.pull_request().is("hold");
    assert!(hosted.has_run());
}

#[test]
fn a_reject_stands_whatever_words_are_in_its_reasons() {
    let repo = Repo::new(STORED);
    let row = |id| json!({"id": id, "input": id, "expected": "right", "tags": ["gave no reply"]});
    repo.rows(["a", "b"].map(row)).record("");
    repo.write("forge.toml", "[min_tag_score]\n'gave no reply' = 1.0");
    let mut hosted = Hosted::new(repo);
    hosted.candidate("b=no").pull_request().is("reject").shows("gave no reply");
    hosted.candidate("").pull_request().is("reject").shows("the verdict of run 1");
}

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
fn the_build_of_a_base_that_is_sure_to_run_is_kept_without_its_checkout() {
    // It leaves what a suite does that is asked to build its base.
    let suite = r#"// forge_harness::main!
        fn main() {
            let home = std::env::var("FORGE_BASE_DIR").unwrap() + "/shared/";
            if std::env::var("FORGE_PLAN").is_ok() {
                println!("restored: {}", std::path::Path::new(&home).join("target/debug").exists());
                for folder in ["target/debug", "tree"] {
                    std::fs::create_dir_all(home.clone() + folder).unwrap();
                }
            }
        }"#;
    let mut hosted = tiny("");
    hosted.set("FORGE_BASE_DIR", "").repo.write("tests/tiny.rs", suite);
    assert!(hosted.pull_request().log.contains("restored: false"));
    let key = hosted.storage.caches.iter().find(|key| key.starts_with("forge-bases.")).unwrap();
    assert!(!hosted.storage.path(&format!("caches/{key}/shared/tree")).exists());
    assert!(hosted.pull_request().log.contains("restored: true"));

    hosted.repo.write("tests/snapshots/tiny.snap", "").write("notes.txt", "");
    hosted.merge();
    assert!(!hosted.pull_request().log.contains("restored: "));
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
