use forge_harness_cli::store::{Added, Filter, Store};

use crate::team::{TestDatabase, sample};

#[tokio::test(flavor = "multi_thread")]
async fn many_open_a_new_database_at_once_and_a_run_is_added_once() {
    let database = TestDatabase::new();
    let tasks = [(); 6].map(|()| {
        let database = database.database();
        tokio::spawn(async move {
            let store = Store::open(&database).await.unwrap();
            store.add(sample::of_run(sample::run(1, "c1", "a=1/1"))).await.unwrap()
        })
    });
    let mut new = 0;
    for task in tasks {
        new += usize::from(matches!(task.await.unwrap(), Added::New(_)));
    }
    let store = database.open().await;
    assert_eq!((new, store.runs(&Filter::default(), None, 9).await.unwrap().len()), (1, 1));
    assert_eq!(store.database().file().is_none(), database.is_postgres());
}

#[tokio::test]
async fn a_database_of_a_newer_release_is_refused() {
    let database = TestDatabase::new();
    database.open().await.close().await;
    database.execute(
        "INSERT INTO forge_migrations (version, description, success, checksum, execution_time) \
         SELECT 99, 'later', success, checksum, 0 FROM forge_migrations WHERE version = 1",
    );
    let error = Store::open(&database.database()).await.err().unwrap().to_string();
    assert!(error.ends_with("its schema 99 needs a newer forge-harness"), "{error}");
    assert!(error.contains(database.url().rsplit('/').next().unwrap()), "{error}");
}
