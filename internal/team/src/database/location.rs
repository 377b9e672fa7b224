//! Where a database is, and how to show that without its password.

use std::{
    fmt, fs,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Url;

use crate::upload::LocalRepo;

/// The kinds of database.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backend {
    /// An embedded file.
    Sqlite,
    /// A server.
    Postgres,
}

/// Where a database is. `Display` and `Debug` leave out the password.
#[derive(Clone)]
pub struct DatabaseLocation {
    url: Url,
    storage: Storage,
}

#[derive(Clone)]
enum Storage {
    Server,
    File(PathBuf),
    /// The file that a repository uses when no database is named.
    DefaultFile(PathBuf),
}

impl DatabaseLocation {
    /// A repository's default file. It is inside `.git`, so all packages and worktrees share it, git
    /// ignores it, and neither `cargo clean` nor `git clean` removes it.
    pub(super) fn default_of(repo: &LocalRepo) -> Result<Self> {
        let outside_git = repo.root.join(".forge/history.db");
        let file = match &repo.git_folder {
            // A file from before `git init` stays in use.
            Some(git) if !outside_git.exists() => git.join("forge-harness/history.db"),
            _ => outside_git,
        };
        Ok(Self { url: file_url(&file)?, storage: Storage::DefaultFile(file) })
    }

    /// Parses a Postgres URL, or the path of an SQLite file, with or without `sqlite:`.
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
            return Ok(Self { url, storage: Storage::Server });
        }
        let path = match text.strip_prefix("sqlite://").or(text.strip_prefix("sqlite:")) {
            Some(rest) => rest.split('?').next().unwrap_or(rest),
            // The error does not quote the text, which may hold a password.
            None if text.contains("://") || text.contains("password=") || is_login(text) => {
                bail!("the database must be a postgres:// URL or the path of an SQLite file")
            }
            None => text,
        };
        ensure!(path != ":memory:", "a history in memory would be lost; name a file");
        let file = path::absolute(path).context("the database's path is wrong")?;
        Ok(Self { url: file_url(&file)?, storage: Storage::File(file) })
    }

    /// The kind of database.
    pub fn backend(&self) -> Backend {
        if self.file().is_some() { Backend::Sqlite } else { Backend::Postgres }
    }

    /// The SQLite file, or `None` for Postgres.
    pub fn file(&self) -> Option<&Path> {
        match &self.storage {
            Storage::Server => None,
            Storage::File(file) | Storage::DefaultFile(file) => Some(file),
        }
    }

    /// The URL for sqlx, password included. Never show it.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Every password in the URL or its query, both percent-encoded and decoded.
    pub(crate) fn passwords(&self) -> impl Iterator<Item = String> {
        let in_query = self.url.query_pairs().filter(|(name, _)| name.contains("password"));
        let written = self.url.password().unwrap_or_default();
        let meant = percent_decode_str(written).decode_utf8_lossy();
        let passwords = in_query.map(|(_, value)| value).chain([written.into(), meant]);
        passwords.filter(|it| !it.is_empty()).map(Into::into)
    }

    /// Removes the password from another library's error message.
    pub(super) fn redact(&self, message: &str) -> String {
        let message = message.replace(self.url(), &self.to_string());
        self.passwords().fold(message, |text, it| text.replace(&it, "***"))
    }

    /// Whether this is the file that a repository uses when no database is named.
    pub fn is_default(&self) -> bool {
        matches!(self.storage, Storage::DefaultFile(_))
    }

    /// Creates the folder of `file`. Returns the path of the lock to hold while opening it.
    pub(super) fn prepare_folder(&self, file: &Path) -> Result<PathBuf> {
        ensure!(!file.is_dir(), "it is a folder; name a file in it");
        let folder = file.with_file_name("");
        fs::create_dir_all(&folder)?;
        if self.is_default() && folder.ends_with(".forge") && !folder.join(".gitignore").exists() {
            fs::write(folder.join(".gitignore"), "*\n")?;
        }
        Ok(file.with_added_extension("lock"))
    }
}

/// Whether `text` looks like a URL without its scheme: `user:password@host/name`.
fn is_login(text: &str) -> bool {
    text.split_once('@').is_some_and(|(login, _)| login.rfind(':').is_some_and(|colon| colon > 1))
}

fn file_url(file: &Path) -> Result<Url> {
    let path = file.to_str().with_context(|| format!("{} is not Unicode", file.display()))?;
    let encoded = utf8_percent_encode(path, NON_ALPHANUMERIC);
    Ok(Url::parse(&format!("sqlite:{encoded}?mode=rwc"))?)
}

impl fmt::Display for DatabaseLocation {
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

impl fmt::Debug for DatabaseLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DatabaseLocation({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_known_as_it_is_written_and_as_it_is_meant() {
        let database =
            DatabaseLocation::parse("postgres://me:a%2Fb@127.0.0.1/db?password=c%20d").unwrap();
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
            let shown = match DatabaseLocation::parse(url) {
                Ok(database) => format!("{database} {database:?} {}", database.redact(url)),
                Err(error) => format!("{error:?}"),
            };
            assert!(!shown.contains("canary"), "{url}: {shown}");
        }
    }
}
