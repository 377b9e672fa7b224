//! The step `plan`, which decides what the job will do and names its caches.

use std::{fs, io, path::Path, process::Command};

use anyhow::{Context, Result};
use forge_harness_core::{Digest, redact, whole_file};
use serde::{Deserialize, Serialize};

use super::{
    api::LastRun,
    bar::Bar,
    event::WorkflowEvent,
    folder::JobFolder,
    inputs::{ActionInputs, JobMode, SECRETS_VARIABLE, suite_variables},
    runner::{self, output, required},
    scope::JobScope,
};
use crate::driver::{CommittedSuite, workspace_metadata};

const FILE: &str = "plan.json";

/// What the later steps do. Only this job reads it, so it has no format version.
#[derive(Debug, Serialize, Deserialize)]
pub struct JobPlan {
    pub inputs: ActionInputs,
    pub folder: JobFolder,
    pub pull_request: Option<u64>,
    /// Whether there are no keys, so that replies come from recordings and the cache alone.
    pub replay: bool,
    pub job: JobKind,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum JobKind {
    Judge(JobScope),
    /// Repeat the result of an earlier workflow run.
    Repeat(LastRun),
    /// Report why nothing can be judged.
    Refuse(String),
    /// Comment on what an earlier job found.
    Publish,
}

impl JobPlan {
    pub fn read(folder: &Path) -> Result<Self> {
        whole_file::read_json(folder.join(FILE)).context("can't read the plan")
    }

    /// Whether the base is sure to run, so that building it ahead and keeping that build pays. Beside a
    /// snapshot, a whole run builds it only if it has a doubt.
    pub fn needs_base(&self, suite: &CommittedSuite) -> bool {
        let is_shard = matches!(self.inputs.mode, JobMode::Shard(_));
        let runs_base = |bar: Bar| bar.snapshot.is_none() || (is_shard && !self.replay);
        Bar::read(&self.folder.base(suite)).is_ok_and(|bar| bar.commit.is_some() && runs_base(bar))
    }
}

pub fn run() -> Result<()> {
    let (inputs, event) = (ActionInputs::from_env()?, WorkflowEvent::read()?);
    let temp = required("RUNNER_TEMP")?;
    let folder = JobFolder(Path::new(&temp).join("forge-harness").join(&inputs.name));
    // An earlier use of the action in this job may have left its files.
    match fs::remove_dir_all(&folder.0) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
        _ => fs::create_dir_all(folder.artifact())?,
    }
    let (pull_request, replay) = (event.pull_request(), event.lacks_keys(&suite_variables()?));
    let mut plan =
        JobPlan { inputs, folder, pull_request, replay, job: JobKind::Refuse(String::new()) };
    plan.job = choose_job(&plan, event)
        .unwrap_or_else(|error| JobKind::Refuse(redact(&format!("{error:#}")).into()));
    whole_file::write_json(plan.folder.0.join(FILE), &plan)?;

    let ActionInputs { name, mode, .. } = &plan.inputs;
    let artifact = match mode {
        JobMode::Shard(shard) => format!("{name}.shard-{}", shard.to_string().replace('/', "-of-")),
        _ => name.clone(),
    };
    output("folder", &plan.folder.0.to_string_lossy())?;
    output("artifact", &artifact)?;
    output("attempt", &runner::attempt()?)?;
    match &plan.job {
        JobKind::Judge(scope) => name_caches(&plan, scope, &artifact),
        JobKind::Repeat(_) => output("unchanged", "true"),
        JobKind::Refuse(_) | JobKind::Publish => Ok(()),
    }
}

fn choose_job(plan: &JobPlan, mut event: WorkflowEvent) -> Result<JobKind> {
    if plan.inputs.mode == JobMode::Publish {
        return Ok(JobKind::Publish);
    }
    event.follow_base();
    match event.reworded().map(LastRun::on) {
        Some(Ok(Some(last))) => return Ok(JobKind::Repeat(last)),
        Some(Err(error)) => runner::log_refusal("no result is repeated", &error, "actions: read"),
        Some(Ok(None)) | None => {}
    }
    JobScope::new(&plan.inputs, &event, &plan.folder, plan.replay).map(JobKind::Judge)
}

/// Outputs the keys of the caches that the job uses.
fn name_caches(plan: &JobPlan, scope: &JobScope, artifact: &str) -> Result<()> {
    let inputs = &plan.inputs;
    if let Some(key) = &scope.key {
        output("verdicts", &format!("forge-verdicts.{}.{key}.", inputs.name))?;
    }
    if inputs.mode == JobMode::Merge {
        return Ok(());
    }
    if let Some((folder, digest)) = build_cache(inputs, scope) {
        // An earlier step that has built there may have had keys.
        if !Path::new(&folder).join("debug").exists() {
            output("target", &folder)?;
            output("build", &format!("forge-build.{}.{digest}", inputs.name))?;
        }
        if scope.suites.iter().any(|suite| plan.needs_base(suite)) {
            output("bases", &format!("forge-bases.{}.{digest}", inputs.name))?;
        }
    }
    // A shard's artifact is named by the whole run's and a dot, so a dot can't end this prefix.
    output("recordings", &format!("forge-recordings.{artifact}+"))?;
    output("calls", &format!("forge-calls.{artifact}."))
}

/// The target folder of the first compiled suite's workspace, and a digest of what decides how its dependencies
/// are built. `None` if cargo can't read the package, which the build will report.
fn build_cache(inputs: &ActionInputs, scope: &JobScope) -> Option<(String, Digest)> {
    let package = scope.root.join(&scope.suites.iter().find(|it| !it.is_file())?.folder);
    let metadata = workspace_metadata(&package, &[SECRETS_VARIABLE]).ok()?;
    let mut rustc = Command::new("rustc");
    let rustc =
        rustc.arg("-vV").current_dir(&package).env_remove(SECRETS_VARIABLE).output().ok()?;
    let files = [metadata.workspace_root.join("Cargo.lock").into(), package.join("Cargo.toml")];
    let start = Digest::of(rustc.stdout).and(inputs.features.join(","));
    let digest = files.iter().fold(start, |all, file| all.and(fs::read(file).unwrap_or_default()));
    Some((metadata.target_directory.into(), digest))
}
