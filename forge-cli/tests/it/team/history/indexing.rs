//! From the folders of real runs and improve loops to the history.

use std::fs;

use forge_harness::agent::mock::{Answer, Mock, Received};
use forge_harness_team::{
    database::{Filter, runs},
    upload::LocalRepo,
};
use forge_harness_tests::{LIVE, Repo, Suite};
use serde_json::{Value, json};

use super::{each, history, json};
use crate::{cli, commit, git, team::TestDatabase};

const PAID: Suite = Suite::new("paid").features(&["http", "proxy", "tools"]);

fn runs(repo: &Repo, database: &TestDatabase) -> Value {
    json(history(repo, database, "--runs -n 99"))["runs"].take()
}

#[tokio::test]
async fn the_page_comes_back_as_the_run_wrote_it_and_is_read_once() {
    let (repo, database) = (Repo::new(LIVE), TestDatabase::new());
    repo.rows([json!({"id": "a", "input": "\0</script>", "expected": "right"})]);
    let folder = repo.test("").run().folder();
    let (db, here) = (database.open().await, LocalRepo::at(repo.root()).unwrap());
    let [added] = db.index(&here).await.unwrap().added.try_into().unwrap();
    let html = runs::page(&db, added.key()).await.unwrap().unwrap().html().unwrap();
    let pages = [String::from_utf8(html).unwrap(), repo.read(&format!("{folder}/report.html"))];
    let [stored, written] = pages.map(|page| page.replace("\n</script>", "</script>"));
    assert!(stored == written && stored.contains(r"\u0000"));

    repo.write(&format!("{folder}/journal.jsonl"), "it would fail to read this");
    let again = db.index(&here).await.unwrap();
    assert!(again.added.is_empty() && again.skipped.is_empty(), "{again:?}");
    fs::remove_dir_all(repo.path(".forge")).unwrap();
    db.index(&here).await.unwrap();
    assert_eq!(runs::list(&db, &Filter::default(), None, 9).await.unwrap().len(), 1);
}

#[test]
fn fifty_runs_before_the_first_look_are_all_there_but_for_a_damaged_one() {
    let (repo, database) = (Repo::new(LIVE), TestDatabase::new());
    repo.cases("a");
    let folders: Vec<_> = (0..50).map(|_| repo.test("").run().folder()).collect();
    assert!(!repo.has(&folders[29]) && repo.has(&folders[30]));
    let damaged = format!("{}/report.json", folders[40]);
    let whole = repo.read(&damaged);
    repo.write(&damaged, &whole[..99]).write(".forge/runs/.DS_Store", "x");

    let looks = [(); 3].map(|()| history(&repo, &database, "").spawn());
    for look in looks {
        let run = look.wait();
        run.exits(0).says(&format!("skipped {}: can't read its report.json", folders[40]));
        assert_eq!(run.stderr.lines().count(), 1, "{run}");
    }
    assert_eq!(runs(&repo, &database).as_array().unwrap().len(), 49);
    repo.write(&damaged, whole);
    assert_eq!(runs(&repo, &database).as_array().unwrap().len(), 50);
}

#[test]
fn every_call_counts_once_through_shards_merges_rescoring_and_the_cache() {
    let mock = Mock::with(|_: &Received| Answer::text("right").usage(10, 1));
    let (repo, database) = (Repo::new(PAID), TestDatabase::new());
    commit(repo.cases("a b c d"), "First");
    let test = || repo.test("").env("OPENAI_BASE_URL", mock.url()).env("FORGE_CACHE", "off");
    let shards = ["1/2", "2/2"].map(|shard| test().env("FORGE_SHARD", shard).run().folder());
    cli(repo.root(), "merge").arg(&shards[0]).run().is_invalid();
    for _ in 0..2 {
        cli(repo.root(), "merge").args(&shards.join(" ")).run().holds();
    }
    test().env("FORGE_CACHE", "all").run().holds();
    test().env("FORGE_CACHE", "all").run().holds();
    test().env("FORGE_RESCORE", "last").run().holds();

    let kinds = ["shard", "shard", "whole", "whole", "replayed", "whole", "replayed", "replayed"];
    assert_eq!(each(&runs(&repo, &database), "/kind"), json!(kinds));
    let spend = json(history(&repo, &database, "--spend"));
    assert_eq!(spend["total"]["runs"]["calls"], mock.requests().len());
    let suites = json(history(&repo, &database, ""))["suites"].take();
    assert_eq!(each(&suites, "/points/0/last/key"), json!([runs(&repo, &database)[5]["key"]]));
}

