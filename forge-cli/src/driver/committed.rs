//! Finds the suites of a commit without checking it out, and matches them with another commit's.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    fmt,
    io::{self, Seek, Write},
    path::Path,
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use forge_harness_core::{Git, git};
use forge_harness_store::snapshot::Snapshot;
use serde::{Deserialize, Serialize};

use super::suite::{cargo_test, is_suite};
use crate::file_suite::{SuiteFile, is_found_at, is_plain_name, names_of, suite_keys};

/// A suite as a commit's `Cargo.toml` declares it, or a suite's file. Its paths start at the repository's root.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommittedSuite {
    pub package: String,
    pub name: String,
    /// The package's folder, such as `crates/bot/`. It is empty for a package at the root.
    pub folder: String,
    /// Its `required-features`.
    pub features: Vec<String>,
    source: String,
    pub snapshot: String,
}

#[derive(Deserialize)]
struct CargoManifest {
    package: PackageTable,
    test: Vec<TestTable>,
}

#[derive(Deserialize)]
struct PackageTable {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct TestTable {
    name: String,
    path: Option<String>,
    harness: Option<bool>,
    #[serde(default)]
    required_features: Vec<String>,
}

impl CommittedSuite {
    /// Whether `word` names it, as `support` or, with its package, as `bot/support`.
    pub fn is_called(&self, word: &str) -> bool {
        word == self.name || word == self.to_string()
    }

    pub fn is_file(&self) -> bool {
        is_found_at(self.source.as_ref())
    }

    /// The command that runs it in the checkout at `root`, up to the arguments for libtest.
    pub fn command(&self, root: &Path, features: &[String]) -> io::Result<Command> {
        if self.is_file() {
            return SuiteFile { workspace: root.into(), file: self.source.clone() }.command();
        }
        let mut cargo = self.cargo_test(root, features);
        cargo.arg("--");
        Ok(cargo)
    }

    pub fn cargo_test(&self, root: &Path, features: &[String]) -> Command {
        let features = [&self.features, features].concat().join(",");
        cargo_test(&root.join(&self.folder), &self.package, &self.name, &features)
    }

    /// A name for a folder that belongs to it.
    pub fn slug(&self) -> String {
        format!("{}.{}", self.package, self.name)
    }

    /// Whether it has the same name, package folder and source file.
    pub fn has_not_moved_from(&self, other: &Self) -> bool {
        self.is_same(other) && self.source == other.source
    }

    fn is_same(&self, other: &Self) -> bool {
        self.folder == other.folder && self.name == other.name
    }
}

impl fmt::Display for CommittedSuite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.package, self.name)
    }
}

/// The files and suites of one commit.
pub struct CommitTree<'a> {
    git: &'a Git,
    id: &'a str,
    files: BTreeSet<String>,
    pub suites: Vec<CommittedSuite>,
}

impl<'a> CommitTree<'a> {
    /// Reads the commit `id`. `git` must run at the repository's root.
    pub fn open(git: &'a Git, id: &'a str) -> Result<Self> {
        let files = git.run("ls-tree -r -z --name-only", &[&id])?;
        let files = files.split_terminator('\0').map(Into::into).collect();
        let mut commit = Self { git, id, files, suites: Vec::new() };
        let folders = commit.files.iter().filter_map(|path| path.strip_suffix("Cargo.toml"));
        let folders = folders.filter(|folder| folder.is_empty() || folder.ends_with('/'));
        let suites = folders.map(|folder| commit.suites_in(folder)).collect::<Result<Vec<_>>>()?;
        commit.suites = [suites.concat(), commit.file_suites()?].concat();
        Ok(commit)
    }

    pub fn id(&self) -> &str {
        self.id
    }

    /// The text of a file, or of the one that it links to.
    fn read(&self, path: &str) -> Result<Option<String>> {
        let (id, words) = (self.id, "cat-file --batch=%(objecttype) --follow-symlinks");
        if !self.files.contains(path) {
            return Ok(None);
        }
        let answer = git_with_input(self.git, words, format!("{id}:{path}\n").as_bytes())?;
        let text = answer.strip_prefix("blob\n").and_then(|text| text.strip_suffix('\n'));
        Ok(Some(
            text.with_context(|| format!("{path} leads to no file of the commit {id}"))?.into(),
        ))
    }

