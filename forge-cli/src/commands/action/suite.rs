//! The commands that build and run a suite, and the step `build`.

use std::{
    env,
    fs::{self, File},
    io,
    process::{Command, Stdio},
    time::SystemTime,
};

use anyhow::{Context, Result};
use forge_harness::plan::{self, Plan, Work};
use forge_harness_core::redact;

use super::{
    checkout::JobCheckout,
    inputs::{JobMode, SECRETS_VARIABLE, secrets},
    plan::{JobKind, JobPlan},
    runner::{self, output, variable},
    scope::JobScope,
};
use crate::driver::CommittedSuite;

/// With these a suite could set the action's outputs, or would repeat its summary and annotations.
const WITHHELD: [&str; 6] = [
    "GITHUB_ACTIONS",
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
];

/// Builds the suites and their bases with no key in reach of a build script. If one fails to build, the next step
/// reports that as its verdict.
pub fn build(plan: &JobPlan) -> Result<()> {
    let JobKind::Judge(scope) = &plan.job else { return Ok(()) };
    if variable("RESTORED").is_some() {
        touch_sources(scope)?;
    }
    let succeeds = |cargo: &mut Command| {
        keys_in_environment().iter().fold(&mut *cargo, Command::env_remove);
        runner::without_commands(|| cargo.status()).is_ok_and(|status| status.success())
    };
    let (mut built, mut bases) = (true, Vec::new());
    let base_plan = plan.folder.0.join("build-base.json");
    Plan::write(Work::BuildBase, &base_plan)?;
    for suite in &scope.suites {
        let cargo = || in_job(suite.cargo_test(&scope.root, &plan.inputs.features));
        built &= suite.is_file() || succeeds(cargo().arg("--no-run"));
        if built && plan.needs_base(suite) {
            let mut command = suite_command(plan, scope, suite)?;
            // A suite that is too old to know plans only lists its tests.
            bases.push(succeeds(command.arg("--list").env(plan::VARIABLE, &base_plan)));
        }
    }
    // A suite with a `#[baseline]` may have built none.
    let has_bases = plan.folder.base_builds().exists() && bases.iter().all(|built| *built);
    output("bases", &has_bases.to_string())?;
    output("built", &built.to_string())
}

/// The names of the job's variables that hold a key, but for cargo's and git's own, which may be
/// needed to fetch dependencies.
fn keys_in_environment() -> Vec<String> {
    let fetches = |name: &str| {
        name.starts_with("CARGO_") || name.starts_with("GIT_") || name.ends_with("_PROXY")
    };
    let holds_key = |value: &str| redact(value) != value;
    let keys = env::vars_os().filter(|(_, value)| holds_key(&value.to_string_lossy()));
    let names = keys.map(|(name, _)| name.to_string_lossy().into_owned());
    names.filter(|name| !fetches(&name.to_uppercase())).collect()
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

fn in_job(mut command: Command) -> Command {
    command.stdin(Stdio::null()).stderr(io::stdout());
    WITHHELD.iter().chain(&[SECRETS_VARIABLE]).fold(&mut command, Command::env_remove);
    command
}

/// The command that runs a suite with its keys. If it builds a base, it does that without them.
pub fn run_command(plan: &JobPlan, scope: &JobScope, suite: &CommittedSuite) -> Result<Command> {
    let (mut command, secrets) = (suite_command(plan, scope, suite)?, secrets()?);
    let mut keys = keys_in_environment();
    keys.extend(secrets.keys().cloned().chain(variable("FORGE_WITHHELD")));
    command.envs(secrets).env("FORGE_WITHHELD", keys.join(","));
    Ok(command)
}

/// The command that runs a suite as the plan says, without the `secrets`.
fn suite_command(plan: &JobPlan, scope: &JobScope, suite: &CommittedSuite) -> io::Result<Command> {
    let mut command = in_job(suite.command(&scope.root, &plan.inputs.features)?);
    // A run counts as the pull request's only if it is of the commit in `GITHUB_SHA`.
    command.envs(scope.merge.iter().map(|merge| ("GITHUB_SHA", merge)));
    match plan.inputs.mode {
        JobMode::Record => command.env("INSTA_UPDATE", "always").env("FORGE_AGAINST", "off"),
        _ => command.env("FORGE_BASE", plan.folder.base(suite)),
    };
    if let JobMode::Shard(shard) = plan.inputs.mode {
        command.env("FORGE_SHARD", shard.to_string());
    }
    if plan.replay {
        command.env("FORGE_CACHE", "replay");
    }
    // A package that names its own cache has committed replies there.
    let settings =
        fs::read_to_string(scope.root.join(&suite.folder).join("forge.toml")).unwrap_or_default();
    let has_own = settings.parse().is_ok_and(|table: toml::Table| table.contains_key("cache_dir"));
    if !has_own && variable("FORGE_CACHE_DIR").is_none() {
        command.env("FORGE_CACHE_DIR", plan.folder.0.join("calls"));
    }
    let folders = [
        ("FORGE_CLASSIFIER_CACHE_DIR", plan.folder.0.join("models")),
        ("FORGE_RECORDINGS_DIR", plan.folder.0.join("recordings")),
        ("FORGE_BASE_DIR", plan.folder.base_builds()),
    ];
    command.envs(folders.into_iter().filter(|(name, _)| variable(name).is_none()));
    Ok(command)
}
