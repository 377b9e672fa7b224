//! A fresh database for each test.

use std::{env, thread};

use forge_harness_team::{
    database::{Database, DatabaseLocation},
    upload::Upload,
};
use reqwest::Url;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor};
use tempfile::TempDir;

/// An SQLite file or, where `FORGE_TEST_POSTGRES` has the URL of a server, a database there. It is
/// removed when dropped.
pub struct TestDatabase {
    url: String,
    /// The server's URL, and the database's name.
    postgres: Option<(String, String)>,
    _folder: TempDir,
}

impl TestDatabase {
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("forge_test_").unwrap();
        let Some(server) = env::var("FORGE_TEST_POSTGRES").ok().filter(|url| !url.is_empty())
        else {
            let url = folder.path().join("history.db").to_str().unwrap().into();
            return Self { url, postgres: None, _folder: folder };
        };
        let name = folder.path().file_name().unwrap().to_str().unwrap().to_lowercase();
        execute(&server, &format!("CREATE DATABASE {name}")).unwrap();
        let mut url = Url::parse(&server).unwrap();
        url.set_path(&name);
        Self { url: url.into(), postgres: Some((server, name)), _folder: folder }
    }

    /// For `FORGE_DATABASE_URL`.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn is_postgres(&self) -> bool {
        self.postgres.is_some()
    }

    pub fn location(&self) -> DatabaseLocation {
        DatabaseLocation::parse(&self.url).unwrap()
    }

    pub async fn open(&self) -> Database {
        Database::open(&self.location()).await.unwrap()
    }

    pub async fn add(&self, uploads: impl IntoIterator<Item = Upload>) {
        let db = self.open().await;
        for upload in uploads {
            db.add(upload).await.unwrap();
        }
        db.close().await;
    }

    /// Runs SQL directly, on a connection of its own.
    pub fn execute(&self, sql: &str) {
        self.try_execute(sql).unwrap();
    }

    /// [`Self::execute`] for SQL that the database may refuse.
    pub fn try_execute(&self, sql: &str) -> sqlx::Result<()> {
        execute(self.location().url(), sql)
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        if let Some((server, name)) = &self.postgres {
            let _ = execute(server, &format!("DROP DATABASE {name} WITH (FORCE)"));
        }
    }
}

/// Runs SQL on a thread of its own, so that it works in plain tests and in async ones.
pub fn execute(url: &str, sql: &str) -> sqlx::Result<()> {
    sqlx::any::install_default_drivers();
    forge_harness_agent::__private::install_tls_provider();
    let run = || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let mut connection = AnyConnection::connect(url).await?;
            connection.execute(AssertSqlSafe(sql.to_owned())).await?;
            connection.close().await
        })
    };
    thread::scope(|scope| scope.spawn(run).join().unwrap())
}
