//! Which database, and how to name it without its password.

use std::{
    fmt, fs,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Url;

use super::Store;
use crate::store::Repo;

/// The option that chooses the database.
#[derive(Clone, Default, clap::Args)]
pub struct DatabaseArgs {
    /// A postgres:// URL, or an SQLite file [default: .git/forge-harness/history.db]
    #[arg(
        long,
        env = "FORGE_DATABASE_URL",
        hide_env_values = true,
        value_name = "URL",
        global = true
    )]
    database: Option<String>,
}

/// The kinds of database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// An embedded file.
    Sqlite,
    /// A server.
    Postgres,
}

/// Where a history is. It is displayed without its password.
#[derive(Clone)]
pub struct Database {
    url: Url,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Server,
    File(PathBuf),
    /// The file that a repository has unless it is given another.
    Own(PathBuf),
}

impl DatabaseArgs {
    /// The database that was named, or else the repository's own.
    pub fn locate(&self, repo: &Repo) -> Result<Database> {
        match self.database.as_deref().filter(|named| !named.is_empty()) {
            Some(named) => Database::parse(named),
            None => Database::of(repo),
        }
    }

    /// Opens that.
    pub async fn open(&self, repo: &Repo) -> Result<Store> {
        Store::open(&self.locate(repo)?).await
    }
}

impl Database {
    /// A repository's own file. Inside `.git` its packages and worktrees share it, git ignores it,
    /// and neither `cargo clean` nor `git clean` removes it.
    pub fn of(repo: &Repo) -> Result<Self> {
        let outside_git = repo.root.join(".forge/history.db");
        let file = match &repo.git_folder {
            // One from before `git init` stays in use.
            Some(git) if !outside_git.exists() => git.join("forge-harness/history.db"),
            _ => outside_git,
        };
        Ok(Self { url: file_url(&file)?, place: Place::Own(file) })
    }

    /// A Postgres URL, or the path of an SQLite file, with or without `sqlite:`.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.starts_with("postgres://") || text.starts_with("postgresql://") {
            let hint = "percent-encode any `/`, `?`, `#` or `@` in its password";
            let url =
                Url::parse(text).with_context(|| format!("the database URL is wrong; {hint}"))?;
            // Otherwise a part of the password would be shown as the port or the database's name.
            let misread = url.path().contains('@')
                || url.fragment().is_some()
                || url.query_pairs().any(|(name, _)| name.contains('@'));
            ensure!(!misread, "the database URL is ambiguous; {hint}");
            return Ok(Self { url, place: Place::Server });
        }
        let path = match text.strip_prefix("sqlite://").or(text.strip_prefix("sqlite:")) {
            Some(rest) => rest.split('?').next().unwrap_or(rest),
            // It is not repeated, as it may hold a password.
            None if text.contains("://") || text.contains("password=") || is_login(text) => {
                bail!("the database must be a postgres:// URL or the path of an SQLite file")
            }
            None => text,
        };
        ensure!(path != ":memory:", "a history in memory would be lost; name a file");
        let file = path::absolute(path).context("the database's path is wrong")?;
        Ok(Self { url: file_url(&file)?, place: Place::File(file) })
    }

    /// Which kind it is.
    pub fn backend(&self) -> Backend {
        if self.file().is_some() { Backend::Sqlite } else { Backend::Postgres }
    }

    /// Its file, unless it is a server.
    pub fn file(&self) -> Option<&Path> {
        match &self.place {
            Place::Server => None,
            Place::File(file) | Place::Own(file) => Some(file),
        }
    }

    /// The URL for sqlx, password included. Never show it.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Its passwords, wherever in the URL they stand.
    pub fn passwords(&self) -> impl Iterator<Item = String> {
        let in_query = self.url.query_pairs().filter(|(name, _)| name.contains("password"));
        let written = self.url.password().unwrap_or_default();
        let meant = percent_decode_str(written).decode_utf8_lossy();
        let passwords = in_query.map(|(_, value)| value).chain([written.into(), meant]);
        passwords.filter(|it| !it.is_empty()).map(Into::into)
    }

    /// `message` without the password, for an error that another library made.
    pub fn hide(&self, message: &str) -> String {
        let message = message.replace(self.url(), &self.to_string());
        self.passwords().fold(message, |text, it| text.replace(&it, "***"))
    }

    /// Whether it is the file that a repository has unless it is given another.
    pub fn is_own(&self) -> bool {
        matches!(self.place, Place::Own(_))
    }

    /// Makes the folder of `file`, and gives the path of the lock that guards its opening.
    pub(super) fn prepare_folder(&self, file: &Path) -> Result<PathBuf> {
        ensure!(!file.is_dir(), "it is a folder; name a file in it");
        let folder = file.with_file_name("");
        fs::create_dir_all(&folder)?;
        if self.is_own() && folder.ends_with(".forge") && !folder.join(".gitignore").exists() {
            fs::write(folder.join(".gitignore"), "*\n")?;
        }
        Ok(file.with_added_extension("lock"))
    }
}

/// Whether it looks like a URL that has lost its scheme: `user:password@host/name`.
fn is_login(text: &str) -> bool {
    text.split_once('@').is_some_and(|(login, _)| login.rfind(':').is_some_and(|colon| colon > 1))
}

fn file_url(file: &Path) -> Result<Url> {
    let path = file.to_str().with_context(|| format!("{} is not Unicode", file.display()))?;
    let encoded = utf8_percent_encode(path, NON_ALPHANUMERIC);
    Ok(Url::parse(&format!("sqlite:{encoded}?mode=rwc"))?)
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = self.file() {
            return file.display().fmt(f);
        }
        let mut url = self.url.clone();
        url.set_query(None);
        // This fails only where there is no host, and so no password.
        let _ = url.set_password(None);
        url.fmt(f)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Database({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_known_as_it_is_written_and_as_it_is_meant() {
        let database = Database::parse("postgres://me:a%2Fb@127.0.0.1/db?password=c%20d").unwrap();
        assert_eq!(Vec::from_iter(database.passwords()), ["c d", "a%2Fb", "a/b"]);
    }

    #[test]
    fn no_spelling_of_a_url_shows_its_password() {
        for url in [
            "postgres://me:canary@127.0.0.1/db",
            "postgresql://127.0.0.1/db?password=canary",
            "postgres://me:12/canary@127.0.0.1/db",
            "postgres://me:12#canary@127.0.0.1/db",
            "postgres://me:12?canary@127.0.0.1/db",
            "postgres://me:canary/@127.0.0.1/db",
            "postgres:/me:canary@127.0.0.1/db",
            "mysql://me:canary@127.0.0.1/db",
            "me:canary@127.0.0.1/db",
            "host=127.0.0.1 password=canary",
        ] {
            let shown = match Database::parse(url) {
                Ok(database) => format!("{database} {database:?} {}", database.hide(url)),
                Err(error) => format!("{error:?}"),
            };
            assert!(!shown.contains("canary"), "{url}: {shown}");
        }
    }
}
