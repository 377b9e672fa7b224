//! Going on with a run, and scoring one again, without paying twice.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Write,
    path::PathBuf,
    time::Duration,
};

use forge_harness::{
    agent::mock::{Answer, Mock, Received},
    run::Journal,
};
use forge_harness_tests::{Command, LIVE, Repo, Run, STORED, Suite, has_tool};

use crate::paying::{PAID, numbered, on, once, trials};

pub const PROMPTED: Suite = Suite::new("prompted").features(&["http", "proxy", "tools"]);

fn resuming(repo: &Repo, mock: &Mock) -> Command {
    once(repo, mock).env("FORGE_CACHE", "off").env("FORGE_RESUME", "last")
}

fn id(run: &Run) -> &str {
    run.report()["run"].as_str().unwrap()
}

fn journal(repo: &Repo) -> Option<PathBuf> {
    let runs = fs::read_dir(repo.path(".forge/runs")).ok()?;
    runs.map(|run| run.unwrap().path().join("journal.jsonl")).filter(|path| path.exists()).max()
}

/// Each finished trial as the model's name and the question.
fn finished(repo: &Repo) -> Vec<(String, String)> {
    let trials = journal(repo).and_then(|path| Journal::open(&path).ok()).into_iter().flatten();
    let transcripts = trials.map(|entry| entry.unwrap().1.transcript);
    transcripts.map(|t| (t.calls[0].model.clone(), t.messages[0].text().into())).collect()
}

/// A mock that never answers the request after the first `count`.
fn stalling(count: usize) -> Mock {
    Mock::with(move |request: &Received| match request.number() {
        number if number == count => Answer::text("right").delay(Duration::from_secs(3600)),
        _ => Answer::text("right"),
    })
}

#[test]
#[cfg(unix)]
fn after_ctrl_c_and_a_torn_line_only_the_rest_is_paid_for() {
    let (repo, mock) = (numbered(PAID, 5), stalling(6));
    let running = resuming(&repo, &mock).env("FORGE_CONCURRENCY", "1").spawn();
    let stopped = running.until(|| mock.requests().len() == 7).interrupt().wait();
    stopped.is_invalid().says("interrupted").says("resume: FORGE_RESUME=");
    let mut file = File::options().append(true).open(journal(&repo).unwrap()).unwrap();
    file.write_all(br#"{"case":"asks::c3","si"#).unwrap();

    let run = resuming(&repo, &mock).run();
    run.holds().reports("/run", stopped.report()["run"].clone()).reports("/spend/calls", 10);
    assert_eq!((mock.requests().len() - 7, trials(&repo, &run).len()), (4, 10));
}

#[test]
#[cfg(unix)]
fn trials_that_ctrl_c_cuts_off_are_not_in_the_journal() {
    let mock = Mock::with(|_| Answer::text("right").delay(Duration::from_secs(3600)));
    let repo = numbered(PAID, 32);
    let running = resuming(&repo, &mock).env("FORGE_CONCURRENCY", "64").spawn();
    let stopped = running.until(|| mock.requests().len() == 64).interrupt().wait();
    assert_eq!(trials(&repo, stopped.is_invalid()), []);
}

#[test]
fn killed_twenty_times_a_run_loses_and_repeats_no_finished_trial() {
    let mock = Mock::with(|_| Answer::text("right").delay(Duration::from_millis(10)));
    let repo = numbered(PAID, 400);
    let mut random = fastrand::Rng::with_seed(3);
    let mut paid = Vec::new();
    let mut done = HashSet::new();
    for _ in 0..20 {
        let target = mock.requests().len() + random.usize(..12);
        let running = resuming(&repo, &mock).env("FORGE_CONCURRENCY", "4").spawn();
        let running = running.until(|| mock.requests().len() >= target);
        std::thread::sleep(Duration::from_millis(random.u64(..15)));
        drop(running);
        let now: HashSet<_> = finished(&repo).into_iter().collect();
        assert!(now.is_superset(&done), "a finished trial was lost");
        done = now;
        paid.push((mock.requests().len(), done.clone()));
    }
    assert!(!done.is_empty() && done.len() < 800);
    resuming(&repo, &mock).run().holds().reports("/candidate/trials", 400);
    assert_eq!(finished(&repo).len(), 800);
    let requests = mock.requests();
    for (from, done) in paid {
        let asked = |r: &Received| (r.json()["model"].as_str().unwrap().to_owned(), r.question());
        assert!(!requests[from..].iter().any(|r| done.contains(&asked(r))), "a trial was repeated");
    }
}

#[test]
fn what_has_changed_is_never_resumed_into() {
    type Change = fn(&Repo);
    let changes: [(Change, &str); 4] = [
        (|repo| _ = repo.cases("a b:expected=other"), "its cases"),
        (|repo| _ = repo.cases("a"), "its cases"),
        (|repo| _ = repo.write("AGENT.md", "Be rude."), "the spec has changed"),
        (|repo| _ = repo.write("agent.py", "edited"), "agent.py has changed"),
    ];
    for (change, why) in changes {
        let (repo, mock) = (Repo::new(PAID), Mock::with(|_| "right"));
        repo.cases("a b").write("AGENT.md", "Be kind.").write("agent.py", "");
        let first = resuming(&repo, &mock).run();
        change(&repo);
        resuming(&repo, &mock).env("FORGE_RESUME", id(&first)).run().is_invalid().says(why);
        assert_eq!((mock.requests().len(), finished(&repo).len()), (4, 4));
    }
}

#[test]
fn a_run_of_another_binary_is_not_resumed() {
    let (repo, mock) = (Repo::new(PAID), Mock::with(|_| "right"));
    let first = resuming(repo.cases("a"), &mock).run();
    let path = journal(&repo).unwrap();
    let binary = Journal::open(&path).unwrap().header.inputs.binary.to_string();
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(&binary, "000000000000")).unwrap();
    let run = resuming(&repo, &mock).env("FORGE_RESUME", id(&first)).run();
    run.is_invalid().says("the test binary has changed");
}

