//! The schema's migrations. Never edit one that was released: add another.
//!
//! They are written for Postgres. For SQLite, `BIGSERIAL PRIMARY KEY` and `BYTEA` are translated,
//! and a line that starts with `--sqlite ` or `--postgres ` runs on that backend only.

use anyhow::{Result, bail};
use sqlx::{
    AnyPool, AssertSqlSafe, SqlSafeStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

use super::Backend;

/// Not sqlx's default table, where apalis records its own migrations.
const TABLE: &str = "forge_migrations";

const MIGRATIONS: &[(i64, &str, &str)] = &[
    (1, "history", include_str!("migrations/1_history.sql")),
    (2, "reviews", include_str!("migrations/2_reviews.sql")),
    (3, "memory", include_str!("migrations/3_memory.sql")),
    (4, "fleet", include_str!("migrations/4_fleet.sql")),
];

pub async fn run(pool: &AnyPool, backend: Backend) -> Result<()> {
    let steps = MIGRATIONS.iter().map(|&(version, name, sql)| {
        let sql = AssertSqlSafe(translate(sql, backend)).into_sql_str();
        Migration::new(version, name.into(), MigrationType::Simple, sql, false)
    });
    let mut migrator = Migrator::with_migrations(steps.collect());
    migrator.dangerous_set_table_name(TABLE);
    match migrator.run(pool).await {
        Err(MigrateError::VersionMissing(version)) => {
            bail!("its schema {version} needs a newer forge-harness")
        }
        Err(MigrateError::VersionMismatch(version)) => {
            bail!("its schema {version} was made by a different build of forge-harness")
        }
        ran => Ok(ran?),
    }
}

/// The SQL for one backend. Comments and `\r` are dropped, so that neither affects the checksum.
fn translate(sql: &str, backend: Backend) -> String {
    let own = match backend {
        Backend::Sqlite => "--sqlite ",
        Backend::Postgres => "--postgres ",
    };
    let lines = sql.lines().map(str::trim).map(|line| line.strip_prefix(own).unwrap_or(line));
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with("--")).collect();
    let sql = lines.join("\n");
    match backend {
        Backend::Postgres => sql,
        Backend::Sqlite => sql
            .replace("BIGSERIAL PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT")
            .replace("BYTEA", "BLOB"),
    }
}
