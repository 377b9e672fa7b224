use forge_harness_gate::Verdict;
use forge_harness_store::loops::IterationResult;
use forge_harness_team::{
    database::{
        Database, Filter,
        cases::{self, CasePoint},
        flaky::{self, Flakiness},
        loops, runs, spend, suites, trend,
    },
    upload::{Added, RunKind, RunUpload},
};

use crate::team::{
    TestDatabase,
    sample::{self, improve_loop, of_loop, of_run, on, run},
};

/// A history of these runs, and the key of their suite. It lasts as long as the `TestDatabase`.
async fn history(runs: Vec<RunUpload>) -> (TestDatabase, Database, i64) {
    let database = TestDatabase::new();
    database.add(runs.into_iter().map(of_run)).await;
    let db = database.open().await;
    let suite = suites::list(&db, &Filter::default()).await.unwrap()[0].key;
    (database, db, suite)
}

fn dirty(mut run: RunUpload) -> RunUpload {
    run.page.report.checkout.as_mut().unwrap().dirty = true;
    RunUpload { code: forge_harness_core::Digest::of(run.started.to_le_bytes()), ..run }
}

fn spending(calls: u64, mut run: RunUpload) -> RunUpload {
    run.page.report.spend = Some(sample::spend(calls));
    run
}

async fn scores(db: &Database, suite: i64, branch: Option<&str>) -> Vec<(String, f64)> {
    let trend = trend::points(db, suite, branch, 99).await.unwrap();
    trend.into_iter().map(|it| (it.last.revision.commit.unwrap(), it.score)).collect()
}

async fn calls(db: &Database) -> i64 {
    let days = spend::by_day(db, &Filter::default()).await.unwrap();
    days.iter().map(|day| day.runs.calls + day.loops.calls).sum()
}

fn commit(point: &CasePoint) -> &str {
    point.revision.commit.as_deref().unwrap()
}

#[tokio::test]
async fn only_whole_valid_runs_give_a_commit_its_score_and_all_of_them_spend() {
    let mut runs = vec![run(1, "c1", "a=1/1 b=1/1"), run(2, "c1", "a=1/1 b=0/1")];
    let kinds = [RunKind::Partial, RunKind::Shard, RunKind::Replayed, RunKind::Unfinished];
    runs.extend((3..).zip(kinds).map(|(at, kind)| RunUpload { kind, ..run(at, "c1", "a=0/1") }));
    runs.push(run(7, "c1", "b=0/1"));
    runs[6].page.report.verdict = Verdict::Invalid;
    let (_kept, db, suite) = history(runs.into_iter().map(|it| spending(3, it)).collect()).await;

    assert_eq!(scores(&db, suite, None).await, [("c1".into(), 0.75)]);
    assert_eq!(calls(&db).await, 21);
    let a = cases::history(&db, suite, "a", None).await.unwrap().unwrap();
    assert_eq!((a.points[0].passed, a.points[0].trials), (2, 3));
}

#[tokio::test]
async fn commits_keep_their_order_and_uncommitted_changes_stand_apart() {
    let made = |committed, run| RunUpload { committed: Some(committed), ..run };
    let runs = vec![
        made(2000, dirty(run(1, "new", "a=1/4"))),
        made(2000, dirty(run(2, "new", "a=2/4"))),
        made(2000, run(3, "new", "a=4/4")),
        made(1000, on("old", run(4, "old", "a=0/4"))),
    ];
    let (_kept, db, suite) = history(runs).await;
    let all = [("old".into(), 0.0), ("new".into(), 1.0), ("new".into(), 0.5)];
    assert_eq!(scores(&db, suite, None).await, all);
    assert_eq!(scores(&db, suite, Some("main")).await, all[1..]);
    assert!(trend::points(&db, suite, None, 1).await.unwrap()[0].last.revision.dirty);
}

#[tokio::test]
async fn a_break_is_blamed_on_no_other_branch_and_no_abandoned_edit() {
    let runs = vec![
        run(1, "c1", "a=1/1"),
        run(2, "c2", "a=1/1"),
        on("other", run(3, "x1", "a=0/6")),
        dirty(run(4, "c2", "a=0/1")),
        run(5, "c3", "a=1/6"),
        on("other", run(6, "x2", "a=6/6")),
        run(7, "c4", "a=0/1"),
    ];
    let (_kept, db, suite) = history(runs).await;
    let broke =
        async || cases::history(&db, suite, "a", None).await.unwrap().unwrap().broke.unwrap();
    let found = broke().await;
    assert_eq!([commit(&found.last_good), commit(&found.first_bad)], ["c2", "c3"]);
    assert_eq!(found.fixed, None);

    db.add(of_run(run(8, "c5", "a=1/1"))).await.unwrap();
    assert_eq!(commit(&broke().await.fixed.unwrap()), "c5");
    db.add(of_run(on("new", run(9, "y1", "a=0/6")))).await.unwrap();
    let found = broke().await;
    assert_eq!([commit(&found.last_good), commit(&found.first_bad)], ["c5", "y1"]);
    assert_eq!(cases::history(&db, suite, "nope", None).await.unwrap(), None);
}

