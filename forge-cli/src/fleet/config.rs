//! A worker's configuration: the repos that it runs, and all about them that a job may not say.

use std::{
    collections::BTreeMap,
    fs,
    path::{self, Component, Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::{
    Branch, Name, Request,
    remote::{Remote, without_credentials},
};
use crate::improve::{Assignment, Limits, Options, history::spoken};

const LEASE: Duration = Duration::from_secs(60);
/// Heartbeats are stored to the second.
const SHORTEST_LEASE: Duration = Duration::from_secs(2);
const LONGEST_LEASE: Duration = Duration::from_secs(24 * 3600);
const LONGEST_BEAT: Duration = Duration::from_secs(5);
const STEP_TIME: Duration = Duration::from_secs(2 * 3600);

/// What a worker's TOML file says.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default, with = "spoken")]
    lease: Option<Duration>,
    #[serde(default)]
    pub(super) repos: BTreeMap<Name, Repo>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Repo {
    pub url: Remote,
    /// The branches that a job may start from, besides the default one.
    #[serde(default)]
    bases: Vec<String>,
    /// Where in it the loop runs.
    #[serde(default)]
    pub path: PathBuf,
    #[serde(default)]
    features: Vec<String>,
    proposer_model: Option<String>,
    proposer_command: Option<String>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default, with = "spoken")]
    step_time: Option<Duration>,
}

impl Config {
    /// Reads and checks the file.
    pub fn read(file: &Path) -> Result<Self> {
        let read = || {
            let text = fs::read_to_string(file)?;
            // The parser's own rendering would quote the line, with a URL's password.
            let mut config: Self = toml::from_str(&text).map_err(|error| {
                let before = text.get(..error.span().map_or(0, |span| span.start));
                let line = before.unwrap_or_default().split('\n').count();
                anyhow!("line {line}: {}", without_credentials(error.message()))
            })?;
            ensure!(!config.repos.is_empty(), "it lists no repo; add [repos.NAME] with a `url`");
            let is_sane = (SHORTEST_LEASE..=LONGEST_LEASE).contains(&config.lease());
            ensure!(is_sane, "`lease` must be from 2s to 24h");
            for (name, repo) in &mut config.repos {
                repo.check().with_context(|| format!("[repos.{name}]"))?;
                repo.url.anchor(&path::absolute(file)?.with_file_name(""));
            }
            Ok(config)
        };
        read().with_context(|| format!("can't use the configuration {}", file.display()))
    }

    /// How long a worker may be silent before its job is given to another.
    pub(super) fn lease(&self) -> Duration {
        self.lease.unwrap_or(LEASE)
    }

    /// The time between two heartbeats, and between two looks at the queues.
    pub(super) fn beat(&self) -> Duration {
        (self.lease() / 12).min(LONGEST_BEAT)
    }
}

impl Repo {
    fn check(&self) -> Result<()> {
        let url = self.url.expose();
        ensure!(!url.is_empty() && url.trim() == url, "`url` is empty, or has spaces around it");
        let is_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        ensure!(self.path.components().all(is_inside), "`path` must be a folder inside the repo");
        for base in &self.bases {
            let example = base.strip_suffix('*').map_or(base.clone(), |start| format!("{start}x"));
            ensure!(
                example.parse::<Branch>().is_ok(),
                "`bases` has `{base}`; expected a branch's name, or its start and a `*`"
            );
        }
        let is_amount = |dollars: f64| dollars.is_finite() && dollars >= 0.0;
        ensure!(self.limits.dollars.is_none_or(is_amount), "`limits.dollars` is no amount");
        ensure!(
            self.proposer_model.is_none() || self.proposer_command.is_none(),
            "give `proposer_model` or `proposer_command`, not both"
        );
        Assignment::check_proposer(&self.options(&Request::default()))
            .map_err(|error| anyhow!(error.to_string().replace("--proposer-", "proposer_")))
    }

    /// The longest that its build, a batch of trials or a proposal may take.
    pub fn step_time(&self) -> Duration {
        self.step_time.unwrap_or(STEP_TIME)
    }

    pub fn allows(&self, base: &str) -> bool {
        self.bases.iter().any(|listed| match listed.strip_suffix('*') {
            Some(start) => base.starts_with(start),
            None => base == listed,
        })
    }

    pub fn options(&self, request: &Request) -> Options {
        Options {
            package: request.package.as_deref().map(Into::into),
            test: request.suite.as_deref().map(Into::into),
            features: self.features.join(","),
            proposer_model: self.proposer_model.clone(),
            proposer_command: self.proposer_command.clone(),
            ..Options::default()
        }
    }
}
