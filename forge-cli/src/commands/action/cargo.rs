//! Building and starting a suite.

use std::{
    env,
    fs::{self, File},
    io,
    path::PathBuf,
    process::{Command, Stdio},
    time::SystemTime,
};

use anyhow::{Context, Result};
use forge_harness_core::{Digest, redact};
use serde::Deserialize;

use super::{
    git::Git,
    inputs::{Inputs, Work},
    plan::{Job, Plan},
    runner::{self, output, variable},
    secrets,
    suites::Suite,
    survey::Survey,
};

/// Through these a suite would speak for the action, or the action twice.
const WITHHELD: [&str; 6] = [
    "GITHUB_ACTIONS",
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
];

/// Cargo's target folder, where it is the action's to keep.
pub struct BuildCache {
    pub folder: PathBuf,
    /// Of what decides how the dependencies are built.
    pub digest: Digest,
}

#[derive(Deserialize)]
struct Metadata {
    target_directory: PathBuf,
    workspace_root: PathBuf,
}

impl BuildCache {
    /// That of the first suite's workspace. `None` if an earlier step has built there, perhaps with
    /// keys, or if cargo can't read the package, which the build will tell.
    pub fn of(inputs: &Inputs, survey: &Survey) -> Option<Self> {
        let package = survey.root.join(&survey.suites.first()?.folder);
        let ask = |program, words: &str| {
            let mut command = Command::new(program);
            command.args(words.split(' ')).current_dir(&package).env_remove(secrets::INPUT);
            Some(command.output().ok()?.stdout)
        };
        let Metadata { target_directory: folder, workspace_root } =
            serde_json::from_slice(&ask("cargo", "metadata --no-deps --format-version=1")?).ok()?;
        let files = [workspace_root.join("Cargo.lock"), package.join("Cargo.toml")];
        let start = Digest::of(ask("rustc", "-vV")?).and(inputs.features.join(","));
        let digest =
            files.iter().fold(start, |digest, file| digest.and(fs::read(file).unwrap_or_default()));
        (!folder.join("debug").exists()).then_some(Self { folder, digest })
    }
}

/// The step that builds the suites with no key in reach of a build script. A suite that fails here
/// is left to the next step, which gives it its verdict.
pub fn build(plan: &Plan) -> Result<()> {
    let Job::Judge(survey) = &plan.job else { return Ok(()) };
    if variable("RESTORED").is_some() {
        touch_sources(survey)?;
    }
    // Those of cargo and git may be needed to fetch.
    let fetches = |name: &str| {
        name.starts_with("CARGO_") || name.starts_with("GIT_") || name.ends_with("_PROXY")
    };
    let holds_key = |value: &str| redact(value) != value;
    let keys = env::vars_os().filter(|(name, value)| {
        holds_key(&value.to_string_lossy()) && !fetches(&name.to_string_lossy().to_uppercase())
    });
    let keys: Vec<_> = keys.map(|(name, _)| name).collect();
    let mut built = true;
    for suite in &survey.suites {
        let mut cargo = command(plan, survey, suite);
        keys.iter().fold(cargo.arg("--no-run"), Command::env_remove);
        built &= runner::without_commands(|| cargo.status()).is_ok_and(|status| status.success());
    }
    output("built", &built.to_string())
}

/// Cargo goes by a file's time, and a build from the cache may be younger than the checkout.
fn touch_sources(survey: &Survey) -> Result<()> {
    let files = Git::open(&survey.root)?.paths(["ls-files", "-z", "--recurse-submodules"])?;
    let now = SystemTime::now();
    for path in files.iter().map(|file| survey.root.join(file)) {
        if path.symlink_metadata().is_ok_and(|it| it.is_file() && !it.permissions().readonly()) {
            (File::options().write(true).open(&path))
                .and_then(|file| file.set_modified(now))
                .with_context(|| format!("can't mark {} as new", path.display()))?;
        }
    }
    Ok(())
}

fn command(plan: &Plan, survey: &Survey, suite: &Suite) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(survey.root.join(&suite.folder)).stdin(Stdio::null()).stderr(io::stdout());
    cargo.args([
        "test",
        &format!("--package={}", suite.package),
        &format!("--test={}", suite.name),
    ]);
    let features = suite.features.iter().chain(&plan.inputs.features);
    cargo.args(features.map(|feature| format!("--features={feature}")));
    WITHHELD.iter().chain(&[secrets::INPUT]).fold(&mut cargo, Command::env_remove);
    cargo
}

/// The command that runs a suite as the plan says.
pub fn test(plan: &Plan, survey: &Survey, suite: &Suite) -> Result<Command> {
    let mut cargo = command(plan, survey, suite);
    cargo.envs(secrets::given()?);
    // The run is the pull request's only if it is of the commit that GitHub names.
    cargo.envs(survey.merge.iter().map(|merge| ("GITHUB_SHA", merge)));
    match plan.inputs.work {
        Work::Record => cargo.env("INSTA_UPDATE", "always"),
        _ => cargo.env("FORGE_BASE", plan.base(suite)),
    };
    if let Work::Shard(shard) = plan.inputs.work {
        cargo.env("FORGE_SHARD", shard.to_string());
    }
    if plan.replay {
        cargo.env("FORGE_CACHE", "replay");
    }
    // A package that names its own cache has committed recordings there.
    let settings =
        fs::read_to_string(survey.root.join(&suite.folder).join("forge.toml")).unwrap_or_default();
    let has_own = settings.parse().is_ok_and(|table: toml::Table| table.contains_key("cache_dir"));
    if !has_own && variable("FORGE_CACHE_DIR").is_none() {
        cargo.env("FORGE_CACHE_DIR", plan.folder.join("calls"));
    }
    if variable("FORGE_CLASSIFIER_CACHE_DIR").is_none() {
        cargo.env("FORGE_CLASSIFIER_CACHE_DIR", plan.folder.join("models"));
    }
    Ok(cargo)
}
