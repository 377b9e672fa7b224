//! Brings a history up to date with the folders of a repository.

use std::collections::HashMap;

use anyhow::Result;
use tokio::task::spawn_blocking;

use super::{
    Database,
    sql::{record, text, upsert},
};
use crate::upload::{Added, LocalRepo, OutputFolder};

/// What indexing did.
#[derive(Clone, Debug, Default)]
pub struct Indexed {
    /// The runs and loops that were new or had changed.
    pub added: Vec<Added>,
    /// Each folder that could not be read, with the cause.
    pub skipped: Vec<String>,
}

pub async fn index(db: &Database, repo: &LocalRepo) -> Result<Indexed> {
    follow_rename(db, repo).await?;
    let mut indexed = Indexed::default();
    for (folder, stamp) in changed_folders(db, repo).await? {
        let (to_read, owner) = (folder.clone(), repo.clone());
        let read = spawn_blocking(move || {
            let upload = to_read.read(&owner)?;
            upload.validate()?;
            anyhow::Ok(upload)
        });
        match read.await? {
            Ok(upload) => match db.add(upload).await? {
                Added::Known(_) => {}
                added => indexed.added.push(added),
            },
            // The run was pruned or resumed while it was being read.
            Err(_) if !folder.is_ready() => continue,
            Err(error) => {
                let path = folder.path().strip_prefix(&repo.root).unwrap_or(folder.path());
                indexed.skipped.push(format!("{}: {error:#}", path.display()));
                continue;
            }
        }
        let row = record! { repo: &repo.name, id: &folder.name(), stamp: &stamp };
        upsert(&mut *db.pool().acquire().await?, "folders", "repo, id", vec![row]).await?;
    }
    Ok(indexed)
}

/// The folders that have changed since they were last indexed, each with its new stamp.
async fn changed_folders(db: &Database, repo: &LocalRepo) -> Result<Vec<(OutputFolder, String)>> {
    let known = sqlx::query_as("SELECT id, stamp FROM folders WHERE repo = $1");
    let known = known.bind(text(&repo.name)).fetch_all(db.pool()).await?;
    let (known, repo) = (HashMap::<String, String>::from_iter(known), repo.clone());
    let changed = move |folder: OutputFolder| {
        let stamp = folder.stamp()?.to_string();
        (known.get(&folder.name()) != Some(&stamp) && folder.is_ready()).then_some((folder, stamp))
    };
    spawn_blocking(move || Ok(OutputFolder::all(&repo)?.into_iter().filter_map(changed).collect()))
        .await?
}

/// A repository's name changes when it gets a remote or is moved. This renames it in its default
/// database, so that its history does not start again.
async fn follow_rename(db: &Database, repo: &LocalRepo) -> Result<()> {
    if !db.location().is_default() {
        return Ok(());
    }
    let owner = sqlx::query_scalar("SELECT repo FROM owner").fetch_optional(db.pool());
    let (old, new): (Option<String>, _) = (owner.await?, text(&repo.name));
    if old.as_ref() == Some(&new) {
        return Ok(());
    }
    let mut transaction = db.pool().begin().await?;
    for sql in [
        "UPDATE OR IGNORE suites SET repo = $1 WHERE repo = $2",
        "UPDATE OR IGNORE folders SET repo = $1 WHERE repo = $2",
        "DELETE FROM owner",
        "INSERT INTO owner (repo) VALUES ($1)",
    ] {
        sqlx::query(sql).bind(&new).bind(old.clone()).execute(&mut *transaction).await?;
    }
    Ok(transaction.commit().await?)
}
