//! A run's folder in `.forge/runs`.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process,
    time::SystemTime,
};

use forge_harness_core::whole_file;

use crate::journal::{Journal, Outcome};

/// Held while a run goes on, so that no other prunes it.
const LOCK: &str = ".lock";
const COMPLETE: &str = ".complete";
/// What agents and tasks printed.
pub const OUTPUT: &str = "output.log";
/// The name of the journal in a run's folder.
pub const JOURNAL: &str = "journal.jsonl";
/// The name of the report in a run's folder.
pub const REPORT: &str = "report.json";

pub struct RunFolder {
    /// The start time, the process and the suite: `20270102T101500.123-4711-support`.
    pub id: String,
    pub path: PathBuf,
    _lock: File,
}

impl RunFolder {
    /// Makes a folder for a new run of `suite`.
    pub fn create(store: &Path, suite: &str) -> io::Result<Self> {
        let runs = store.join("runs");
        let now = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let id = format!("{}-{}-{suite}", now.replace(['-', ':', 'Z'], ""), process::id());
        let path = runs.join(&id);
        fs::create_dir_all(&path)?;
        let lock = File::create(path.join(LOCK))?;
        lock.lock()?;
        let ignore = store.join(".gitignore");
        if !ignore.exists() {
            whole_file::write(ignore, "*\n")?;
        }
        Ok(Self { id, path, _lock: lock })
    }

    /// Notes that every trial that the run needed was measured.
    pub fn complete(&self) -> io::Result<()> {
        fs::write(self.path.join(COMPLETE), "")
    }

    pub fn journal(&self) -> PathBuf {
        self.path.join(JOURNAL)
    }

    pub fn report(&self) -> PathBuf {
        self.path.join(REPORT)
    }

    pub fn output(&self) -> PathBuf {
        self.path.join(OUTPUT)
    }
}

/// An earlier run's folder, which this process does not hold.
pub struct PastRun {
    pub id: String,
    pub path: PathBuf,
}

impl PastRun {
    /// The runs of `suite` that got as far as a journal, the newest first.
    pub fn all(store: &Path, suite: &str) -> Vec<Self> {
        let runs = store.join("runs");
        let ids = ids_of(&runs, suite).unwrap_or_default().into_iter().rev();
        let has_journal =
            |run: &Self| run.path.join(JOURNAL).metadata().is_ok_and(|it| it.len() > 0);
        ids.map(|id| Self { path: runs.join(&id), id }).filter(has_journal).collect()
    }

    pub fn open(self) -> io::Result<RunFolder> {
        let Self { id, path } = self;
        let lock = File::create(path.join(LOCK))?;
        lock.try_lock().map_err(|_| io::Error::other(format!("the run {id} is still going on")))?;
        Ok(RunFolder { id, path, _lock: lock })
    }

    pub fn journal(&self) -> io::Result<Journal> {
        Journal::open(&self.path.join(JOURNAL))
    }

    pub fn is_complete(&self) -> bool {
        self.path.join(COMPLETE).exists()
    }

    /// Whether it is unfinished, and has a trial that need not be run again.
    pub fn is_worth_resuming(&self) -> bool {
        let has_trial = |journal: Journal| {
            journal.header.rescored.is_none()
                && journal.map_while(Result::ok).any(|(_, trial)| trial.outcome != Outcome::Error)
        };
        !self.is_complete() && self.journal().is_ok_and(has_trial)
    }
}

/// Whether a process is still at work on the run in `folder`.
pub fn is_going_on(folder: &Path) -> bool {
    File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

/// Oldest first.
fn ids_of(runs: &Path, suite: &str) -> io::Result<Vec<String>> {
    let names = fs::read_dir(runs)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let mut ids: Vec<_> = names.filter(|id| id.splitn(3, '-').nth(2) == Some(suite)).collect();
    ids.sort();
    Ok(ids)
}