#[test]
fn resuming_gives_errors_another_chance_and_keeps_failures() {
    let right = || Answer::text("right");
    let mock = Mock::new([right(), "wrong".into(), right(), Answer::error(500, "oops"), right()]);
    let repo = Repo::new(PAID);
    repo.cases("a b").write("forge.toml", "concurrency = 1\nretry.times = 0");
    resuming(&repo, &mock).run().says("1 of 2 cases measured");
    resuming(&repo, &mock).run().omits("cases measured").reports("/baseline/trials", 2);
    let trials = Journal::open(&journal(&repo).unwrap()).unwrap();
    let failed = trials.filter(|t| t.as_ref().unwrap().1.score == Some(0.0));
    assert_eq!((mock.requests().len(), failed.count()), (5, 1));
}

#[test]
fn rescoring_applies_new_checks_to_a_whole_conversation_with_no_call() {
    let mock = Mock::with(|request: &Received| match request.json()["model"].as_str() {
        _ if !request.question().starts_with("Is it") => "maybe",
        Some("new") => "right, sir",
        _ => "right, madam",
    });
    let repo = Repo::with_cases(PAID, "a b");
    let talking = || on(&repo, &mock).env("SCRIPT_FOLLOW_UP", "1");
    let first = talking().run();
    let (id, calls) = (id(first.holds()), mock.requests().len());
    fs::remove_file(repo.path(&repo.pending())).unwrap();

    let rescored = |check| talking().env("FORGE_RESCORE", id).env("SCRIPT_CHECK", check).run();
    rescored("right").holds().says("no agent ran").omits("reruns are off");
    rescored("madam").rejects().says("reruns are off").reports("/candidate/score", 0.0);
    let other_questions = talking().env("FORGE_RESCORE", id);
    repo.cases("a:input=changed b");
    other_questions.run().is_invalid().says("the recorded run has no answer to this question");
    assert_eq!(mock.requests().len(), calls);
    assert!(!repo.has(&repo.pending()));
}

#[test]
fn last_starts_afresh_after_a_complete_run() {
    let repo = Repo::new(LIVE);
    let last = || repo.cases("a b").test("").env("FORGE_RESUME", "last");
    last().run().holds();
    last().candidate("a=wrong").run().rejects();
}

#[test]
fn neither_resuming_nor_rescoring_loses_a_critical_failure() {
    let repo = Repo::with_cases(LIVE, "a:critical b");
    let first = repo.test("").baseline("b=old").candidate("a=right,wrong,right b=new").run();
    let fewer_trials =
        repo.test("").env("FORGE_RERUNS", "off").env("FORGE_RESUME", id(first.rejects()));
    fewer_trials.run().is_invalid().says("it had other rounds, reruns");

    let rescored =
        repo.cases("a:critical b:expected=new").test("").env("FORGE_RESCORE", id(&first));
    rescored.run().rejects().reports("/critical_failures", ["quiz::asks::a"]);

    repo.test("").candidate("a=right,error,error,error,error,error,error").run().is_invalid();
    repo.test("").env("FORGE_RESCORE", "last").run().is_invalid();
}

