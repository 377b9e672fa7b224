//! The first step: what the job will do, and under which cache keys.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use forge_harness_core::redact;
use serde::{Deserialize, Serialize};

use super::{
    cargo::BuildCache,
    event::Event,
    inputs::{Inputs, Work},
    last_run::LastRun,
    runner::{self, output, required},
    secrets,
    suites::Suite,
    survey::{Survey, survey},
};

const FILE: &str = "plan.json";
/// In a shard's artifact, the digest of its inputs.
pub const KEY: &str = "inputs.key";
/// In a shard's artifact, the name of the branch whose bar it was held to.
pub const BASE_BRANCH: &str = "base-branch.txt";

/// What the later steps do. It lives no longer than its job.
#[derive(Debug, Serialize, Deserialize)]
pub struct Plan {
    pub inputs: Inputs,
    /// Where the action keeps its files.
    pub folder: PathBuf,
    pub pull_request: Option<u64>,
    /// Whether model calls come from the cache alone.
    pub replay: bool,
    pub job: Job,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Job {
    Judge(Survey),
    /// Give the result of an earlier run.
    Repeat(LastRun),
    /// Say why nothing can be judged.
    Refuse(String),
    /// Tell what an earlier job found.
    Publish,
}

impl Plan {
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join(FILE)).context("can't read the plan")?)?)
    }

    /// The base branch's bar, as `FORGE_BASE` takes it.
    pub fn base(&self, suite: &Suite) -> PathBuf {
        self.folder.join("base").join(suite.slug())
    }

    /// The folder that is the job's artifact.
    pub fn reports(&self) -> PathBuf {
        self.folder.join("reports")
    }

    /// The run that is uploaded.
    pub fn report(&self, suite: &Suite) -> PathBuf {
        self.reports().join(suite.slug())
    }

    /// The run whose verdict stands for these inputs.
    pub fn kept(&self, suite: &Suite) -> PathBuf {
        self.folder.join("kept").join(suite.slug())
    }

    /// Where the shards' artifacts were downloaded to.
    pub fn shards(&self) -> PathBuf {
        self.folder.with_extension("shards")
    }
}

pub fn run() -> Result<()> {
    let (inputs, event) = (Inputs::from_env()?, Event::read()?);
    let folder = Path::new(&required("RUNNER_TEMP")?).join("forge-harness").join(&inputs.name);
    // An earlier use in this job must not speak for this one.
    match fs::remove_dir_all(&folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
        _ => fs::create_dir_all(folder.join("reports"))?,
    }
    let (pull_request, replay) =
        (event.pull_request(), event.lacks_keys(&secrets::with_environment()?));
    let mut plan = Plan { inputs, folder, pull_request, replay, job: Job::Refuse(String::new()) };
    plan.job = choose_job(&plan, event)
        .unwrap_or_else(|error| Job::Refuse(redact(&format!("{error:#}")).into()));
    fs::write(plan.folder.join(FILE), serde_json::to_vec(&plan)?)?;

    let Inputs { name, work, .. } = &plan.inputs;
    let artifact = match work {
        Work::Shard(shard) => format!("{name}.shard-{}", shard.to_string().replace('/', "-of-")),
        _ => name.clone(),
    };
    output("folder", &plan.folder.to_string_lossy())?;
    output("artifact", &artifact)?;
    output("attempt", &runner::attempt()?)?;
    match &plan.job {
        Job::Judge(survey) => name_caches(&plan.inputs, survey, &artifact),
        Job::Repeat(_) => output("unchanged", "true"),
        Job::Refuse(_) | Job::Publish => Ok(()),
    }
}

fn choose_job(plan: &Plan, mut event: Event) -> Result<Job> {
    if plan.inputs.work == Work::Publish {
        return Ok(Job::Publish);
    }
    event.follow_base();
    match event.reworded().map(LastRun::on) {
        Some(Ok(Some(last))) => return Ok(Job::Repeat(last)),
        Some(Err(error)) => runner::refused("no result is repeated", &error, "actions: read"),
        Some(Ok(None)) | None => {}
    }
    survey(plan, &event).map(Job::Judge)
}

/// Outputs the keys of the caches that the job uses.
fn name_caches(inputs: &Inputs, survey: &Survey, artifact: &str) -> Result<()> {
    if let Some(key) = &survey.key {
        output("verdicts", &format!("forge-verdicts.{}.{key}.", inputs.name))?;
    }
    if inputs.work == Work::Merge {
        return Ok(());
    }
    if let Some(BuildCache { folder, digest }) = BuildCache::of(inputs, survey) {
        output("target", &folder.to_string_lossy())?;
        output("build", &format!("forge-build.{}.{digest}", inputs.name))?;
    }
    output("calls", &format!("forge-calls.{artifact}."))
}
