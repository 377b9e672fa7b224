//! The runs of a package, and the packages of a repository.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use forge_harness_core::{Git, whole_file};

use super::{
    LockedRun, RunFolder, RunId,
    folder::{PRUNED, subfolders},
};

const RUNS: &str = "runs";
/// How many folders deep a package is looked for without git's help.
const DEPTH: usize = 4;
/// The most pruned runs that a suite keeps.
const MAX_RUNS: u64 = 1000;
/// The most space that they take, supposing that each is as large as the newest.
const MAX_BYTES: u64 = 128 << 20;
/// A longer journal is cut down to its header.
const MAX_JOURNAL_BYTES: u64 = 1 << 20;

/// The runs in one `.forge` folder. Every list of them has the newest first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunStore(PathBuf);

impl RunStore {
    pub(crate) fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The store of the package at `root`.
    pub fn of_package(root: &Path) -> Self {
        Self(root.join(".forge"))
    }

    /// The stores in or under `root`: of [`package_folders`], and of every package that git tracks.
    pub fn under(root: &Path) -> BTreeSet<Self> {
        let manifests = Git::at(root).run("--no-literal-pathspecs ls-files -z -- *Cargo.toml", &[]);
        let manifests = manifests.iter().flat_map(|listed| listed.split_terminator('\0'));
        let tracked = manifests.filter_map(|file| Some(root.join(file).parent()?.to_owned()));
        let packages = package_folders(root).into_iter().chain(tracked);
        packages.map(|it| Self::of_package(&it)).filter(|store| store.0.is_dir()).collect()
    }

    /// The store's own folder.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes and locks the folder of a new run of `suite`.
    pub fn create(&self, suite: &str) -> io::Result<LockedRun> {
        let run = self.folder(&RunId::now(suite).to_string()).create()?;
        let ignore = self.0.join(".gitignore");
        if !ignore.exists() {
            whole_file::write(ignore, "*\n")?;
        }
        Ok(run)
    }

    /// Where the run with this id is until it is pruned.
    pub fn folder(&self, id: &str) -> RunFolder {
        RunFolder::at(self.0.join(RUNS).join(id))
    }

    /// The runs of `suite` that have not been pruned.
    pub fn of_suite(&self, suite: &str) -> Vec<RunFolder> {
        self.list(&[RUNS], Some(suite))
    }

    /// The runs of every suite, pruned ones included.
    pub fn all(&self) -> Vec<RunFolder> {
        self.list(&[PRUNED, RUNS], None)
    }

    /// Prunes all but the newest `keep` runs of `suite`, any that is going on, and any that can still
    /// be resumed or accepted. Of each, the two files that the history reads are kept.
    ///
    /// Errors are ignored: another process may be pruning too, and the next run tries again.
    pub fn prune(&self, suite: &str, keep: usize) {
        let (runs, mut newest_bytes) = (self.of_suite(suite), None);
        for (age, old) in runs.iter().enumerate().skip(keep) {
            let Ok(lock) = File::open(old.lock_file()) else { continue };
            if !is_spared(old, &runs[..age], keep) && lock.try_lock().is_ok() {
                let moved = move_files(old, &RunFolder::at(self.0.join(PRUNED).join(old.name())));
                newest_bytes = newest_bytes.or(moved.ok());
                drop(lock);
                let _ = fs::remove_dir_all(old.path());
            }
        }
        let Some(bytes) = newest_bytes else { return };
        for oldest in self.list(&[PRUNED], Some(suite)).iter().skip(room(bytes)) {
            let _ = fs::remove_dir_all(oldest.path());
        }
    }

    fn list(&self, folders: &[&str], suite: Option<&str>) -> Vec<RunFolder> {
        let entries = folders.iter().flat_map(|it| fs::read_dir(self.0.join(it))).flatten();
        let mut runs: Vec<_> = entries.flatten().map(|entry| RunFolder::at(entry.path())).collect();
        runs.retain(|run| suite.is_none_or(|suite| run.id().is_some_and(|id| id.suite == suite)));
        runs.sort_by(|a, b| b.name().cmp(a.name()));
        // A pruned run is in both places if some of its files could not be removed.
        runs.dedup_by(|a, b| a.name() == b.name());
        runs
    }
}

