//! The repository that a command is run in.

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use forge_harness_core::{Git, lock};
use forge_harness_store::run::RunStore;

/// A git checkout or, outside git, the outermost package or workspace.
#[derive(Clone, Debug)]
pub struct LocalRepo {
    /// The top folder.
    pub root: PathBuf,
    /// `FORGE_REPO`, or else the remote as in `github.com/acme/bot`, or else the folder's name.
    pub name: String,
    /// The `.git` folder that its worktrees share.
    pub git_folder: Option<PathBuf>,
    /// Caches the answers of [`Self::commit`].
    commits: Arc<Mutex<HashMap<String, Option<TimeAndSubject>>>>,
}

type TimeAndSubject = (i64, String);

impl LocalRepo {
    /// The repository that contains the current folder.
    pub fn here() -> Result<Self> {
        Self::at(&env::current_dir().context("can't tell the current folder")?)
    }

    /// The repository that contains `folder`.
    pub fn at(folder: &Path) -> Result<Self> {
        let folder = dunce::canonicalize(folder)
            .with_context(|| format!("can't find {}", folder.display()))?;
        let git = Git::at(&folder);
        let found =
            git.run("rev-parse --path-format=absolute --show-toplevel --git-common-dir", &[]).ok();
        let (root, git_folder) = match found.as_deref().and_then(|both| both.split_once('\n')) {
            Some((root, shared)) => (PathBuf::from(root), Some(PathBuf::from(shared))),
            None => {
                let packages = folder.ancestors().filter(|it| it.join("Cargo.toml").is_file());
                (packages.last().unwrap_or(&folder).into(), None)
            }
        };
        // All worktrees must get the same name, so it comes from the main one's folder.
        let first = git_folder.as_deref().filter(|it| it.ends_with(".git")).and_then(Path::parent);
        let by_folder = first.unwrap_or(&root).file_name().unwrap_or_default().to_string_lossy();
        let given = env::var("FORGE_REPO").ok().filter(|name| !name.is_empty());
        let name = given.or_else(|| remote(&git).map(|url| Self::name_of(&url)));
        let name = name.unwrap_or_else(|| by_folder.into());
        Ok(Self { root, name, git_folder, commits: Arc::default() })
    }

    /// The name for a remote's URL. It is the same for SSH and HTTPS, and holds no credentials.
    pub(crate) fn name_of(url: &str) -> String {
        let (host, path) = match url.split_once("://") {
            Some((_, rest)) => {
                // Split at the last `@` first: a password may contain `/`, `?`, `#` or `@`.
                let rest = rest.rsplit('@').next().unwrap_or(rest);
                let rest = rest.split(['?', '#']).next().unwrap_or(rest);
                let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
                let has_port = |(_, port): &(&str, &str)| port.parse::<u16>().is_ok();
                (host.rsplit_once(':').filter(has_port).map_or(host, |(host, _)| host), path)
            }
            None => match url.split_once(':') {
                Some((host, path)) if host.len() > 1 && !host.contains('/') => {
                    (host.rsplit('@').next().unwrap_or(host), path)
                }
                _ => ("", url),
            },
        };
        let path = path.trim_end_matches(['/', '\\']);
        let path = path.strip_suffix(".git").unwrap_or(path).trim_matches(['/', '\\']);
        match host {
            "" => path.rsplit(['/', '\\']).next().unwrap_or(path).into(),
            host => format!("{}/{path}", host.to_lowercase()),
        }
    }

    /// The `.forge` folders of its packages, without those of any repository nested in it.
    pub(crate) fn run_stores(&self) -> impl Iterator<Item = RunStore> {
        RunStore::under(&self.root).into_iter().filter(|store| {
            let mut inside = store.path().ancestors().take_while(|folder| *folder != self.root);
            !inside.any(|folder| folder.join(".git").exists())
        })
    }

    /// A commit's time, in milliseconds since 1970, and subject. A shallow clone may lack the commit.
    pub(super) fn commit(&self, id: &str) -> Option<TimeAndSubject> {
        let ask = || {
            let words = "log -1 --no-show-signature --format=%ct:%s --end-of-options";
            let line = Git::at(&self.root).run(words, &[&id, &"--"]).ok()?;
            let (seconds, subject) = line.split_once(':')?;
            Some((i64::from(seconds.parse::<u32>().ok()?) * 1000, subject.into()))
        };
        lock(&self.commits).entry(id.into()).or_insert_with(ask).clone()
    }
}

/// The URL of `origin`, or else of the first remote.
fn remote(git: &Git) -> Option<String> {
    let listed = git.run(r"config --get-regexp ^remote\..*\.url$", &[]).ok()?;
    let remotes = || listed.lines().filter_map(|line| line.split_once(' '));
    let origin = remotes().find(|(key, _)| *key == "remote.origin.url");
    origin.or_else(|| remotes().next()).map(|(_, url)| url.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_has_one_name_and_no_credentials() {
        for url in [
            "https://example.com/acme/bot",
            "https://Example.com/acme/bot.git/",
            "https://user:p@ss/w#rd@example.com:8443/acme/bot.git",
            "https://example.com/acme/bot.git?token=secret",
            "ssh://git@example.com:22/acme/bot.git",
            "git@example.com:acme/bot.git",
        ] {
            assert_eq!(LocalRepo::name_of(url), "example.com/acme/bot", "{url}");
        }
        for path in ["/srv/git/bot.git", "file:///srv/bot", "../bot/.git", r"C:\git\bot.git"] {
            assert_eq!(LocalRepo::name_of(path), "bot", "{path}");
        }
    }
}
