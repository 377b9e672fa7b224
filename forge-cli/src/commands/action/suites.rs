//! The suites of a commit, found without building it, and what became of the base branch's.

use std::{cmp::Reverse, collections::BTreeSet, fmt, sync::Arc};

use anyhow::{Result, bail};
use forge_harness_store::snapshot::Snapshot;
use serde::{Deserialize, Serialize};

use super::git::Git;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suite {
    pub package: String,
    pub name: String,
    /// The package's, from the repository's root: `crates/bot/`, or nothing.
    pub folder: String,
    /// The cargo features without which it is not built.
    pub features: Vec<String>,
    source: String,
    snapshot: String,
}

#[derive(Deserialize)]
struct Manifest {
    package: Package,
    test: Vec<Target>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Target {
    name: String,
    path: Option<String>,
    harness: Option<bool>,
    #[serde(default)]
    required_features: Vec<String>,
}

impl Suite {
    /// Whether an input's word means it: `support`, or `bot/support` with its package.
    pub fn is_called(&self, word: &str) -> bool {
        word == self.name || word == self.to_string()
    }

    /// Names its folders.
    pub fn slug(&self) -> String {
        format!("{}.{}", self.package, self.name)
    }

    /// Whether it has the same name, package and source.
    pub fn is_in_place_of(&self, other: &Self) -> bool {
        self.is_same(other) && self.source == other.source
    }

    fn is_same(&self, other: &Self) -> bool {
        self.folder == other.folder && self.name == other.name
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.package, self.name)
    }
}

/// The files and suites of one commit.
pub struct Commit<'a> {
    git: &'a Git,
    id: &'a str,
    files: BTreeSet<String>,
    pub suites: Vec<Suite>,
}

impl<'a> Commit<'a> {
    pub fn open(git: &'a Git, id: &'a str) -> Result<Self> {
        let files = git.paths(["ls-tree", "-r", "-z", "--name-only", id])?.into_iter().collect();
        let mut commit = Self { git, id, files, suites: Vec::new() };
        let folders = commit.files.iter().filter_map(|path| path.strip_suffix("Cargo.toml"));
        let folders = folders.filter(|folder| folder.is_empty() || folder.ends_with('/'));
        let suites = folders.map(|folder| commit.suites_in(folder)).collect::<Result<Vec<_>>>()?;
        commit.suites = suites.concat();
        Ok(commit)
    }

    fn read(&self, path: &str) -> Result<Option<String>> {
        let read = || self.git.file(self.id, path);
        self.files.contains(path).then(read).transpose()
    }

    fn suites_in(&self, folder: &str) -> Result<Vec<Suite>> {
        let text = self.read(&format!("{folder}Cargo.toml"))?.unwrap_or_default();
        // A workspace's, a template, or a package with no test target.
        let Ok(Manifest { package, test }) = toml::from_str(&text) else { return Ok(Vec::new()) };
        let mut suites = Vec::new();
        for Target { name, path, harness, required_features } in test {
            let usual = || vec![format!("tests/{name}.rs"), format!("tests/{name}/main.rs")];
            let paths = path.map_or_else(usual, |path| vec![path]);
            let mut paths = paths.iter().filter_map(|path| join(folder, path));
            let Some(source) = paths.find(|path| self.files.contains(path)) else { continue };
            let code = self.read(&source)?.unwrap_or_default();
            let is_suite = code.contains("forge_harness") && code.contains("main!");
            if harness == Some(false) && is_suite && is_plain(&name) && is_plain(&package.name) {
                let beside = &source[..source.rfind('/').map_or(0, |slash| slash + 1)];
                let snapshot = format!("{beside}snapshots/{}.snap", name.replace('-', "_"));
                suites.push(Suite {
                    package: package.name.clone(),
                    name,
                    folder: folder.into(),
                    features: required_features,
                    source,
                    snapshot,
                });
            }
        }
        Ok(suites)
    }

    pub fn snapshot(&self, suite: &Suite) -> Result<Option<String>> {
        self.read(&suite.snapshot)
    }

    /// The `forge.toml` of the package in `folder`. A package that has suites and no such file has
    /// the default settings.
    pub fn settings(&self, folder: &str) -> Result<Option<String>> {
        let has_suites = self.suites.iter().any(|suite| suite.folder == folder);
        Ok(self.read(&format!("{folder}forge.toml"))?.or(has_suites.then(String::new)))
    }

    /// Refuses a suite `old` of this commit that became `new` in `head` by an edit of `Cargo.toml`
    /// alone. Its files have to move with it, so that their code owners are asked.
    pub fn ensure_moved(&self, old: &Suite, head: &Self, new: &Suite) -> Result<()> {
        let settings = [old, new].map(|suite| format!("{}forge.toml", suite.folder));
        let mut moves = vec![(&old.source, &new.source), (&old.snapshot, &new.snapshot)];
        // Where the new package has settings, the old ones may be there for other suites.
        moves.extend((!head.files.contains(&settings[1])).then_some((&settings[0], &settings[1])));
        for (from, to) in moves.into_iter().filter(|(from, to)| from != to) {
            if let Some(before) = self.read(from)?
                && head.read(from)? == Some(before)
            {
                bail!(
                    "the suite {new} now reads {to}, and this change leaves {from} as it was; \
                     move that file, so that its owners review the change"
                );
            }
        }
        Ok(())
    }

    fn case_ids(&self, suite: &Suite) -> Result<BTreeSet<Arc<str>>> {
        let snapshot = self.snapshot(suite)?.and_then(|text| text.parse::<Snapshot>().ok());
        Ok(snapshot.into_iter().flat_map(|snapshot| snapshot.cases.into_keys()).collect())
    }

    /// What `suite` of the commit `head` is in this earlier one: itself, or else one that `head`
    /// no longer has and that shares its cases or its name.
    pub fn ancestor(&self, head: &Self, suite: &Suite) -> Result<Option<&Suite>> {
        if let Some(same) = self.suites.iter().find(|old| old.is_same(suite)) {
            return Ok(Some(same));
        }
        let (ids, mut kin) = (head.case_ids(suite)?, Vec::new());
        for old in self.suites.iter().filter(|old| !head.suites.iter().any(|new| new.is_same(old)))
        {
            let shared = self.case_ids(old)?.intersection(&ids).count();
            if shared > 0 || old.name == suite.name {
                kin.push((shared, old));
            }
        }
        Ok(kin.into_iter().min_by_key(|(shared, _)| Reverse(*shared)).map(|(_, old)| old))
    }
}

/// Whether a name is one that cargo takes, and so is safe in a path.
pub fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

/// The path from the repository's root, as git knows it. `None` if it may lead elsewhere than it
/// reads: out of the repository, or back out of a folder that could be a link.
fn join(folder: &str, path: &str) -> Option<String> {
    if path.starts_with(['/', '\\']) {
        return None;
    }
    let mut start: Vec<_> = folder.split_terminator('/').collect();
    let mut rest = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if rest.is_empty() => drop(start.pop()?),
            ".." => return None,
            part => rest.push(part),
        }
    }
    Some([start, rest].concat().join("/"))
}