/// `root`, and the folders a few levels into it that may hold a package.
pub fn package_folders(root: &Path) -> Vec<PathBuf> {
    let may_hold_package = |folder: &PathBuf| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.') && !["target", "node_modules"].contains(&&*name)
    };
    let (mut folders, mut level) = (Vec::new(), vec![root.to_owned()]);
    for _ in 0..DEPTH {
        let next = level.iter().flat_map(|it| subfolders(it)).flatten().filter(may_hold_package);
        let next = next.collect();
        folders.append(&mut level);
        level = next;
    }
    [folders, level].concat()
}

/// A run that can be resumed or accepted stays until `keep` newer runs count against it. A debug run
/// counts only against other debug runs, and only while it can be resumed itself.
fn is_spared(old: &RunFolder, newer: &[RunFolder], keep: usize) -> bool {
    let counts = |run: &&RunFolder| !run.is_debug() || (old.is_debug() && run.is_worth_resuming());
    (old.pending_note().exists() || old.is_worth_resuming())
        && newer.iter().filter(counts).take(keep).count() < keep
}

/// How many pruned runs of this size may stay.
fn room(bytes: u64) -> usize {
    (MAX_BYTES / bytes.max(1)).clamp(1, MAX_RUNS) as usize
}

/// Moves the report and the journal, and returns their size.
fn move_files(from: &RunFolder, to: &RunFolder) -> io::Result<u64> {
    let journal = File::options().read(true).write(true).open(from.journal())?;
    if journal.metadata()?.len() > MAX_JOURNAL_BYTES {
        journal.set_len(BufReader::new(&journal).skip_until(b'\n')? as u64)?;
    }
    drop(journal);
    fs::create_dir_all(to.path())?;
    let mut bytes = 0;
    // The report goes first, so that a finished run never looks like a killed one.
    for path_in in [RunFolder::report, RunFolder::journal] {
        if let Ok(file) = fs::metadata(path_in(from)) {
            fs::rename(path_in(from), path_in(to))?;
            bytes += file.len();
        }
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::{thread, time::Duration};

    use super::*;

    fn leave(store: &RunStore, number: u32, report_bytes: u64, journal: &str) {
        let run = store.folder(&format!("20270102T101500.00{number}-1-a")).create().unwrap();
        fs::write(run.page(), "").unwrap();
        File::create(run.report()).unwrap().set_len(report_bytes).unwrap();
        fs::write(run.journal(), journal).unwrap();
    }

    #[test]
    fn pruning_spares_live_runs_and_other_suites() {
        let package = tempfile::tempdir().unwrap();
        let store = RunStore::of_package(package.path());
        let start = |suite| {
            thread::sleep(Duration::from_millis(2));
            let run = store.create(suite).unwrap();
            store.prune(suite, 2);
            run
        };
        let live = start("a");
        let [other, first, second, third] = ["b-a", "a", "a", "a"].map(|it| start(it).clone());
        let exists = [live.clone(), other, first, second, third].map(|run| run.path().exists());
        assert_eq!(exists, [true, true, false, true, true]);
    }

    #[test]
    fn a_pruned_run_keeps_its_report_and_a_short_journal() {
        let package = tempfile::tempdir().unwrap();
        let store = RunStore::of_package(package.path());
        leave(&store, 1, 10, "header\ntrial\n");
        leave(&store, 2, 10, &format!("header\n{}", "trial\n".repeat(200_000)));
        store.prune("a", 0);

        let runs = store.all();
        let journals = runs.iter().map(|run| fs::read_to_string(run.journal()).unwrap());
        assert_eq!(Vec::from_iter(journals), ["header\n", "header\ntrial\n"]);
        assert_eq!(runs[0].path().read_dir().unwrap().count(), 2);
        assert!(runs.iter().all(RunFolder::is_pruned) && store.of_suite("a").is_empty());
    }

    #[test]
    fn the_oldest_pruned_runs_are_deleted_past_the_limit() {
        let package = tempfile::tempdir().unwrap();
        let store = RunStore::of_package(package.path());
        (1..=3).for_each(|number| leave(&store, number, 10, ""));
        leave(&store, 4, MAX_BYTES / 2, "");
        store.prune("a", 0);
        let runs = store.all();
        assert_eq!(Vec::from_iter(runs.iter().map(|it| &it.name()[16..])), ["004-1-a", "003-1-a"]);
        assert_eq!([room(0), room(u64::MAX)], [1000, 1]);
    }
}
