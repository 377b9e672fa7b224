//! Which recording a run goes by.

use std::{io::Write, path::PathBuf, sync::Arc};

use forge_harness_base::Repository;
use forge_harness_core::Digest;
use forge_harness_gate::TrialId;
use forge_harness_store::{
    recording::{self, RecordedCase, Recording, RecordingFolder, RecordingHeader},
    snapshot::RECORDING_EXTENSION,
};
use tempfile::NamedTempFile;

use super::{request::RunRequest, snapshots::Snapshots};
use crate::{
    run::RecordedTrials,
    suite::{Package, Settings, SuiteCase},
};

/// The folder of a suite's recordings that are not in git.
pub fn folder(package: &Package, settings: &Settings, request: &RunRequest) -> RecordingFolder {
    let shared = package.root.join(&settings.run.recordings_dir);
    let shard = request.slice.as_ref().map(|slice| slice.shard);
    RecordingFolder::new(&shared, package.name, package.suite(), shard)
}

/// What identifies the agent at a commit. Committing a snapshot leaves that the same.
pub fn files_of(repository: &Repository, commit: &str) -> Option<Digest> {
    repository.files_digest(commit, &["snap", RECORDING_EXTENSION]).ok()
}

/// Where a recording comes from, the best first.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// A run on the very files of the commit.
    SameFiles,
    /// It is in the commit, beside the snapshot.
    Committed,
    /// A run on other files, whose agent may or may not be the same.
    OtherFiles,
}

/// The recording that is most likely to be of the agent at some commit.
pub struct FoundRecording {
    pub recording: Arc<Recording>,
    pub source: Source,
    pub path: PathBuf,
    /// The copy that is read of a committed one.
    _copy: Option<NamedTempFile>,
}

impl FoundRecording {
    /// The one for `commit`, or outside git the newest. A committed one is read from that commit,
    /// so that a change can't bring its own.
    pub fn find(folder: &RecordingFolder, package: &Package, commit: &str) -> Option<Self> {
        let (repository, kept) = (Repository::around(&package.root), folder.list());
        let open = |path: PathBuf, source, _copy| {
            Some(Self { recording: Recording::open(&path).ok()?.into(), source, path, _copy })
        };
        let first = |source, fits: &dyn Fn(&RecordingHeader) -> bool| {
            let mut fitting = kept.iter().filter(|(_, header)| fits(header));
            fitting.find_map(|(path, _)| open(path.clone(), source, None))
        };
        let Some(repository) = repository else { return first(Source::OtherFiles, &|_| true) };
        // What git tracks may have come with the change, and so say anything of itself.
        let is_local = |(path, _): &&(PathBuf, _)| !repository.tracks(&path.with_file_name(""));
        let files = kept.first().filter(is_local).and_then(|_| files_of(&repository, commit));
        let committed = || {
            let text = repository.read(commit, &package.committed_recording())?;
            let mut copy = NamedTempFile::new().ok()?;
            writeln!(copy, "{text}").ok()?;
            open(copy.path().into(), Source::Committed, Some(copy))
        };
        let is_earlier = |header: &RecordingHeader| {
            header.commit.as_ref().is_some_and(|own| repository.is_ancestor(own, commit))
        };
        (first(Source::SameFiles, &|header| files.is_some() && header.files == files))
            .or_else(committed)
            .or_else(|| first(Source::OtherFiles, &is_earlier))
            .or_else(|| first(Source::OtherFiles, &|_| true))
    }

    /// Its trials of a case, unless they are too old or of an agent that had another bar to reach.
    pub fn case(
        &self,
        id: &str,
        snapshots: &Snapshots,
        settings: &Settings,
    ) -> Option<RecordedCase> {
        let bar = recording::bar(snapshots.case(id).map(|line| &line.candidate));
        let is_usable =
            |it: &RecordedCase| it.bars.contains(&bar) && it.age() < settings.run.recordings_expiry;
        self.recording.case(id).filter(is_usable)
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        match &self.recording.header.commit {
            Some(commit) => format!("the recording of {commit:.7}"),
            None => "the snapshot's recording".into(),
        }
    }
}

/// Feeds each replay the recording's trial of the same number.
pub fn by_number(recording: Arc<Recording>, cases: &[Arc<SuiteCase>]) -> RecordedTrials {
    let cases = cases.to_vec();
    Arc::new(move |TrialId { case, number, .. }| {
        recording.case(&cases[case].id)?.trials.into_iter().nth(number as usize)
    })
}
