//! A worker's configuration: the repos that it runs, and the settings that no job may choose.

use std::{
    collections::BTreeMap,
    fs,
    path::{self, Component, Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use forge_harness_store::loops::{LoopLimits, optional_duration};
use serde::Deserialize;

use super::{
    process::JobOptions,
    remote::{RemoteUrl, without_credentials},
    request::{BranchName, PlainName},
};

const DEFAULT_LEASE: Duration = Duration::from_secs(60);
/// Heartbeats are stored to the second.
const MIN_LEASE: Duration = Duration::from_secs(2);
const MAX_LEASE: Duration = Duration::from_secs(24 * 3600);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(5);
const DEFAULT_STEP_TIME: Duration = Duration::from_secs(2 * 3600);

/// A worker's TOML file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorkerConfig {
    #[serde(default, with = "optional_duration")]
    lease: Option<Duration>,
    #[serde(default)]
    pub(super) repos: BTreeMap<PlainName, RepoConfig>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RepoConfig {
    pub url: RemoteUrl,
    /// The branches that a job may start from, besides the default one.
    #[serde(default)]
    bases: Vec<String>,
    /// The folder of the repo in which the loop runs.
    #[serde(default)]
    pub path: PathBuf,
    #[serde(default)]
    features: Vec<String>,
    proposer_model: Option<String>,
    proposer_command: Option<String>,
    #[serde(default)]
    pub limits: LoopLimits,
    #[serde(default, with = "optional_duration")]
    step_time: Option<Duration>,
}

impl WorkerConfig {
    /// Reads and validates the file. `check_proposer` fails if a repo's options give no proposer.
    pub fn read(file: &Path, check_proposer: fn(JobOptions) -> Result<()>) -> Result<Self> {
        let read = || {
            let text = fs::read_to_string(file)?;
            // The parser's own message would quote the line, which may hold a URL's password.
            let mut config: Self = toml::from_str(&text).map_err(|error| {
                let before = text.get(..error.span().map_or(0, |span| span.start));
                let line = before.unwrap_or_default().split('\n').count();
                anyhow!("line {line}: {}", without_credentials(error.message()))
            })?;
            ensure!(!config.repos.is_empty(), "it lists no repo; add [repos.NAME] with a `url`");
            let is_sane = (MIN_LEASE..=MAX_LEASE).contains(&config.lease());
            ensure!(is_sane, "`lease` must be from 2s to 24h");
            for (name, repo) in &mut config.repos {
                repo.validate(check_proposer).with_context(|| format!("[repos.{name}]"))?;
                repo.url.make_absolute(&path::absolute(file)?.with_file_name(""));
            }
            Ok(config)
        };
        read().with_context(|| format!("can't use the configuration {}", file.display()))
    }

    /// How long a worker may go without a heartbeat before its job is given to another.
    pub(super) fn lease(&self) -> Duration {
        self.lease.unwrap_or(DEFAULT_LEASE)
    }

    /// The time between two heartbeats, and between two polls of the queues.
    pub(super) fn poll_interval(&self) -> Duration {
        (self.lease() / 12).min(MAX_POLL_INTERVAL)
    }
}

impl RepoConfig {
    fn validate(&self, check_proposer: fn(JobOptions) -> Result<()>) -> Result<()> {
        let url = self.url.expose();
        ensure!(!url.is_empty() && url.trim() == url, "`url` is empty, or has spaces around it");
        let is_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        ensure!(self.path.components().all(is_inside), "`path` must be a folder inside the repo");
        for base in &self.bases {
            let example = base.strip_suffix('*').map_or(base.clone(), |start| format!("{start}x"));
            ensure!(
                example.parse::<BranchName>().is_ok(),
                "`bases` has `{base}`; expected a branch's name, or its start and a `*`"
            );
        }
        let is_amount = |dollars: f64| dollars.is_finite() && dollars >= 0.0;
        ensure!(self.limits.dollars.is_none_or(is_amount), "`limits.dollars` is no amount");
        ensure!(
            self.proposer_model.is_none() || self.proposer_command.is_none(),
            "give `proposer_model` or `proposer_command`, not both"
        );
        check_proposer(self.job_options())
            .map_err(|error| anyhow!(error.to_string().replace("--proposer-", "proposer_")))
    }

    /// The longest that the build, a batch of trials or a proposal may take.
    pub fn step_time(&self) -> Duration {
        self.step_time.unwrap_or(DEFAULT_STEP_TIME)
    }

    pub fn allows(&self, base: &str) -> bool {
        self.bases.iter().any(|listed| match listed.strip_suffix('*') {
            Some(start) => base.starts_with(start),
            None => base == listed,
        })
    }

    pub fn job_options(&self) -> JobOptions {
        JobOptions {
            features: self.features.join(","),
            proposer_model: self.proposer_model.clone(),
            proposer_command: self.proposer_command.clone(),
            ..JobOptions::default()
        }
    }
}