#[test]
fn a_run_waits_while_it_goes_on_and_is_replaced_when_it_is_resumed() {
    let (repo, database) = (Repo::new(LIVE), TestDatabase::new());
    commit(repo.cases("a b").write("calls.log", ""), "First");
    let running = repo.test("").candidate("b=block").spawn();
    let running = running.until(|| repo.read("calls.log").contains("candidate b"));
    assert_eq!(runs(&repo, &database), json!([]));
    drop(running);
    let killed = runs(&repo, &database);
    assert_eq!(each(&killed, "/kind"), json!(["unfinished"]));

    repo.test("").env("FORGE_RESUME", "last").run().holds();
    let resumed = runs(&repo, &database);
    assert_eq!(each(&resumed, "/kind"), json!(["whole"]));
    assert_eq!(each(&resumed, "/key"), each(&killed, "/key"));
}

#[test]
fn runs_of_one_commit_show_flakiness_and_an_edit_or_another_agent_does_not() {
    let (repo, database) = (Repo::new(LIVE), TestDatabase::new());
    let once = || repo.test("").env("FORGE_RERUNS", "off");
    // A file that git ignores stands in for a model's randomness.
    let in_mood = |mood| {
        repo.write(".forge/mood", mood);
        once().candidate("a=read:.forge/mood").run();
    };
    commit(repo.cases("a b c"), "First");
    ["right", "wrong", "right"].into_iter().for_each(in_mood);
    for script in ["c=wrong", "", "c=wrong"] {
        once().candidate(script).run();
    }
    repo.cases("a b");
    ["right", "wrong"].into_iter().for_each(in_mood);
    let suite = json(history(&repo, &database, ""))["suites"][0].take();
    assert_eq!(suite["flakiest"], json!([{"id": "quiz::asks::a", "odd": 1, "trials": 5}]));
    assert_eq!(each(&suite["points"], "/runs"), json!([2, 1]));
}

#[test]
fn with_no_set_up_packages_and_worktrees_share_one_history_that_git_ignores() {
    let (package, repo, elsewhere) = (Repo::new(LIVE), Repo::empty(), Repo::empty());
    let deep = "far/down/in/the/tree/two";
    commit(repo.write("one/Cargo.toml", "").write(&format!("{deep}/Cargo.toml"), ""), "First");
    git(repo.write(".git/info/exclude", "foreign"), "init --quiet foreign");
    for name in ["one", deep, "foreign"] {
        package.cases("a").test("").run().holds();
        fs::rename(package.path(".forge"), repo.path(name).join(".forge")).unwrap();
    }
    let count = |folder| json(cli(folder, "history --runs"))["runs"].as_array().unwrap().len();
    let one = repo.path("one");
    assert_eq!(count(&one), 2);
    assert_eq!(git(&repo, "status --porcelain"), "");

    git(&repo, "clean -fdxq");
    git(&repo, "remote add origin git@example.invalid:acme/bot.git");
    git(&repo, &format!("worktree add --quiet --detach {}", elsewhere.root().display()));
    assert_eq!([count(repo.root()), count(elsewhere.root())], [2, 2]);
}

#[test]
fn a_history_from_before_git_init_goes_on() {
    let (nowhere, repo) = (Repo::empty(), Repo::new(LIVE));
    cli(nowhere.root(), "history").run().exits(2).says("is in no repository or package");
    assert!(!nowhere.has(".forge"));

    let folder = repo.cases("a").test("").run().folder();
    cli(&repo.path("tests"), "history").run().exits(0).says("100.0%");
    fs::remove_dir_all(repo.path(&folder)).unwrap();
    commit(&repo, "First");
    cli(repo.root(), "history").run().exits(0).says("100.0%");
    assert!(!git(&repo, "ls-files").contains(".forge"));
}

#[test]
fn a_merge_after_a_shard_was_resumed_gives_its_commit_a_score() {
    let mock = Mock::with(|_: &Received| Answer::text("right").usage(10, 1));
    let (repo, database) = (Repo::new(PAID), TestDatabase::new());
    commit(repo.cases("a b c d e f"), "First");
    let shard = |shard| {
        let test = repo.test("").env("OPENAI_BASE_URL", mock.url()).env("FORGE_CACHE", "off");
        // One at a time, so that the budget cuts off no call on its way to the mock.
        test.env("FORGE_SHARD", shard).env("FORGE_CONCURRENCY", "1")
    };
    let whole = shard("1/2").run().folder();
    let stopped = shard("2/2").env("FORGE_BUDGET_CALLS", "1").run().folder();
    let merge = || cli(repo.root(), "merge").arg(&whole).arg(&stopped).run();
    merge().is_invalid();
    runs(&repo, &database);
    shard("2/2").env("FORGE_RESUME", stopped.rsplit('/').next().unwrap()).run().exits(0);
    let merged = merge();
    merged.holds();

    let points = json(history(&repo, &database, ""))["suites"][0]["points"].take();
    assert_eq!(each(&points, "/score"), json!([1.0]));
    let spend = json(history(&repo, &database, "--spend"));
    assert_eq!(spend["total"]["runs"]["calls"], mock.requests().len());
    for case in merged.report()["cases"].as_array().unwrap() {
        let found = json(history(&repo, &database, case["id"].as_str().unwrap()));
        assert_eq!(found["suites"][0]["case"]["points"][0]["trials"], case["candidate"]["trials"]);
    }
}

