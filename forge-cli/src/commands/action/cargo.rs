//! The step `build`, and the environment in which cargo builds and runs a suite.

use std::{
    env,
    fs::{self, File},
    io,
    process::Command,
    time::SystemTime,
};

use anyhow::{Context, Result};
use forge_harness_core::redact;

use super::{
    checkout::JobCheckout,
    inputs::JobMode,
    plan::{JobKind, JobPlan},
    runner::{self, output, variable},
    scope::JobScope,
    secrets,
};
use crate::driver::{self, CommittedSuite};

/// With these a suite could set the action's outputs, or would repeat its summary and annotations.
const WITHHELD: [&str; 6] = [
    "GITHUB_ACTIONS",
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
];

/// Builds the suites with no key in reach of a build script. If one fails to build, the next step
/// reports that as its verdict.
pub fn build(plan: &JobPlan) -> Result<()> {
    let JobKind::Judge(scope) = &plan.job else { return Ok(()) };
    if variable("RESTORED").is_some() {
        touch_sources(scope)?;
    }
    // Cargo's and git's own keys may be needed to fetch dependencies.
    let fetches = |name: &str| {
        name.starts_with("CARGO_") || name.starts_with("GIT_") || name.ends_with("_PROXY")
    };
    let holds_key = |value: &str| redact(value) != value;
    let keys = env::vars_os().filter(|(name, value)| {
        holds_key(&value.to_string_lossy()) && !fetches(&name.to_string_lossy().to_uppercase())
    });
    let keys: Vec<_> = keys.map(|(name, _)| name).collect();
    let mut built = true;
    for suite in &scope.suites {
        let mut cargo = command(plan, scope, suite);
        keys.iter().fold(cargo.arg("--no-run"), Command::env_remove);
        built &= runner::without_commands(|| cargo.status()).is_ok_and(|status| status.success());
    }
    output("built", &built.to_string())
}

/// Makes cargo rebuild the sources. It compares modification times, and a restored build may be newer
/// than the checkout.
fn touch_sources(scope: &JobScope) -> Result<()> {
    let files = JobCheckout::open(&scope.root)?.paths("ls-files -z --recurse-submodules", &[])?;
    let now = SystemTime::now();
    for path in files.iter().map(|file| scope.root.join(file)) {
        if path.symlink_metadata().is_ok_and(|it| it.is_file() && !it.permissions().readonly()) {
            (File::options().write(true).open(&path))
                .and_then(|file| file.set_modified(now))
                .with_context(|| format!("can't mark {} as new", path.display()))?;
        }
    }
    Ok(())
}

fn command(plan: &JobPlan, scope: &JobScope, suite: &CommittedSuite) -> Command {
    let (root, features) = (scope.root.join(&suite.folder), &plan.inputs.features);
    let features = [&suite.features[..], features].concat().join(",");
    let mut cargo = driver::cargo::test(&root, &suite.package, &suite.name, &features);
    cargo.stderr(io::stdout());
    WITHHELD.iter().chain(&[secrets::INPUT]).fold(&mut cargo, Command::env_remove);
    cargo
}

/// The command that runs a suite as the plan says.
pub fn test(plan: &JobPlan, scope: &JobScope, suite: &CommittedSuite) -> Result<Command> {
    let mut cargo = command(plan, scope, suite);
    cargo.envs(secrets::given()?);
    // A run counts as the pull request's only if it is of the commit in `GITHUB_SHA`.
    cargo.envs(scope.merge.iter().map(|merge| ("GITHUB_SHA", merge)));
    match plan.inputs.mode {
        JobMode::Record => cargo.env("INSTA_UPDATE", "always"),
        _ => cargo.env("FORGE_BASE", plan.folder.base(suite)),
    };
    if let JobMode::Shard(shard) = plan.inputs.mode {
        cargo.env("FORGE_SHARD", shard.to_string());
    }
    if plan.replay {
        cargo.env("FORGE_CACHE", "replay");
    }
    // A package that names its own cache has committed recordings there.
    let settings =
        fs::read_to_string(scope.root.join(&suite.folder).join("forge.toml")).unwrap_or_default();
    let has_own = settings.parse().is_ok_and(|table: toml::Table| table.contains_key("cache_dir"));
    if !has_own && variable("FORGE_CACHE_DIR").is_none() {
        cargo.env("FORGE_CACHE_DIR", plan.folder.0.join("calls"));
    }
    if variable("FORGE_CLASSIFIER_CACHE_DIR").is_none() {
        cargo.env("FORGE_CLASSIFIER_CACHE_DIR", plan.folder.0.join("models"));
    }
    Ok(cargo)
}