#[tokio::test]
async fn only_trials_of_the_same_code_make_a_case_flaky() {
    let runs = vec![
        run(1, "c1", "edited=1/1 across=1/1 within=3/5"),
        run(2, "c1", "edited=1/1 across=0/1 within=1/1"),
        run(3, "c2", "edited=0/6 across=0/1 within=1/1"),
        dirty(run(4, "c2", "edited=1/1")),
    ];
    let (_kept, db, suite) = history(runs).await;
    let flaky = flaky::flakiest(&db, suite, None, 9).await.unwrap();
    let found: Vec<_> = flaky.iter().map(|case| (&*case.id, case.flakiness)).collect();
    let of = |odd, trials| Flakiness { odd, trials };
    assert_eq!(found, [("within", of(2, 6)), ("across", of(1, 2))]);
    for (id, flakiness) in found.into_iter().chain([("edited", of(0, 8))]) {
        let case = cases::history(&db, suite, id, None).await.unwrap().unwrap();
        assert_eq!(case.flakiness, flakiness);
    }
    assert_eq!(flaky::flakiest(&db, suite, Some("other"), 9).await.unwrap(), []);
}

#[tokio::test]
async fn a_resumed_run_replaces_itself_and_keeps_its_key() {
    let killed = spending(2, RunUpload { kind: RunKind::Unfinished, ..run(1, "c1", "a=0/1") });
    let (_kept, db, suite) = history(vec![killed.clone()]).await;
    let key = runs::list(&db, &Filter::default(), None, 9).await.unwrap()[0].key;
    let add = async |run| db.add(of_run(run)).await.unwrap();
    assert_eq!(add(spending(3, run(1, "c1", "a=1/2 b=1/2"))).await, Added::Updated(key));
    let finished = spending(5, run(1, "c1", "a=3/3"));
    assert_eq!(add(finished.clone()).await, Added::Updated(key));

    let revision = suites::write_count(&db).await.unwrap();
    assert_eq!([add(finished).await, add(killed).await], [Added::Known(key); 2]);
    assert_eq!((suites::write_count(&db).await.unwrap(), calls(&db).await), (revision, 5));
    assert_eq!(flaky::flakiest(&db, suite, None, 9).await.unwrap(), []);
    assert_eq!(cases::history(&db, suite, "b", None).await.unwrap().unwrap().points, []);
    add(run(2, "c1", "a=1/1")).await;
    assert_ne!(suites::write_count(&db).await.unwrap(), revision);
}

#[tokio::test]
async fn shards_and_their_merges_count_once() {
    let shard = |at| spending(4, RunUpload { kind: RunKind::Shard, ..run(at, "c1", "a=1/2") });
    let merged = |at| {
        let mut merged = spending(8, run(at, "c1", "a=1/2"));
        merged.page.report.merged =
            ["run-1", "run-2"].map(|id| (id.into(), sample::spend(4))).into();
        merged
    };
    let (_kept, db, suite) = history(vec![shard(1), merged(3), merged(4)]).await;
    assert_eq!(calls(&db).await, 8);
    db.add(of_run(shard(2))).await.unwrap();
    assert_eq!(calls(&db).await, 8);
    assert_eq!(flaky::flakiest(&db, suite, None, 9).await.unwrap()[0].flakiness.trials, 2);
    assert_eq!(trend::points(&db, suite, None, 9).await.unwrap()[0].runs, 1);

    // One is resumed, and then a merge arrives from before that.
    for run in [spending(6, shard(2)), merged(5)] {
        db.add(of_run(run)).await.unwrap();
    }
    assert_eq!(calls(&db).await, 10);
}