#[test]
fn a_merge_after_one_shard_ran_again_counts_only_that_shard_anew() {
    let (repo, database) = (Repo::new(LIVE), TestDatabase::new());
    commit(repo.cases("a b c d e f"), "First");
    let shard = |shard| repo.test("").env("FORGE_SHARD", shard).run();
    let shards = ["1/2", "2/2", "2/2", "1/2"].map(shard);
    for (merges, pair) in (1..).zip([[0, 1], [0, 2], [3, 1]]) {
        cli(repo.root(), "merge").args(&pair.map(|it| shards[it].folder()).join(" ")).run().holds();
        // Three rounds a shard, of the shards that have been merged so far.
        for (shard, trials) in [(0, if merges < 3 { 3 } else { 6 }), (1, 3 * merges.min(2))] {
            for case in shards[shard].ids() {
                let found = json(history(&repo, &database, case))["suites"][0]["case"].take();
                assert_eq!(found["flakiness"]["trials"], trials, "{case}, {merges} merges");
            }
        }
    }
}

#[test]
fn a_matrix_or_an_untracked_file_makes_other_code_and_a_jobs_own_variables_do_not() {
    let (repo, database) = (Repo::new(LIVE), TestDatabase::new());
    commit(repo.cases("a"), "First");
    repo.write(".git/info/exclude", ".env");
    let job = |variables: &[(&str, &str)]| {
        let test = repo.test("").env("CI", "true");
        variables.iter().fold(test, |test, (name, value)| test.env(name, value)).run().holds();
        json(history(&repo, &database, ""))["suites"][0]["points"][0]["runs"].clone()
    };
    let of_job =
        |it| [("GITHUB_RUN_ID", it), ("CI_JOB_ID", it), ("PGPASSWORD", it), ("MODEL_API_KEY", it)];
    assert_eq!([job(&of_job("1")), job(&of_job("2"))], [1, 2]);
    // What a published digest covers could be guessed from it.
    let urls = ["db://me:one@host", "db://me:two@host"].map(|url| job(&[("DATA", url)]));
    let others = [("AGENT", "a"), ("AGENT", "b"), ("FORGE_TIMEOUT", "9m")].map(|it| job(&[it]));
    let edits = [("agent.py", "1"), ("agent.py", "22"), (".env", "1")].map(|(file, text)| {
        repo.write(file, text);
        job(&[])
    });
    assert_eq!(json!([urls, others, edits]), json!([[1, 2], [1, 1, 1], [1, 1, 1]]));
}

#[test]
#[cfg(unix)]
fn a_loop_is_followed_as_it_grows_and_a_damaged_one_hides_nothing() {
    use crate::{
        improve::{Agent, with},
        team::serve::Served,
    };

    let (agent, database) = (Agent::new("history-follows"), TestDatabase::new());
    let history =
        |words| cli(&agent.root(), "history").args(words).env("FORGE_DATABASE_URL", database.url());
    let specs = [with("Try harder."), with("know maths")];
    agent.propose("--iterations 1", &specs).run().exits(0);
    let damaged = agent.root().join(".git/forge-improve/loops/0");
    fs::create_dir(&damaged).unwrap();
    fs::write(damaged.join("history.json"), "{").unwrap();
    history("--loops").run().exits(0).says("skipped .git/forge-improve/loops/0").says(" 0/1 ");
    fs::remove_dir_all(damaged).unwrap();

    let improved = agent.propose("--iterations 2 --resume", &specs).run();
    let last = json(history("--loop last"));
    assert_eq!(each(&last["iterations"], "/fate/kind"), json!(["discarded", "committed"]));
    history("--loop last").run().says("| +know maths").says("62.5% to 87.5%");
    let calls = |pointer| last.pointer(pointer).unwrap().as_i64().unwrap();
    let [all, lost, won] =
        ["/loop/spent/calls", "/iterations/0/spent/calls", "/iterations/1/spent/calls"].map(calls);
    improved.exits(0).says(&format!(" {all} calls"));
    assert!(0 < lost && lost < won && lost + won < all, "{last}");
    assert_eq!(json(history("--spend"))["total"]["loops"]["calls"], all);

    let served = Served::new();
    let push = served.push_from(&agent.root());
    push.arg(last["loop"]["id"].as_str().unwrap()).run().exits(0).says("1 new");
    assert_eq!(each(&served.get("/api/loops")["items"], "/head"), json!([last["loop"]["head"]]));
}
