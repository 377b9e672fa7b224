//! Finds the run that a user names: by its id or the start of it, by `last`, or by a path.

use std::{
    env, io,
    path::{self, Path, PathBuf},
};

use super::{RunFolder, RunStore, folder::unreadable};
use crate::report::Report;

/// More than one run's id starts with the text given.
#[derive(Debug, thiserror::Error)]
#[error("`{prefix}` starts {count} ids, {oldest} to {newest}")]
pub struct AmbiguousId {
    prefix: String,
    count: usize,
    oldest: String,
    newest: String,
}

/// The one of `runs` (newest first) whose id starts with `prefix`. An empty prefix matches none.
pub fn by_prefix(mut runs: Vec<RunFolder>, prefix: &str) -> Result<Option<RunFolder>, AmbiguousId> {
    runs.retain(|run| !prefix.is_empty() && run.name().starts_with(prefix));
    if let [newest, .., oldest] = &runs[..] {
        let (oldest, newest) = (oldest.name().into(), newest.name().into());
        return Err(AmbiguousId { prefix: prefix.into(), count: runs.len(), oldest, newest });
    }
    Ok(runs.pop())
}

/// A run that a user named. Its report may be a copy, under any name and far from its journal.
#[derive(Clone, Debug)]
pub struct FoundRun {
    /// The folder that holds the report.
    pub folder: RunFolder,
    report: PathBuf,
}

impl FoundRun {
    /// Looks for `name` from the current folder, among pruned runs too.
    ///
    /// `last` is the newest finished run in or under the nearest package or workspace. An id, or
    /// the start of just one, is looked for in the whole repository.
    pub fn find(name: &str) -> io::Result<Self> {
        if name == "last" {
            return Self::last(|_| true);
        }
        if Path::new(name).exists() {
            return Self::at(&path::absolute(name)?);
        }
        for scope in scopes()? {
            if let Some(run) = by_prefix(runs_under(&scope), name).map_err(io::Error::other)? {
                return Ok(Self::in_folder(run));
            }
        }
        Err(io::Error::other(format!(
            "no run `{name}`; give an id from .forge/runs, `last`, or a run's folder or report"
        )))
    }

    /// `last`, but a debug run only if there is no other, since those never record a snapshot.
    pub fn last_whole() -> io::Result<Self> {
        Self::last(|run| !run.is_debug()).or_else(|_| Self::last(|_| true))
    }

    fn last(is_wanted: fn(&RunFolder) -> bool) -> io::Result<Self> {
        let nearest = scopes()?.swap_remove(0);
        let last = runs_under(&nearest).into_iter().find(|it| it.is_finished() && is_wanted(it));
        last.map(Self::in_folder).ok_or_else(|| {
            let nearest = nearest.display();
            io::Error::other(format!("no finished run under {nearest}; run a suite first"))
        })
    }

    fn at(path: &Path) -> io::Result<Self> {
        if !path.is_dir() {
            let folder = RunFolder::at(path.with_file_name(""));
            let is_other_file = path == folder.journal() || path == folder.page();
            let report = if is_other_file { folder.report() } else { path.into() };
            return Ok(Self { folder, report });
        }
        let folder = RunFolder::at(path);
        let why = format!("{} is no run's folder: it has no {}", path.display(), RunFolder::REPORT);
        if folder.has_files() { Ok(Self::in_folder(folder)) } else { Err(io::Error::other(why)) }
    }

    fn in_folder(folder: RunFolder) -> Self {
        Self { report: folder.report(), folder }
    }

    fn is_copy(&self) -> bool {
        self.report != self.folder.report()
    }

    /// Reads the report.
    pub fn report(&self) -> io::Result<Report> {
        Report::read(&self.report).map_err(|why| unreadable(&self.report, why))
    }

    /// The HTML page that the run wrote, if it is beside the report.
    pub fn page(&self) -> Option<PathBuf> {
        Some(self.folder.page()).filter(|page| !self.is_copy() && page.is_file())
    }

    /// Where the journal is: beside the report or, for a copy, wherever its run still is.
    pub fn journal_path(&self) -> io::Result<Option<PathBuf>> {
        let journal_of = |run: &Self| Some(run.folder.journal()).filter(|path| path.exists());
        let beside = journal_of(self);
        if beside.is_some() && !self.is_copy() {
            return Ok(beside);
        }
        let Some(id) = self.report()?.run else { return Ok(None) };
        if beside.is_some() && self.folder.open_journal()?.header.run == id {
            return Ok(beside);
        }
        Ok(Self::find(&id).ok().as_ref().and_then(journal_of))
    }
}

/// The packages, workspaces and repository around the current folder, the nearest first. If there
/// are none, the current folder itself.
fn scopes() -> io::Result<Vec<PathBuf>> {
    let here = env::current_dir()
        .map_err(|why| io::Error::other(format!("can't tell the current folder: {why}")))?;
    let mut scopes = Vec::new();
    for folder in here.ancestors() {
        let is_root = folder.join(".git").exists();
        if is_root || folder.join("Cargo.toml").is_file() {
            scopes.push(folder.into());
        }
        if is_root {
            break;
        }
    }
    Ok(if scopes.is_empty() { vec![here] } else { scopes })
}

fn runs_under(scope: &Path) -> Vec<RunFolder> {
    let mut runs: Vec<_> = RunStore::under(scope).iter().flat_map(RunStore::all).collect();
    runs.sort_by(|a, b| b.name().cmp(a.name()));
    runs
}
