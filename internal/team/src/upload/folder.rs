//! Finds the folders of runs and improve loops, and reads each as an upload.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use forge_harness_core::{Digest, Spend};
use forge_harness_store::{
    journal::{Journal, JournalHeader},
    loops::History,
    report::Report,
    run::RunFolder,
    view::html::Transcripts,
};

use super::{LocalRepo, LoopUpload, RunKind, RunPage, RunUpload, Upload, UploadBody};
use crate::time;

/// The folder that a run or an improve loop writes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutputFolder {
    /// A run's folder.
    Run(RunFolder),
    /// A loop's folder.
    Loop(PathBuf),
}

impl OutputFolder {
    /// The folders of a repository's runs, pruned ones included, oldest first; then of its loops.
    pub fn all(repo: &LocalRepo) -> Result<Vec<Self>> {
        let mut folders: Vec<_> =
            repo.run_stores().flat_map(|it| it.all()).map(Self::Run).collect();
        folders.sort_by_cached_key(Self::name);
        if repo.git_folder.is_some() {
            folders.extend(History::folders(&repo.root)?.into_iter().map(Self::Loop));
        }
        Ok(folders)
    }

    /// The folder's path.
    pub fn path(&self) -> &Path {
        match self {
            Self::Run(folder) => folder.path(),
            Self::Loop(path) => path,
        }
    }

    /// The folder's name. Unless the folder is a copy, that is the id of the run or the loop.
    pub fn name(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// A digest of file sizes and times that changes whenever the upload would. `None` if there is
    /// nothing to upload, as when a run ended before it wrote its journal.
    pub(crate) fn stamp(&self) -> Option<Digest> {
        let of = |name| {
            let file = fs::metadata(self.path().join(name)).ok().filter(|file| file.len() > 0)?;
            Some(Digest::of_stamp(&file))
        };
        match self {
            Self::Run(_) => of(RunFolder::REPORT).or_else(|| of(RunFolder::JOURNAL)),
            Self::Loop(_) => History::FILES.into_iter().filter_map(of).reduce(Digest::join),
        }
    }

    /// Whether there is something to upload. A run in progress is not ready; a loop in progress is.
    pub fn is_ready(&self) -> bool {
        self.stamp().is_some() && !matches!(self, Self::Run(folder) if folder.is_going_on())
    }

    /// Reads the folder as a run or a loop of `repo`.
    pub fn read(&self, repo: &LocalRepo) -> Result<Upload> {
        let content = match self {
            Self::Run(folder) => match folder.read_report() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    UploadBody::Run(Box::new(unfinished_run(folder)?))
                }
                read => {
                    let report =
                        read.with_context(|| format!("can't read its {}", RunFolder::REPORT))?;
                    let journal = Some(folder.journal()).filter(|path| path.exists());
                    return from_report(report, journal.as_deref(), repo);
                }
            },
            Self::Loop(folder) => {
                let history = History::read(folder)?.context("it is no loop's folder")?;
                UploadBody::Loop(Box::new(LoopUpload { history, spend: History::spend(folder)? }))
            }
        };
        Ok(Upload { repo: repo.name.clone(), content })
    }
}

/// The upload of a finished run of `repo`. Without the run's journal, it has no transcripts.
pub fn from_report(report: Report, journal: Option<&Path>, repo: &LocalRepo) -> Result<Upload> {
    ensure!(report.compared.is_none(), "it is a comparison, and no run");
    let id = report.run.as_deref().context("it could not start, so there is nothing to keep")?;
    let header = journal.map(Journal::open).transpose()?.map(|journal| journal.header);
    let started = header.as_ref().map(|it| time::millis(it.started)).or_else(|| time::from_id(id));
    let started = started.with_context(|| format!("`{id}` is no run's id"))?;
    let mut trials = Vec::new();
    journal.map_or(Transcripts::None, Transcripts::Of).select(&report, |case, line| {
        trials.push((case, line.into()));
        Ok(())
    })?;
    let commit = report.checkout.as_ref().and_then(|checkout| repo.commit(&checkout.commit));
    let (committed, subject) = commit.unzip();
    let kind = run_kind(&report, header.as_ref());
    let code = tested_code(&report, header.as_ref()).unwrap_or(Digest::of(id));
    let page = RunPage { report, trials };
    let run = RunUpload { started, kind, code, committed, subject, page };
    Ok(Upload { repo: repo.name.clone(), content: UploadBody::Run(Box::new(run)) })
}

fn run_kind(report: &Report, header: Option<&JournalHeader>) -> RunKind {
    let is_cached = report.spend.is_some_and(|spend| spend.calls == 0 && spend.cached_calls > 0);
    if report.shard.is_some() {
        RunKind::Shard
    } else if is_cached || header.is_some_and(|header| header.rescored.is_some()) {
        RunKind::Replayed
    } else if report.partial {
        RunKind::Partial
    } else {
        RunKind::Whole
    }
}

/// A digest of the commit, agent, environment and spec that a run tested. `None` if any is unknown.
fn tested_code(report: &Report, header: Option<&JournalHeader>) -> Option<Digest> {
    let checkout = report.checkout.as_ref().filter(|it| !it.dirty)?;
    let commit = Digest::of(checkout.merge.as_ref().unwrap_or(&checkout.commit));
    let agent = commit.and(report.candidate.name.as_deref()?).join(checkout.surroundings);
    Some(agent.join(header?.inputs.spec.unwrap_or_default()))
}

/// A run that was killed has no report, but its spend still counts.
fn unfinished_run(folder: &RunFolder) -> Result<RunUpload> {
    let journal = folder.open_journal()?;
    let JournalHeader { run, suite, started, .. } = journal.header.clone();
    let mut report = Report::invalid(&suite, "the run did not finish".into());
    for entry in journal {
        let spends = report.spend.into_iter().chain(entry?.1.spend);
        report.spend = spends.max_by_key(|spend: &Spend| spend.calls);
    }
    report.package = enclosing_package(folder.path()).unwrap_or_default();
    let code = Digest::of(&run);
    report.run = Some(run);
    let (started, page) = (time::millis(started), RunPage { report, trials: Vec::new() });
    Ok(RunUpload { started, kind: RunKind::Unfinished, code, committed: None, subject: None, page })
}

fn enclosing_package(folder: &Path) -> Option<String> {
    let manifest = folder.ancestors().find_map(|it| fs::read_to_string(it.join("Cargo.toml")).ok());
    let manifest: toml::Table = manifest?.parse().ok()?;
    Some(manifest.get("package")?.get("name")?.as_str()?.into())
}