    fn suites_in(&self, folder: &str) -> Result<Vec<CommittedSuite>> {
        let text = self.read(&format!("{folder}Cargo.toml"))?.unwrap_or_default();
        // A virtual manifest, a template and a package without a [[test]] all fail to parse.
        let Ok(CargoManifest { package, test }) = toml::from_str(&text) else {
            return Ok(Vec::new());
        };
        let mut suites = Vec::new();
        for TestTable { name, path, harness, required_features } in test {
            let usual = || vec![format!("tests/{name}.rs"), format!("tests/{name}/main.rs")];
            let paths = path.map_or_else(usual, |path| vec![path]);
            let mut paths = paths.iter().filter_map(|path| join(folder, path));
            let Some(source) = paths.find(|path| self.files.contains(path)) else { continue };
            let code = self.read(&source)?.unwrap_or_default();
            let has_safe_names = is_plain_name(&name) && is_plain_name(&package.name);
            if harness == Some(false) && is_suite(&code) && has_safe_names {
                let snapshot = snapshot_of(&source, &name);
                suites.push(CommittedSuite {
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

    fn file_suites(&self) -> Result<Vec<CommittedSuite>> {
        let mut suites = Vec::new();
        for source in self.files.iter().filter(|path| is_found_at(path.as_ref())) {
            // Another tool's file may be a link that leads nowhere.
            let text = self.read(source).ok().flatten().unwrap_or_default();
            if suite_keys(source.as_ref(), text.as_bytes()) < 2 {
                continue;
            }
            let (package, name) = names_of(source);
            ensure!(
                is_plain_name(name),
                "rename {source}: a suite's name has only letters, digits, `_` and `-`"
            );
            let (folder, snapshot) = (folder_of(source).into(), snapshot_of(source, name));
            let (name, source) = (name.into(), source.clone());
            suites.push(CommittedSuite {
                package,
                name,
                folder,
                features: Vec::new(),
                source,
                snapshot,
            });
        }
        Ok(suites)
    }

    pub fn snapshot(&self, suite: &CommittedSuite) -> Result<Option<String>> {
        self.read(&suite.snapshot)
    }

    /// The `forge.toml` of the package in `folder`. A package that has suites and no such file has
    /// the default settings.
    pub fn settings(&self, folder: &str) -> Result<Option<String>> {
        let has_suites = self.suites.iter().any(|suite| suite.folder == folder);
        Ok(self.read(&format!("{folder}forge.toml"))?.or(has_suites.then(String::new)))
    }

    /// Fails if the suite `old` of this commit became `new` in `head` by an edit of `Cargo.toml`
    /// alone. Its files have to move with it, so that their code owners are asked.
    pub fn ensure_moved(
        &self,
        old: &CommittedSuite,
        head: &Self,
        new: &CommittedSuite,
    ) -> Result<()> {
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

    fn case_ids(&self, suite: &CommittedSuite) -> Result<BTreeSet<Arc<str>>> {
        let snapshot = self.snapshot(suite)?.and_then(|text| text.parse::<Snapshot>().ok());
        Ok(snapshot.into_iter().flat_map(|snapshot| snapshot.cases.into_keys()).collect())
    }

    /// The suite in this commit that became `suite` in the later commit `head`: the same suite, or else
    /// one that `head` no longer has and that shares cases or its name with it.
    pub fn ancestor(&self, head: &Self, suite: &CommittedSuite) -> Result<Option<&CommittedSuite>> {
        if let Some(same) = self.suites.iter().find(|old| old.is_same(suite)) {
            return Ok(Some(same));
        }
        let (ids, mut candidates) = (head.case_ids(suite)?, Vec::new());
        for old in self.suites.iter().filter(|old| !head.suites.iter().any(|new| new.is_same(old)))
        {
            let shared = self.case_ids(old)?.intersection(&ids).count();
            if shared > 0 || old.name == suite.name {
                candidates.push((shared, old));
            }
        }
        Ok(candidates.into_iter().min_by_key(|(shared, _)| Reverse(*shared)).map(|(_, old)| old))
    }
}

/// The start of a path, up to its last slash.
fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

fn snapshot_of(source: &str, name: &str) -> String {
    format!("{}snapshots/{}.snap", folder_of(source), name.replace('-', "_"))
}

/// All that git prints for these words when it reads `input`.
pub fn git_with_input(git: &Git, words: &str, input: &[u8]) -> io::Result<String> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    Ok(String::from_utf8_lossy(&git::bytes(git.command(words).stdin(file))?).into())
}

/// Resolves `path` in `folder` to the form in which git lists files. `None` if it could lead somewhere
/// else: out of the repository, or back out of a folder that could be a link.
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