#[tokio::test]
async fn runs_come_in_pages_and_by_filter() {
    let runs =
        [3, 1, 4, 2, 5].map(|at| on(["even", "odd"][at as usize % 2], run(at, "c", "a=1/1")));
    let (_kept, db, _) = history(runs.into()).await;
    let odd =
        Filter { branch: Some("odd".into()), repo: Some(sample::REPO.into()), ..Filter::default() };
    let first = runs::list(&db, &odd, None, 2).await.unwrap();
    let second = runs::list(&db, &odd, Some(first[1].key), 2).await.unwrap();
    let ids: Vec<_> = first.iter().chain(&second).map(|run| &*run.id).collect();
    assert_eq!(ids, ["run-5", "run-3", "run-1"]);
    assert_eq!(runs::get(&db, first[0].key).await.unwrap().as_ref(), Some(&first[0]));
    let other = Filter { suite: Some("other".into()), ..Filter::default() };
    assert_eq!(runs::list(&db, &other, None, 9).await.unwrap(), []);
}

#[tokio::test]
async fn any_text_is_stored_and_the_report_comes_back_whole() {
    let (odd, long) = ("a\0'$1\"%;--", (0..9000).map(|it| it.to_string()).collect::<String>());
    let cases: String = (0..300).map(|number| format!("n{number}=1/1 ")).collect();
    let mut run = on(odd, run(1, odd, &format!("{cases}{odd}=1/2 {long}=1/1")));
    (run.subject, run.page.report.reasons) = (Some(odd.into()), vec![odd.into()]);
    run.page.report.suite = odd.into();
    let (_kept, db, suite) = history(vec![run.clone()]).await;

    let case = cases::history(&db, suite, odd, Some(odd)).await.unwrap().unwrap();
    assert_eq!(runs::page(&db, case.points[0].run).await.unwrap().unwrap().report, run.page.report);
    assert_eq!(cases::ids(&db, suite, "").await.unwrap().len(), 302);
    assert_eq!(cases::ids(&db, suite, "%").await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_loop_grows_is_reverted_and_never_goes_back() {
    let database = TestDatabase::new();
    let db = database.open().await;
    let add = async |upload| db.add(of_loop(upload)).await.unwrap();
    let key = add(improve_loop("committed")).await.key();
    let mut unchecked = improve_loop("committed refused flagged");
    unchecked.history.held = 1;
    unchecked.history.iterations[1].diff = Some("+\0".into());
    assert_eq!(add(unchecked.clone()).await, Added::Updated(key));
    assert_eq!(add(improve_loop("committed refused reverted")).await, Added::Updated(key));
    assert_eq!(add(unchecked).await, Added::Known(key));

    let row = loops::get(&db, key).await.unwrap().unwrap();
    assert_eq!((row.iterations, row.commits, row.reverted, &*row.head), (3, 1, 1, "commit-1"));
    assert_eq!(loops::list(&db, &Filter::default(), None, 9).await.unwrap(), [row]);
    assert_eq!(loops::list(&db, &Filter::default(), Some(key), 9).await.unwrap(), []);
    let last = loops::iterations(&db, key).await.unwrap().pop().unwrap();
    assert!(matches!(last.iteration.fate, IterationResult::Reverted { .. }));
    assert_eq!((last.number, last.spent.calls, calls(&db).await), (3, 10, 40));
}

/// The last good and the first bad commit of the case `a`.
async fn blamed(runs: Vec<RunUpload>) -> Option<[String; 2]> {
    let (_kept, db, suite) = history(runs).await;
    let broke = cases::history(&db, suite, "a", None).await.unwrap().unwrap().broke?;
    Some([broke.last_good, broke.first_bad].map(|point| commit(&point).into()))
}

#[tokio::test]
async fn a_break_on_main_stays_mains_whatever_branches_come_after_it() {
    let broken = || vec![run(1, "c1", "a=1/1"), run(2, "c2", "a=0/6")];
    let inherited = vec![on("new", run(3, "y1", "a=0/1"))];
    let mended_elsewhere =
        vec![on("mend", run(3, "x1", "a=6/6")), on("new", run(4, "y1", "a=0/1"))];
    let run_again = vec![on("new", run(3, "c2", "a=0/1")), run(4, "c3", "a=0/1")];
    let mut found = Vec::new();
    for later in [inherited, mended_elsewhere, run_again] {
        found.push(blamed([broken(), later].concat()).await);
    }
    assert_eq!(found, [(); 3].map(|()| Some(["c1", "c2"].map(String::from))));
}

#[tokio::test]
async fn an_earlier_state_of_a_resumed_run_does_not_take_its_place() {
    let mut interrupted = spending(2, run(1, "c1", "a=1/1"));
    interrupted.page.report.verdict = Verdict::Invalid;
    let resumed = spending(5, run(1, "c1", "a=1/1 b=0/1"));
    let (_kept, db, suite) = history(vec![resumed, interrupted]).await;
    assert_eq!(scores(&db, suite, None).await, [("c1".into(), 0.5)]);
    assert_eq!(calls(&db).await, 5);
}