/// Starts the scripted suite, and kills it while the case `z` hangs. Gives the run's id.
fn killed(repo: &Repo, candidate: &str, meanwhile: impl FnOnce()) -> String {
    repo.take_calls();
    let test = repo.test("--test-threads 1").candidate(&format!("z=hang {candidate}"));
    let running = test.spawn().until(|| repo.read("calls.log").contains("candidate z"));
    // A real agent is slow enough for the harness to look at the files while it runs.
    std::thread::sleep(Duration::from_millis(500));
    meanwhile();
    std::thread::sleep(Duration::from_secs(2));
    drop(running);
    Journal::open(&journal(repo).unwrap()).unwrap().header.run
}

fn recorded() -> Repo {
    let repo = Repo::new(STORED);
    repo.cases("a b c z").write("prompt.txt", "right").record("");
    repo
}

#[test]
fn last_is_the_last_run_that_fits_however_many_debug_runs_came_after() {
    let repo = recorded();
    // The debug runs write the log too, so the run has to be seen to change it.
    let id = killed(&repo, "", || _ = repo.take_calls());
    for _ in 0..21 {
        repo.test("--exact quiz::asks::a").run().holds();
    }
    repo.test("").env("FORGE_RERUNS", "off").run().holds();
    repo.test("::b").candidate("b=error").env("FORGE_TRIAL_RETRIES", "0").run().is_invalid();
    repo.take_calls();
    repo.test("").env("FORGE_RESUME", "last").run().holds().reports("/run", id);
    assert_eq!(repo.take_calls(), ["candidate z"]);
}

#[test]
fn debug_runs_push_out_no_snapshot_to_accept_and_whole_runs_do() {
    let repo = Repo::new(LIVE);
    let first = repo.cases("a b").write("forge.toml", "keep_runs = 2").test("").run().folder();
    (0..5).for_each(|_| _ = repo.test("::a").run().holds());
    assert!(repo.has(&format!("{first}/pending.json")));
    assert_eq!(repo.path(".forge/runs").read_dir().unwrap().count(), 3);
    (0..2).for_each(|_| _ = repo.test("").run().holds());
    assert!(!repo.has(&first));
}

#[test]
fn rescoring_last_passes_over_a_run_that_lacks_the_cases() {
    let repo = Repo::new(LIVE);
    let whole = repo.cases("a b").test("").run();
    repo.test("::b").run().holds();
    repo.test("").env("FORGE_RESCORE", "last").run().holds().says(id(&whole));
}

#[test]
fn the_start_of_an_id_names_a_run() {
    let repo = Repo::new(LIVE);
    let first = repo.cases("a b").test("").run();
    let year = &id(&first)[..4];
    repo.test("").env("FORGE_RESUME", year).run().holds().reports("/run", id(&first));
    repo.test("").env("FORGE_RESCORE", &id(&first)[..19]).run().holds().says(id(&first));
    repo.test("").env("FORGE_RESCORE", year).run().is_invalid().says("starts 2 ids");
}

#[test]
fn an_edit_of_any_file_refuses_the_resume_whatever_its_time() {
    let repo = recorded();
    let prompt = repo.path("prompt.txt");
    let time = prompt.metadata().unwrap().modified().unwrap();
    let id = killed(&repo, "*=read:prompt.txt", || ());
    let resume =
        || repo.test("").env("FORGE_RESUME", "last").candidate("z=right *=read:prompt.txt");

    repo.write("prompt.txt", "wrong");
    File::options().write(true).open(&prompt).unwrap().set_modified(time).unwrap();
    resume().run().is_invalid().says("prompt.txt has changed");
    fs::remove_file(&prompt).unwrap();
    resume().run().is_invalid().says("prompt.txt has changed");
    assert_eq!(repo.read("calls.log").lines().count(), 4);

    repo.write("prompt.txt", "right");
    resume().run().holds().reports("/run", id);
}

#[test]
fn a_new_note_a_touched_file_and_the_runs_own_log_do_not_refuse_the_resume() {
    let repo = recorded();
    repo.write("agent.py", "same").write("log.md", "");
    let id = killed(&repo, "", || _ = repo.write("log.md", "written while it ran"));
    repo.write("NOTES.md", "To do.").write("agent.py", "same").write("log.md", "and as it died");
    repo.test("").env("FORGE_RESUME", "last").run().holds().reports("/run", id);
    assert_eq!(repo.take_calls()[4..], ["candidate z"]);
}

