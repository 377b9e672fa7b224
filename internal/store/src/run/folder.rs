//! The files in a run's folder.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    ops::Deref,
    panic,
    path::{Path, PathBuf},
    thread,
};

use forge_harness_core::whole_file;

use super::RunId;
use crate::{
    journal::{Journal, Outcome},
    report::Report,
    view::{
        self,
        html::{self, Transcripts},
    },
};

/// The folder in `.forge` that keeps the reports and journals of pruned runs.
pub(super) const PRUNED: &str = "pruned";
const COMPLETE: &str = ".complete";

/// A folder with a run's files: in a package's `.forge`, or a copy such as a download from CI.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RunFolder(PathBuf);

impl RunFolder {
    /// The file name of the journal.
    pub const JOURNAL: &str = "journal.jsonl";
    /// The file name of the report.
    pub const REPORT: &str = "report.json";

    /// The folder at `path`, which need not exist.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The folders in or under `folder` for which `is_wanted` holds, sorted by path.
    pub fn under(folder: &Path, is_wanted: fn(&Self) -> bool) -> io::Result<Vec<Self>> {
        if is_wanted(&Self::at(folder)) {
            return Ok(vec![Self::at(folder)]);
        }
        let mut runs = Vec::new();
        // The journals that `improve` keeps in `.git` belong to no run.
        for inner in subfolders(folder)?.iter().filter(|inner| !inner.ends_with(".git")) {
            runs.extend(Self::under(inner, is_wanted)?);
        }
        Ok(runs)
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The folder's name. That is the run's id, unless the folder is a renamed copy.
    pub fn name(&self) -> &str {
        self.0.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    /// The [`name`](Self::name), if it is an id.
    pub fn id(&self) -> Option<RunId> {
        self.name().parse().ok()
    }

    /// The path of the journal.
    pub fn journal(&self) -> PathBuf {
        self.0.join(Self::JOURNAL)
    }

    /// The path of the report as JSON.
    pub fn report(&self) -> PathBuf {
        self.0.join(Self::REPORT)
    }

    /// The path of the report as HTML.
    pub fn page(&self) -> PathBuf {
        self.0.join("report.html")
    }

    /// The path of what agents and tasks printed.
    pub fn output(&self) -> PathBuf {
        self.0.join("output.log")
    }

    pub(crate) fn shard_note(&self) -> PathBuf {
        self.0.join("shard.json")
    }

    pub(super) fn pending_note(&self) -> PathBuf {
        self.0.join("pending.json")
    }

    pub(super) fn lock_file(&self) -> PathBuf {
        self.0.join(".lock")
    }

    /// Opens the journal.
    pub fn open_journal(&self) -> io::Result<Journal> {
        Journal::open(&self.journal())
    }

    /// Reads the report.
    pub fn read_report(&self) -> io::Result<Report> {
        Report::read(&self.report())
    }

    /// Writes `report` in every format. The JSON appears last, since it marks the run as finished.
    pub fn save_report(&self, report: &Report, transcripts: Transcripts<'_>) -> io::Result<()> {
        whole_file::write_with(self.report(), |json| {
            let mut json_file = *json.get_ref();
            thread::scope(|scope| {
                // Serializing is most of the work, so it runs in parallel, and only once.
                let writing = scope.spawn(|| report.write_json(json).and_then(|()| json.flush()));
                whole_file::write(self.0.join("report.md"), view::markdown::render(report))?;
                #[cfg(feature = "junit")]
                whole_file::write_with(self.0.join("junit.xml"), |file| {
                    view::junit::write(report, file)
                })?;
                whole_file::write_with(self.page(), |page| {
                    html::write_with(report, transcripts, page, |out| {
                        writing.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?;
                        json_file.rewind()?;
                        io::copy(&mut json_file, out).map(drop)
                    })
                })
            })
        })
    }

    /// Records that every trial that the run needed was measured, so that it is not resumed.
    pub fn mark_complete(&self) -> io::Result<()> {
        fs::write(self.0.join(COMPLETE), "")
    }

    /// Whether [`mark_complete`](Self::mark_complete) was called.
    pub fn is_complete(&self) -> bool {
        self.0.join(COMPLETE).exists()
    }

    /// Whether the run wrote a report. One that stopped early does too, unless it was killed.
    pub fn is_finished(&self) -> bool {
        self.report().is_file()
    }

    /// Whether the run got as far as writing its journal's header.
    pub fn has_journal(&self) -> bool {
        self.journal().metadata().is_ok_and(|journal| journal.len() > 0)
    }

    /// Whether there is a report or a journal, which tells a run's folder from any other.
    pub fn has_files(&self) -> bool {
        self.is_finished() || self.journal().is_file()
    }

    /// Whether this is the finished run of a shard.
    pub fn is_shard(&self) -> bool {
        self.shard_note().is_file()
    }

    /// Whether only the report and the journal are left. A long journal has lost its trials.
    pub fn is_pruned(&self) -> bool {
        self.0.parent().is_some_and(|parent| parent.ends_with(Path::new(".forge").join(PRUNED)))
    }

    /// Whether a process holds the run's lock.
    pub fn is_going_on(&self) -> bool {
        File::open(self.lock_file()).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    /// Whether the run is incomplete, and has a trial that would not have to run again.
    pub fn is_worth_resuming(&self) -> bool {
        let has_trial = |journal: Journal| {
            journal.header.rescored.is_none()
                && journal.map_while(Result::ok).any(|(_, trial)| trial.outcome != Outcome::Error)
        };
        !self.is_complete() && self.open_journal().is_ok_and(has_trial)
    }

    pub(super) fn is_debug(&self) -> bool {
        self.open_journal().is_ok_and(|journal| journal.header.debug)
    }

    /// Takes the lock of an earlier run, to resume or rescore it.
    pub fn lock(self) -> io::Result<LockedRun> {
        let lock = File::create(self.lock_file())?;
        let busy = |_| io::Error::other(format!("the run {} is still going on", self.name()));
        lock.try_lock().map_err(busy)?;
        Ok(LockedRun { folder: self, _lock: lock })
    }

    /// Makes the folder of a new run.
    pub(super) fn create(self) -> io::Result<LockedRun> {
        fs::create_dir_all(&self.0)?;
        let lock = File::create(self.lock_file())?;
        // This waits, since `is_going_on` in another process takes the lock for a moment.
        lock.lock()?;
        Ok(LockedRun { folder: self, _lock: lock })
    }
}

/// A run's folder that no other process can prune or resume until this is dropped.
#[derive(Debug)]
pub struct LockedRun {
    folder: RunFolder,
    _lock: File,
}

impl Deref for LockedRun {
    type Target = RunFolder;

    fn deref(&self) -> &RunFolder {
        &self.folder
    }
}

/// The folders directly in `folder`, sorted. Links are not followed.
pub(super) fn subfolders(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).map_err(|why| unreadable(folder, why))?.flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut folders: Vec<_> = folders.map(|entry| entry.path()).collect();
    folders.sort();
    Ok(folders)
}

pub(super) fn unreadable(path: &Path, why: io::Error) -> io::Error {
    io::Error::new(why.kind(), format!("can't read {}: {why}", path.display()))
}
