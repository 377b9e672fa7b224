//! From the folder that a run or a loop left to its parcel.

use std::{
    fs, io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use forge_harness_core::{Digest, Spend};
use forge_harness_store::{
    journal::{Header, Journal},
    report::{Report, html::Transcripts},
    runs::{JOURNAL, REPORT, is_going_on},
};

use super::{Content, LoopParcel, Page, Parcel, Repo, RunKind, RunParcel};
use crate::improve::History;

/// What a run or a loop left on disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Folder {
    /// A run's.
    Run(PathBuf),
    /// A loop's.
    Loop(PathBuf),
}

impl Folder {
    /// Where it is.
    pub fn path(&self) -> &Path {
        let (Self::Run(path) | Self::Loop(path)) = self;
        path
    }

    /// Its name, which is the id of the run or the loop unless it is a copy.
    pub fn name(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// Changes whenever its parcel would. `None` where there is nothing to keep, as of a run that
    /// ended before its journal began.
    pub fn stamp(&self) -> Option<Digest> {
        let of = |name| {
            let file = fs::metadata(self.path().join(name)).ok().filter(|file| file.len() > 0)?;
            Some(Digest::of_stamp(&file))
        };
        match self {
            Self::Run(_) => of(REPORT).or_else(|| of(JOURNAL)),
            Self::Loop(_) => History::FILES.into_iter().filter_map(of).reduce(Digest::join),
        }
    }

    /// Whether it has something to keep, and is no run that is still going on.
    pub fn is_ready(&self) -> bool {
        self.stamp().is_some() && !matches!(self, Self::Run(path) if is_going_on(path))
    }

    /// Reads it, as a run or a loop of `repo`.
    pub fn parcel(&self, repo: &Repo) -> Result<Parcel> {
        match self {
            Self::Run(folder) => {
                let journal = Some(folder.join(JOURNAL)).filter(|path| path.exists());
                match Report::read(&folder.join(REPORT)) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {
                        unfinished(folder, repo)
                    }
                    read => {
                        let report = read.with_context(|| format!("can't read its {REPORT}"))?;
                        Parcel::of_run(report, journal.as_deref(), repo)
                    }
                }
            }
            Self::Loop(folder) => {
                let history = History::read(folder)?.context("it is no loop's folder")?;
                let spend = History::spend(folder)?;
                let content = Content::Loop(Box::new(LoopParcel { history, spend }));
                Ok(Parcel { repo: repo.name.clone(), content })
            }
        }
    }
}

impl Parcel {
    /// The parcel of a finished run of `repo`. Without its journal, it has no transcripts.
    pub fn of_run(report: Report, journal: Option<&Path>, repo: &Repo) -> Result<Self> {
        ensure!(report.compared.is_none(), "it is a comparison, and no run");
        let id =
            report.run.as_deref().context("it could not start, so there is nothing to keep")?;
        let header = journal.map(Journal::open).transpose()?.map(|journal| journal.header);
        let started = header.as_ref().map(|header| millis(header.started)).or_else(|| time_in(id));
        let started = started.with_context(|| format!("`{id}` is no run's id"))?;
        let mut trials = Vec::new();
        journal.map_or(Transcripts::None, Transcripts::Of).select(&report, |case, line| {
            trials.push((case, line.into()));
            Ok(())
        })?;
        let commit = report.checkout.as_ref().and_then(|checkout| repo.commit(&checkout.commit));
        let run = RunParcel {
            started,
            kind: kind(&report, header.as_ref()),
            code: code(&report, header.as_ref()).unwrap_or(Digest::of(id)),
            committed: commit.as_ref().map(|commit| commit.time),
            subject: commit.map(|commit| commit.subject),
            page: Page { report, trials },
        };
        Ok(Self { repo: repo.name.clone(), content: Content::Run(Box::new(run)) })
    }
}

fn kind(report: &Report, header: Option<&Header>) -> RunKind {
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

/// What a run tested, if that can be told.
fn code(report: &Report, header: Option<&Header>) -> Option<Digest> {
    let checkout = report.checkout.as_ref().filter(|it| !it.dirty)?;
    let commit = Digest::of(checkout.merge.as_ref().unwrap_or(&checkout.commit));
    let agent = commit.and(report.candidate.name.as_deref()?).join(checkout.surroundings);
    Some(agent.join(header?.inputs.spec.unwrap_or_default()))
}

/// A run that was killed has no report, but it did spend.
fn unfinished(folder: &Path, repo: &Repo) -> Result<Parcel> {
    let journal = Journal::open(&folder.join(JOURNAL))?;
    let Header { run, suite, started, .. } = journal.header.clone();
    let mut report = Report::invalid(&suite, "the run did not finish".into());
    for entry in journal {
        let spends = report.spend.into_iter().chain(entry?.1.spend);
        report.spend = spends.max_by_key(|spend: &Spend| spend.calls);
    }
    report.package = package_around(folder).unwrap_or_default();
    let code = Digest::of(&run);
    report.run = Some(run);
    let run = RunParcel {
        started: millis(started),
        kind: RunKind::Unfinished,
        code,
        committed: None,
        subject: None,
        page: Page { report, trials: Vec::new() },
    };
    Ok(Parcel { repo: repo.name.clone(), content: Content::Run(Box::new(run)) })
}

fn package_around(folder: &Path) -> Option<String> {
    let manifest = folder.ancestors().find_map(|it| fs::read_to_string(it.join("Cargo.toml")).ok());
    let manifest: toml::Table = manifest?.parse().ok()?;
    Some(manifest.get("package")?.get("name")?.as_str()?.into())
}

/// In milliseconds since 1970.
pub(super) fn millis(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    since.as_millis().try_into().unwrap_or(i64::MAX)
}

/// The time that starts the id of a run or a loop, such as `20270102T101500.123`.
pub(super) fn time_in(id: &str) -> Option<i64> {
    let [year, month, day_and_hour, minute, second] =
        [0..4, 4..6, 6..11, 11..13, 13..19].map(|part| id.get(part));
    let text = format!("{}-{}-{}:{}:{}Z", year?, month?, day_and_hour?, minute?, second?);
    humantime::parse_rfc3339(&text).ok().map(millis)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_tells_its_time() {
        assert_eq!(time_in("19700102T000001.002-47-a"), Some(86_401_002));
        assert_eq!(["", "plan", "猫猫猫猫猫猫猫猫"].map(time_in), [None; 3]);
    }
}
