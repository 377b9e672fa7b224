use std::{
    env, fs,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use forge_harness_agent::{
    __private::{CacheMode, CallPurpose, CallSettings, RunContext},
    Failure, LlmAgent, ProviderErrorKind, Tool,
    calls::{Price, Scope},
    mock::{Answer, Mock},
};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{ask_in, cached_run, cached_trial, kind};

fn counter() -> Mock {
    Mock::with(|request| request.number().to_string())
}

fn ask(scope: &Scope, agent: &LlmAgent) -> String {
    ask_in(scope, agent).unwrap().text
}

fn files(dir: &Path) -> Vec<std::path::PathBuf> {
    fs::read_dir(dir).unwrap().map(|file| file.unwrap().path()).collect()
}

#[test]
fn any_change_to_the_request_misses_and_a_new_key_does_not() {
    let (dir, mock) = (tempdir().unwrap(), counter());
    let tool = |schema| Tool::new("t", "A tool.", schema, |_: Value| async { Ok(()) });
    let agents = [
        mock.agent(),
        LlmAgent::new("other").base_url(mock.url()).api_key("mock"),
        mock.agent().temperature(0.5),
        mock.agent().system("A rubric."),
        mock.agent().base_url(format!("{}/other", mock.origin())),
        mock.agent().base_url(format!("{}?api-version=2", mock.url())),
        LlmAgent::new(mock.model().header("x-beta", "on")),
        mock.agent().tool(tool(json!({}))),
        mock.agent().tool(tool(json!({"type": "object"}))),
    ];
    for _ in 0..2 {
        for (number, agent) in agents.iter().enumerate() {
            assert_eq!(ask(&cached_trial(dir.path()), agent), number.to_string());
        }
    }
    assert_eq!(ask(&cached_trial(dir.path()), &mock.agent().api_key("new")), "0");
}

#[test]
fn trials_and_repeats_within_one_keep_their_own_answers() {
    let (dir, mock) = (tempdir().unwrap(), counter());
    for _ in 0..2 {
        let run = cached_run(dir.path(), CacheMode::All);
        let answers = [0, 1, 2, 3].map(|trial| {
            let scope = Scope::new(&run, trial, CallPurpose::Live);
            ask(&scope, &mock.agent()) + &ask(&scope, &mock.agent())
        });
        assert_eq!(answers, ["01", "23", "45", "67"]);
    }
    assert_eq!(mock.requests().len(), 8);
}

#[test]
fn the_mode_and_the_purpose_decide_what_is_served() {
    let (dir, mock) = (tempdir().unwrap(), counter());
    let scope = |mode, trial, purpose| Scope::new(&cached_run(dir.path(), mode), trial, purpose);
    let answers = [
        (CacheMode::Auto, CallPurpose::Screening),
        (CacheMode::Auto, CallPurpose::Screening),
        (CacheMode::Auto, CallPurpose::Judge),
        (CacheMode::Auto, CallPurpose::Live),
        (CacheMode::Off, CallPurpose::Judge),
        (CacheMode::Replay, CallPurpose::Live),
    ];
    let answers = answers.map(|(mode, purpose)| ask(&scope(mode, 0, purpose), &mock.agent()));
    assert_eq!(answers, ["0", "0", "0", "1", "2", "1"]);

    let miss = scope(CacheMode::Replay, 1, CallPurpose::Live);
    let error = ask_in(&miss, &mock.agent()).unwrap_err();
    assert_eq!((kind(&error), mock.requests().len()), (ProviderErrorKind::Cache, 3));
    assert!(miss.run().fatal().is_some());
}

#[test]
fn errors_are_not_stored_and_a_replay_keeps_its_latency_and_cost() {
    let (dir, slow) = (tempdir().unwrap(), Duration::from_millis(200));
    let mock = Mock::new([Answer::error(500, "down"), Answer::text("ok").usage(1, 1).delay(slow)]);
    let ask = |model| ask_in(&cached_trial(dir.path()), &LlmAgent::new(model).retries(0));
    ask(mock.model()).unwrap_err();
    assert!(files(dir.path()).is_empty());
    assert!(!ask(mock.model().price(Price::new(1e6, 1e6))).unwrap().transcript.calls[0].cached);
    let replay = ask(mock.model()).unwrap().transcript;
    assert!(replay.calls[0].cached && replay.calls[0].latency >= slow && replay.latency >= slow);
    assert_eq!(replay.cost(), Some(2.0));
}

#[test]
fn an_unusable_reply_is_not_kept_and_the_next_takes_its_place() {
    let dir = tempdir().unwrap();
    let mock = Mock::new([Answer::text("[1, 2").truncated(), "hmm".into(), "[1]".into()]);
    let ask = |scope: &Scope| {
        let completion = scope.enter_blocking(|| mock.model().complete_blocking(&"?".into()));
        completion.unwrap().json::<Vec<u8>>()
    };
    let scope = cached_trial(dir.path());
    assert!(ask(&scope).unwrap_err().to_string().contains("raise `max_tokens`"));
    assert_eq!(Failure::find(ask(&scope).unwrap_err().as_std()), None);
    assert!(files(dir.path()).is_empty());
    assert_eq!(ask(&scope).unwrap(), [1]);
    assert_eq!(ask(&cached_trial(dir.path())).unwrap(), [1]);
}

#[test]
fn expired_and_torn_files_miss_and_a_newer_format_is_refused() {
    let (dir, mock) = (tempdir().unwrap(), counter());
    ask(&cached_trial(dir.path()), &mock.agent());
    let file = &files(dir.path())[0];
    let whole = fs::read_to_string(file).unwrap();
    fs::write(file, &whole[..whole.len() - 9]).unwrap();
    assert_eq!(ask(&cached_trial(dir.path()), &mock.agent()), "1");

    let settings = json!({"cache": {"dir": dir.path(), "mode": "all", "expiry": "0s"}});
    let hasty = RunContext::new(serde_json::from_value::<CallSettings>(settings).unwrap());
    assert_eq!(ask(&Scope::new(&hasty, 0, CallPurpose::Live), &mock.agent()), "2");

    fs::write(file, "{\"format\":2}\n").unwrap();
    let error = ask_in(&cached_trial(dir.path()), &mock.agent()).unwrap_err();
    assert!(error.to_string().contains("has format 2"), "{error}");

    fs::write(dir.path().join("notes.txt"), "mine").unwrap();
    thread::sleep(Duration::from_millis(20));
    hasty.prune_cache();
    assert_eq!(files(dir.path()), [dir.path().join("notes.txt")]);
}

#[test]
fn processes_that_share_a_cache_and_are_killed_leave_only_whole_replies() {
    const NAME: &str =
        "cache::processes_that_share_a_cache_and_are_killed_leave_only_whole_replies";
    let answer = |url: &str, dir: &Path, mode| {
        let scope = Scope::new(&cached_run(dir, mode), 0, CallPurpose::Live);
        ask(&scope, &LlmAgent::new("m").base_url(url).api_key("k").retries(0))
    };
    // The writers are this test again. Each rewrites one file until it is killed or the mock is gone.
    if let (Ok(url), Ok(dir)) = (env::var("WRITER_URL"), env::var("WRITER_DIR")) {
        loop {
            answer(&url, dir.as_ref(), CacheMode::Auto);
        }
    }
    let (dir, mock) = (tempdir().unwrap(), Mock::with(|_| "word ".repeat(4000)));
    let first = answer(&mock.url(), dir.path(), CacheMode::Auto);
    let mut writer = Command::new(env::current_exe().unwrap());
    writer.args(["--exact", NAME]).stdout(Stdio::null());
    writer.env("WRITER_URL", mock.url()).env("WRITER_DIR", dir.path());
    for round in 1..=4 {
        let mut writers = [writer.spawn().unwrap(), writer.spawn().unwrap()];
        while mock.requests().len() < round * 15 {
            assert!(writers.iter_mut().all(|writer| writer.try_wait().unwrap().is_none()));
            assert_eq!(answer(&mock.url(), dir.path(), CacheMode::Replay), first);
        }
        for mut writer in writers {
            writer.kill().unwrap();
            writer.wait().unwrap();
        }
        assert_eq!(answer(&mock.url(), dir.path(), CacheMode::Replay), first);
    }
}

#[test]
fn no_key_is_stored_or_shown() {
    let dir = tempdir().unwrap();
    let keys = "canary-41ab canary-52bc canary-63cd";
    let mock = Mock::new(["fine".into(), keys.into(), Answer::error(401, keys)]);
    let url = format!("{}?key=canary-52bc", mock.url());
    let agent = LlmAgent::new(
        mock.model().base_url(url).api_key("canary-41ab").header("x-auth", "canary-63cd"),
    );
    let scope = cached_trial(dir.path());
    let [fine, _echoed, refused] = [(); 3].map(|()| ask_in(&scope, &agent));
    assert_eq!(mock.requests()[0].header("authorization"), Some("Bearer canary-41ab"));
    let stored: Vec<_> =
        files(dir.path()).iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    assert_eq!(stored.len(), 1);
    let shown = format!("{agent:?} {fine:?} {refused:?} {:?} {scope:?} {stored:?}", scope.run());
    assert!(shown.contains("[redacted]") && !shown.contains("canary"), "{shown}");
}
