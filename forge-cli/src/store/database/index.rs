//! Brings a history up to date with the folders of a repository.

use std::collections::HashMap;

use anyhow::Result;
use tokio::task::spawn_blocking;

use super::{Store, sql::upsert, text};
use crate::store::{Added, Folder, Repo};

/// What indexing did.
#[derive(Clone, Debug, Default)]
pub struct Indexed {
    /// The runs and loops that were new or had changed.
    pub added: Vec<Added>,
    /// Each folder that could not be read, with the cause.
    pub skipped: Vec<String>,
}

impl Store {
    /// Adds the runs and loops of `repo`. It reads only the folders that have changed since the last
    /// time, and leaves a run that is going on for the next.
    pub async fn index(&self, repo: &Repo) -> Result<Indexed> {
        self.follow_rename(repo).await?;
        let mut indexed = Indexed::default();
        for (folder, stamp) in self.changed(repo).await? {
            let (ours, theirs) = (folder.clone(), repo.clone());
            let read = spawn_blocking(move || {
                let parcel = ours.parcel(&theirs)?;
                parcel.check()?;
                anyhow::Ok(parcel)
            });
            match read.await? {
                Ok(parcel) => match self.add(parcel).await? {
                    Added::Known(_) => {}
                    added => indexed.added.push(added),
                },
                // It was pruned or resumed meanwhile.
                Err(_) if !folder.is_ready() => continue,
                Err(error) => {
                    let path = folder.path().strip_prefix(&repo.root).unwrap_or(folder.path());
                    indexed.skipped.push(format!("{}: {error:#}", path.display()));
                    continue;
                }
            }
            let mut connection = self.pool().acquire().await?;
            upsert(&mut connection, "folders", ["repo, id", "stamp"], &[stamp], |statement, it| {
                statement.bind(text(&repo.name)).bind(folder.name()).bind(it.clone())
            })
            .await?;
        }
        Ok(indexed)
    }

    /// The folders that are not as they were last indexed, each with its stamp.
    async fn changed(&self, repo: &Repo) -> Result<Vec<(Folder, String)>> {
        let known = sqlx::query_as("SELECT id, stamp FROM folders WHERE repo = $1");
        let known = known.bind(text(&repo.name)).fetch_all(self.pool()).await?;
        let (known, repo) = (HashMap::<String, String>::from_iter(known), repo.clone());
        let changed = move |folder: Folder| {
            let stamp = folder.stamp()?.to_string();
            (known.get(&folder.name()) != Some(&stamp) && folder.is_ready())
                .then_some((folder, stamp))
        };
        spawn_blocking(move || Ok(repo.folders()?.into_iter().filter_map(changed).collect()))
            .await?
    }

    /// A repository's name changes when it gets a remote or is moved. Its own file keeps up, so that
    /// its history does not start again.
    async fn follow_rename(&self, repo: &Repo) -> Result<()> {
        if !self.database().is_own() {
            return Ok(());
        }
        let owner = sqlx::query_scalar("SELECT repo FROM owner").fetch_optional(self.pool());
        let (old, new): (Option<String>, _) = (owner.await?, text(&repo.name));
        if old.as_ref() == Some(&new) {
            return Ok(());
        }
        let mut transaction = self.pool().begin().await?;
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
}
