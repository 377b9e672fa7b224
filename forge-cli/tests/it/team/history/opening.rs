use forge_harness_store::loops::IterationResult;
use forge_harness_team::{
    database::{Database, DatabaseLocation, Filter, cases, loops, runs, suites, trend},
    fleet::{
        JobQueue,
        jobs::{self, JobFilter},
    },
    upload::Added,
};
use sqlx::{AnyConnection, Connection};

use crate::team::{
    TestDatabase,
    database::execute,
    sample,
    serve::{Served, TOKEN},
};

#[tokio::test(flavor = "multi_thread")]
async fn many_open_a_new_database_at_once_and_a_run_is_added_once() {
    let database = TestDatabase::new();
    let tasks = [(); 6].map(|()| {
        let database = database.location();
        tokio::spawn(async move {
            let db = Database::open(&database).await.unwrap();
            db.add(sample::of_run(sample::run(1, "c1", "a=1/1"))).await.unwrap()
        })
    });
    let mut new = 0;
    for task in tasks {
        new += usize::from(matches!(task.await.unwrap(), Added::New(_)));
    }
    let db = database.open().await;
    assert_eq!((new, runs::list(&db, &Filter::default(), None, 9).await.unwrap().len()), (1, 1));
    assert_eq!(db.location().file().is_none(), database.is_postgres());
}

#[tokio::test]
async fn a_database_of_a_newer_release_is_refused() {
    let database = TestDatabase::new();
    database.open().await.close().await;
    database.execute(
        "INSERT INTO forge_migrations (version, description, success, checksum, execution_time) \
         SELECT 99, 'later', success, checksum, 0 FROM forge_migrations WHERE version = 1",
    );
    let error = Database::open(&database.location()).await.err().unwrap().to_string();
    assert!(error.ends_with("its schema 99 needs a newer forge-harness"), "{error}");
    assert!(error.contains(database.url().rsplit('/').next().unwrap()), "{error}");
}

/// `schema-4.sql` is a dump of a file with runs, a loop, a review, memories and a job. Never regenerate
/// it: every later release has to open it.
#[tokio::test]
async fn a_file_of_the_first_release_opens_with_all_that_it_held() {
    let folder = tempfile::tempdir().unwrap();
    let database = DatabaseLocation::parse(folder.path().join("old.db").to_str().unwrap()).unwrap();
    execute(database.url(), include_str!("schema-4.sql")).unwrap();
    let db = Database::open(&database).await.unwrap();
    JobQueue::open(&db).await.unwrap();

    let suite = suites::list(&db, &Filter::default()).await.unwrap()[0].key;
    let trend = trend::points(&db, suite, None, 9).await.unwrap();
    assert_eq!(Vec::from_iter(trend.iter().map(|point| point.score)), [1.0, 0.5]);
    let page = runs::page(&db, trend[1].last.key).await.unwrap().unwrap();
    assert_eq!(page.report.regressions, ["quiz::asks::b".into()]);
    assert!(page.records().any(|trial| trial.answer() == Some("wrong")));
    let case = cases::history(&db, suite, "quiz::asks::b", None).await.unwrap().unwrap();
    assert_eq!(case.broke.unwrap().first_bad.revision.subject.as_deref(), Some("Break"));
    let improve = loops::list(&db, &Filter::default(), None, 9).await.unwrap().remove(0);
    let iterations = loops::iterations(&db, improve.key).await.unwrap();
    assert!(matches!(iterations[1].iteration.fate, IterationResult::Reverted { .. }));
    let added = db.add(sample::of_run(sample::run(1, "c1", "a=1/2"))).await.unwrap();
    assert!(matches!(added, Added::New(_)));

    let job = jobs::list(&db, &JobFilter::default(), 9).await.unwrap().remove(0);
    assert_eq!((job.request.limits.dollars, job.improve_loop), (Some(2.0), Some(improve)));
    // Searching them would need the model.
    let embedded = "SELECT COUNT(DISTINCT w.memory) FROM wordings w \
                    JOIN vectors v ON v.digest = w.digest JOIN sightings s ON s.memory = w.memory";
    let mut connection = AnyConnection::connect(database.url()).await.unwrap();
    let memories: i64 = sqlx::query_scalar(embedded).fetch_one(&mut connection).await.unwrap();
    assert_eq!(memories, 5);
    let serve = crate::cli(folder.path(), "serve --port 0 --database old.db");
    let ask = move || Served::start(serve.env("FORGE_TOKEN", TOKEN)).get("/api/reviews");
    let reviews = tokio::task::spawn_blocking(ask).await.unwrap();
    assert_eq!(reviews["items"][0]["reason"], "It reads well.");
}
