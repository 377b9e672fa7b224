//! Finds a run by its id, by `last`, or by the path of its folder or report.

use std::{
    env, fs,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use forge_harness_store::{
    journal::Journal,
    report::{PAGE, Report},
    runs::{JOURNAL, REPORT},
};
use walkdir::{DirEntry, WalkDir};

/// How many folders deep a package is looked for.
const DEPTH: usize = 4;

/// A run's files, in a package's `.forge/runs` or anywhere else, as after a download from CI.
#[derive(Clone, Debug)]
pub struct Run {
    /// The folder that holds them.
    pub folder: PathBuf,
    report: PathBuf,
}

impl Run {
    /// The run that `name` means, seen from the current folder.
    ///
    /// `last` is the newest finished run in or under the nearest package or workspace. An id, or
    /// the start of just one, is looked for in the whole repository.
    pub fn find(name: &str) -> Result<Self> {
        if name == "last" {
            return Self::last(|_| true);
        }
        let here = env::current_dir().context("can't tell the current folder")?;
        if Path::new(name).exists() {
            return Self::at(&path::absolute(name)?);
        }
        for scope in scopes(&here) {
            let mut runs = runs_under(scope);
            runs.retain(|run| !name.is_empty() && run.id().starts_with(name));
            match &runs[..] {
                [] => {}
                [only] => return Ok(only.clone()),
                [first, .., last] => {
                    bail!("`{name}` starts {} ids, {} to {}", runs.len(), first.id(), last.id())
                }
            }
        }
        bail!("no run `{name}`; give an id from .forge/runs, `last`, or a run's folder or report")
    }

    /// `last`, passing over debug runs unless there is no other: they never leave a snapshot.
    pub fn last_whole() -> Result<Self> {
        let is_debug = |run: &Self| open(&run.folder.join(JOURNAL)).is_ok_and(|it| it.header.debug);
        Self::last(|run| !is_debug(run)).or_else(|_| Self::last(|_| true))
    }

    fn last(fits: impl Fn(&Self) -> bool) -> Result<Self> {
        let here = env::current_dir().context("can't tell the current folder")?;
        let scope = scopes(&here)[0];
        let last = runs_under(scope).into_iter().rfind(|run| run.report.is_file() && fits(run));
        last.with_context(|| {
            format!("no finished run under {}; `cargo test` makes one", scope.display())
        })
    }

    fn at(path: &Path) -> Result<Self> {
        if path.is_dir() {
            let run = Self::in_folder(path.into());
            if !run.report.exists() && !path.join(JOURNAL).exists() {
                bail!("{} is no run's folder: it has no {REPORT}", path.display());
            }
            return Ok(run);
        }
        let run = Self::in_folder(path.with_file_name(""));
        let beside = path.ends_with(JOURNAL) || path.ends_with(PAGE);
        Ok(if beside { run } else { Self { report: path.into(), ..run } })
    }

    fn in_folder(folder: PathBuf) -> Self {
        Self { report: folder.join(REPORT), folder }
    }

    fn id(&self) -> &str {
        self.folder.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// Reads its report.
    pub fn report(&self) -> Result<Report> {
        Report::read(&self.report).with_context(|| format!("can't read {}", self.report.display()))
    }

    /// The page that the run wrote, if it is beside its report.
    pub fn page(&self) -> Option<PathBuf> {
        Some(self.folder.join(PAGE)).filter(|page| self.report.ends_with(REPORT) && page.is_file())
    }

    /// Opens its journal, if it has one.
    pub fn journal(&self) -> Result<Option<Journal>> {
        self.journal_path()?.as_deref().map(open).transpose()
    }

    /// Where its journal is. A copy of a report has none, unless its run is still here.
    pub fn journal_path(&self) -> Result<Option<PathBuf>> {
        let of = |run: &Self| Some(run.folder.join(JOURNAL)).filter(|path| path.exists());
        if self.report.ends_with(REPORT) && of(self).is_some() {
            return Ok(of(self));
        }
        let Some(id) = self.report()?.run else { return Ok(None) };
        Ok(match of(self) {
            Some(path) if open(&path)?.header.run == id => Some(path),
            _ => Self::find(&id).ok().as_ref().and_then(of),
        })
    }
}

fn open(journal: &Path) -> Result<Journal> {
    Journal::open(journal).with_context(|| format!("can't read {}", journal.display()))
}

/// The folders to look under, the nearest first: packages, workspaces and the repository.
fn scopes(here: &Path) -> Vec<&Path> {
    let mut scopes = Vec::new();
    for folder in here.ancestors() {
        let is_root = folder.join(".git").exists();
        if is_root || folder.join("Cargo.toml").is_file() {
            scopes.push(folder);
        }
        if is_root {
            break;
        }
    }
    if scopes.is_empty() { vec![here] } else { scopes }
}

/// `scope`, and the folders in it that may hold a package.
pub fn folders_under(scope: &Path) -> impl Iterator<Item = PathBuf> {
    let may_hold_package = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let foreign = name.starts_with('.') || ["target", "node_modules"].contains(&&*name);
        entry.depth() == 0 || (entry.file_type().is_dir() && !foreign)
    };
    let folders = WalkDir::new(scope).max_depth(DEPTH).into_iter().filter_entry(may_hold_package);
    folders.flatten().map(DirEntry::into_path)
}

/// Oldest first.
fn runs_under(scope: &Path) -> Vec<Run> {
    let stores = folders_under(scope).flat_map(|folder| fs::read_dir(folder.join(".forge/runs")));
    let mut runs: Vec<_> = stores.flatten().flatten().map(|it| Run::in_folder(it.path())).collect();
    runs.sort_by(|a, b| a.id().cmp(b.id()));
    runs
}
