//! The repository that a command is run in.

use std::{
    collections::{BTreeSet, HashMap},
    env, fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result};
use forge_harness_store::runs::PRUNED;

use super::Folder;
use crate::{
    improve::{History, git::Git},
    runs::folders_under,
};

/// A git checkout or, outside git, the outermost package or workspace.
#[derive(Clone, Debug)]
pub struct Repo {
    /// Its folder.
    pub root: PathBuf,
    /// `FORGE_REPO`, or else its remote as in `github.com/acme/bot`, or else its folder's name.
    pub name: String,
    /// The `.git` folder that its worktrees share.
    pub git_folder: Option<PathBuf>,
    commits: Arc<Mutex<HashMap<String, Option<Commit>>>>,
}

#[derive(Clone, Debug)]
pub(super) struct Commit {
    /// In milliseconds since 1970.
    pub time: i64,
    pub subject: String,
}

impl Repo {
    /// The one around the current folder.
    pub fn here() -> Result<Self> {
        Self::at(&env::current_dir().context("can't tell the current folder")?)
    }

    /// The one around `folder`.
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
        // Each worktree has a folder of its own, so the name comes from the first one's.
        let first = git_folder.as_deref().filter(|it| it.ends_with(".git")).and_then(Path::parent);
        let by_folder = first.unwrap_or(&root).file_name().unwrap_or_default().to_string_lossy();
        let given = env::var("FORGE_REPO").ok().filter(|name| !name.is_empty());
        let name = given.or_else(|| remote(&git).map(|url| Self::name_of(&url)));
        let name = name.unwrap_or_else(|| by_folder.into());
        Ok(Self { root, name, git_folder, commits: Arc::default() })
    }

    /// The name that a remote's URL gives. It is the same over SSH and HTTPS, and holds no credentials.
    pub fn name_of(url: &str) -> String {
        let (host, path) = match url.split_once("://") {
            Some((_, rest)) => {
                // A password may hold any character that would end the host.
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

    /// The folders of all its packages' runs, pruned ones too, oldest first, and then of its loops.
    pub fn folders(&self) -> Result<Vec<Folder>> {
        let stores = self.packages().into_iter().map(|package| package.join(".forge"));
        let shelves = stores.flat_map(|store| [store.join("runs"), store.join(PRUNED)]);
        let entries = shelves.flat_map(fs::read_dir).flatten().flatten();
        let mut runs: Vec<_> = entries.map(|entry| Folder::Run(entry.path())).collect();
        runs.sort_by_cached_key(Folder::name);
        if self.git_folder.is_some() {
            runs.extend(History::folders(&self.root)?.into_iter().map(Folder::Loop));
        }
        Ok(runs)
    }

    /// The folders that have a `.forge`: those near the root, and tracked packages at any depth.
    fn packages(&self) -> BTreeSet<PathBuf> {
        let words = "--no-literal-pathspecs ls-files -z -- *Cargo.toml";
        let listed =
            self.git_folder.as_ref().and_then(|_| Git::at(&self.root).run(words, &[]).ok());
        let manifests = listed.iter().flat_map(|listed| listed.split_terminator('\0'));
        let tracked = manifests.filter_map(|file| Some(self.root.join(file).parent()?.to_owned()));
        let is_another_repos = |folder: &Path| {
            let mut inside = folder.ancestors().take_while(|folder| *folder != self.root);
            inside.any(|folder| folder.join(".git").exists())
        };
        let folders = folders_under(&self.root).chain(tracked);
        folders
            .filter(|folder| folder.join(".forge").is_dir() && !is_another_repos(folder))
            .collect()
    }

    /// What git knows of a commit. A shallow clone may lack it.
    pub(super) fn commit(&self, id: &str) -> Option<Commit> {
        let ask = || {
            let words = "log -1 --no-show-signature --format=%ct:%s --end-of-options";
            let line = Git::at(&self.root).run(words, &[&id, &"--"]).ok()?;
            let (seconds, subject) = line.split_once(':')?;
            let time = i64::from(seconds.parse::<u32>().ok()?) * 1000;
            Some(Commit { time, subject: subject.into() })
        };
        let mut commits = self.commits.lock().unwrap_or_else(PoisonError::into_inner);
        commits.entry(id.into()).or_insert_with(ask).clone()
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
            assert_eq!(Repo::name_of(url), "example.com/acme/bot", "{url}");
        }
        for path in ["/srv/git/bot.git", "file:///srv/bot", "../bot/.git", r"C:\git\bot.git"] {
            assert_eq!(Repo::name_of(path), "bot", "{path}");
        }
    }
}