#[test]
fn an_edit_of_a_tracked_file_while_the_run_went_on_is_not_taken_for_its_own() {
    if !has_tool("git") {
        return;
    }
    let repo = recorded();
    for words in ["init", "add prompt.txt"] {
        Command::new("git", repo.root()).args(words).run().exits(0);
    }
    let id = killed(&repo, "", || _ = repo.write("prompt.txt", "wrong"));
    let resume = || repo.test("").env("FORGE_RESUME", "last");
    resume().run().is_invalid().says("prompt.txt has changed").says("FORGE_RESUME_ANYWAY");
    let run = resume().env("FORGE_RESUME_ANYWAY", "1").run();
    run.holds().reports("/run", id).says("resumed although prompt.txt");
}

#[test]
fn the_requests_decide_where_the_harness_sees_them() {
    type Change = fn(&Repo, Command) -> Command;
    let changes: [(Change, bool); 5] = [
        (|repo, test| (repo.write("README.md", "Edited."), test).1, true),
        (|repo, test| (repo.write("NOTES.md", "New."), test.env("SCRIPT_IDLE", "1")).1, true),
        (|repo, test| (repo.write("prompts/first", "Be rude."), test).1, false),
        (|repo, test| (repo.write("prompts/second", "Be rude."), test).1, false),
        (|_, test| test.env("SCRIPT_MODEL", "cheaper"), false),
    ];
    for (change, goes_on) in changes {
        let (repo, mock) = (Repo::new(PROMPTED), Mock::with(|_| "right"));
        repo.cases("a b c d").write("README.md", "").write("prompts/first", "Be kind.");
        on(&repo, &mock).env("INSTA_UPDATE", "always").run().holds();
        let resume = || on(&repo, &mock).env("FORGE_RESUME", "last").env("FORGE_CONCURRENCY", "1");
        resume().env("FORGE_BUDGET_CALLS", "3").run().is_invalid();
        let paid = mock.requests().len();
        let run = change(&repo, resume()).run();
        match goes_on {
            true => run.holds().reports("/spend/calls", 4),
            false => run.is_invalid().says("no longer makes the same requests"),
        };
        assert_eq!(mock.requests().len() - paid, usize::from(goes_on));
    }
}

#[test]
#[cfg(unix)]
fn the_file_that_took_the_runs_output_does_not_refuse_the_resume() {
    let repo = recorded();
    let tee = || Command::new("sh", repo.root()).arg("-c").arg(r#""$CARGO" test | tee out.txt"#);
    let test = || tee().env("CARGO", env!("CARGO")).env("FORGE_RESUME", "last");
    let first = test().candidate("z=error").env("FORGE_TRIAL_RETRIES", "0").run();
    test().run().reports("/verdict", "hold").reports("/run", id(&first));
}

#[test]
fn a_file_that_was_saved_again_and_again_while_the_run_went_on_refuses_the_resume() {
    let mock = stalling(9);
    let repo = Repo::new(PROMPTED);
    repo.cases("a b").write("prompts/first", "Be kind.");
    on(&repo, &mock).env("INSTA_UPDATE", "always").run().holds();
    repo.cases("a b c d e");
    let resume = || on(&repo, &mock).env("FORGE_RESUME", "last").env("FORGE_CONCURRENCY", "1");
    let running = resume().spawn().until(|| mock.requests().len() == 10);
    for text in ["Be", "Be r", "Be rude."] {
        repo.write("prompts/first", text);
        std::thread::sleep(Duration::from_millis(1200));
    }
    drop(running);
    resume().run().is_invalid().says("prompts/first has changed");
}

#[test]
fn an_agent_that_makes_other_answers_of_the_same_replies_is_not_resumed() {
    let mock = Mock::with(|request: &Received| format!("right {}", request.number()));
    let repo = Repo::new(PROMPTED);
    on(repo.cases("a b c d"), &mock).env("INSTA_UPDATE", "always").run().holds();
    let resume = || on(&repo, &mock).env("FORGE_RESUME", "last").env("FORGE_CONCURRENCY", "1");
    resume().env("FORGE_BUDGET_CALLS", "3").run().is_invalid();
    resume().env("SCRIPT_SHOUT", "1").run().is_invalid().says("no longer");

    // This replaces a reply in the cache, which is no change of the agent.
    on(&repo, &mock).arg("::a").run().holds();
    resume().env("SCRIPT_IDLE", "1").run().holds().reports("/spend/calls", 4);
}
