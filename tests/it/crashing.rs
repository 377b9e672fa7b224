//! What an agent can do to the process that it shares with the harness.

use forge_harness_tests::{Command, Repo, Suite};

const CRASHING: Suite = Suite::new("crashing");

fn once(repo: &Repo, cases: &str, words: &str) -> Command {
    repo.cases(cases).test(words).env("FORGE_RERUNS", "off")
}

#[test]
fn a_crash_is_invalid_and_names_the_trials_in_flight() {
    for (act, what) in [
        ("overflow", "stack overflow"),
        ("overflow_in_print", "stack overflow"),
        ("abort", "aborted"),
        ("exit", "ended the process"),
    ] {
        for words in ["", "--no-capture"] {
            let repo = Repo::new(CRASHING);
            let run = once(&repo, &format!("wait {act}"), words).env("SCRIPT_WAIT", "1").run();
            run.is_invalid().says(what).says(&format!("about to {act}"));
            run.says(&format!("in the candidate's trial of `asks::{act}`"));
            run.says("the candidate's trial of `asks::wait`");
        }
    }
}

#[test]
fn a_crash_on_another_thread_blames_no_single_trial() {
    let run = once(&Repo::new(CRASHING), "overflow_elsewhere", "--test-threads 1").run();
    run.is_invalid().says("in flight: the candidate's trial of `asks::overflow_elsewhere`");
}

#[test]
fn of_a_flood_of_output_the_start_and_the_end_are_kept() {
    let repo = Repo::new(CRASHING);
    let run = once(&repo, "flood", "").run();
    let log = repo.path(&run.holds().folder()).join("output.log");
    assert!(log.metadata().unwrap().len() < 5 << 20);
    let log = std::fs::read_to_string(log).unwrap();
    assert!(log.starts_with("about to flood\n") && log.ends_with("the flood is over\n"));
    assert!(log.contains("bytes are left out"));
}

#[test]
fn a_printed_key_is_redacted_without_capture_too() {
    const KEY: &str = "sk-canary-0123456789abcdef";
    let repo = Repo::new(CRASHING);
    let run = once(&repo, "tell", "--no-capture").env("SCRIPT_API_KEY", KEY).run();
    run.holds().omits(KEY);
    assert!(run.stdout.contains("my key is [redacted]") && run.stderr.contains("[redacted]"));
}

#[test]
fn a_git_hooks_variables_do_not_reach_the_agent() {
    let repo = Repo::new(CRASHING);
    once(&repo, "git", "").env("GIT_DIR", repo.path(".git")).run().holds();
}
