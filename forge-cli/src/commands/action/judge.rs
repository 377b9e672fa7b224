//! Has cargo build and run the suites, in the steps `build` and `judge`.

use std::{
    env,
    fs::{self, File},
    io,
    path::Path,
    process::Command,
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use forge_harness_core::{Digest, redact};
use forge_harness_gate::{Reason, Verdict};
use forge_harness_store::{
    report::Report,
    run::{RunFolder, RunStore},
    shards::merge,
    view::{html::Transcripts, terminal},
};
use walkdir::WalkDir;

use super::{
    checkout::JobCheckout,
    folder::{ArtifactIndex, BASE_BRANCH, IndexedSuite, KEY, ORIGIN},
    inputs::{JobMode, SECRETS_VARIABLE, secrets},
    plan::{JobKind, JobPlan},
    runner::{self, output, required, variable},
    scope::JobScope,
};
use crate::driver::{CommittedSuite, cargo_test};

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
        let mut cargo = cargo_command(plan, scope, suite);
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

fn cargo_command(plan: &JobPlan, scope: &JobScope, suite: &CommittedSuite) -> Command {
    let (root, features) = (scope.root.join(&suite.folder), &plan.inputs.features);
    let features = [&suite.features[..], features].concat().join(",");
    let mut cargo = cargo_test(&root, &suite.package, &suite.name, &features);
    cargo.stderr(io::stdout());
    WITHHELD.iter().chain(&[SECRETS_VARIABLE]).fold(&mut cargo, Command::env_remove);
    cargo
}

/// The command that runs a suite as the plan says.
fn run_command(plan: &JobPlan, scope: &JobScope, suite: &CommittedSuite) -> Result<Command> {
    let mut cargo = cargo_command(plan, scope, suite);
    cargo.envs(secrets()?);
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

/// Leaves a run's folder for every suite, even for one that fails to build.
pub fn run(plan: &JobPlan) -> Result<()> {
    let index = match &plan.job {
        JobKind::Judge(scope) => judge(plan, scope)?,
        JobKind::Repeat(last) => ArtifactIndex::Repeated(*last),
        JobKind::Refuse(why) => ArtifactIndex::Refused(why.clone()),
        JobKind::Publish => return Ok(()),
    };
    index.write(&plan.folder.artifact())
}

fn judge(plan: &JobPlan, scope: &JobScope) -> Result<ArtifactIndex> {
    let is_shard = matches!(plan.inputs.mode, JobMode::Shard(_));
    if is_shard {
        fs::write(plan.folder.artifact().join(KEY), scope.key.as_deref().unwrap_or("none"))?;
        fs::write(plan.folder.artifact().join(BASE_BRANCH), &scope.base_branch)?;
    }
    let (mut suites, mut ran, mut kept) = (Vec::new(), false, false);
    for suite in &scope.suites {
        let (folder, earlier) = (plan.folder.uploaded(suite), plan.folder.kept(suite));
        let entry = IndexedSuite { name: suite.name.clone(), slug: suite.slug() };
        if earlier.read_report().is_ok() {
            println!("{suite}: an earlier run had the same inputs, and its verdict stands");
            // Of a sharded run, the job that merges the shards reports the kept verdict.
            if !is_shard {
                copy_run(&earlier, &folder)?;
                suites.push(entry);
            }
            continue;
        }
        suites.push(entry);
        ran = true;
        let judged = match plan.inputs.mode {
            JobMode::Merge => merge_shards(plan, suite),
            _ => runner::without_commands(|| test(plan, scope, suite)),
        };
        let report =
            judged.unwrap_or_else(|error| Report::invalid(&suite.name, format!("{error:#}")));
        if report.run.is_none() {
            fs::create_dir_all(folder.path())?;
            folder.save_report(&report, Transcripts::None)?;
        }
        if scope.key.is_some() && !is_shard && is_reusable(&report) {
            copy_run(&folder, &earlier)?;
            fs::write(earlier.path().join(ORIGIN), required("GITHUB_RUN_ID")?)?;
            kept = true;
        }
    }
    output("verdicts", &kept.to_string())?;
    let [calls, models] =
        ["calls", "models"].map(|name| digest_of_listing(&plan.folder.0.join(name)));
    output("calls", &(ran && !plan.replay && calls.is_some()).to_string())?;
    models.iter().try_for_each(|digest| output("models", &format!("forge-models.{digest}")))?;
    Ok(ArtifactIndex::Judged { suites, notices: scope.notices.clone(), replay: plan.replay })
}

/// Whether a verdict may be reused, because a second run could differ only by chance. The cause of an
/// agent that never answers may be a secret or a service, which the key of the inputs leaves out.
fn is_reusable(report: &Report) -> bool {
    let is_silent = report.grounds.iter().any(|why| matches!(why, Reason::DeadAgent { .. }));
    report.verdict != Verdict::Invalid && !is_silent
}

fn test(plan: &JobPlan, scope: &JobScope, suite: &CommittedSuite) -> Result<Report> {
    let copy = plan.folder.base(suite).with_added_extension("json");
    let status = run_command(plan, scope, suite)?.env("FORGE_REPORT", &copy).status();
    let status = status.context("can't run cargo")?;
    ensure!(
        copy.exists(),
        "the suite did not build, or ended without a report ({status}); see the log"
    );
    let report = Report::read(&copy).context("can't read the suite's report")?;
    let verdict = report.verdict;
    ensure!(
        status.code() == Some(verdict.exit_code().into()),
        "the suite said {verdict}, but ended with {status}"
    );
    let Some(id) = &report.run else { return Ok(report) };

    // Cargo's own settings can set variables too, so the report has to show what was asked for.
    let shard = if let JobMode::Shard(shard) = plan.inputs.mode { Some(shard) } else { None };
    ensure!(
        report.shard == shard && (shard.is_some() || !report.partial),
        "the suite ran other cases than were asked for"
    );
    let held = report.departures.is_some() || plan.inputs.mode == JobMode::Record;
    ensure!(held, "the suite was not held to the base branch");
    let run = RunStore::of_package(&scope.root.join(&suite.folder)).folder(id);
    copy_run(&run, &plan.folder.uploaded(suite))?;
    Ok(report)
}

fn merge_shards(plan: &JobPlan, suite: &CommittedSuite) -> Result<Report> {
    let downloads = plan.folder.shards();
    let mut shards = Vec::new();
    if downloads.exists() {
        let all = RunFolder::under(&downloads, RunFolder::is_shard)?;
        shards.extend(all.iter().filter(|it| it.name() == suite.slug()).map(|it| it.path().into()));
    }
    let (folder, mut report) = merge(&suite.name, &shards, &plan.folder.0)?;
    if report.verdict != Verdict::Invalid && report.departures.is_none() {
        report = Report::invalid(&suite.name, "the shards were not held to the base branch".into());
    }
    print!("{}", terminal::render(&report, false));
    copy_run(&RunFolder::at(folder), &plan.folder.uploaded(suite))?;
    Ok(report)
}

/// Copies only the run's own files, which are redacted. Its subfolders hold what agents wrote, and that
/// may include keys.
fn copy_run(from: &RunFolder, to: &RunFolder) -> Result<()> {
    let (from, to) = (from.path(), to.path());
    let copy = || -> io::Result<()> {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            if entry.file_type()?.is_file() {
                fs::copy(entry.path(), to.join(entry.file_name()))?;
            }
        }
        Ok(())
    };
    copy().with_context(|| format!("can't copy the run in {}", from.display()))
}

/// A digest of the names and sizes of the files under `folder`, if it has any.
fn digest_of_listing(folder: &Path) -> Option<Digest> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    let mut files = entries.filter(|entry| entry.file_type().is_file()).peekable();
    files.peek()?;
    Some(files.fold(Digest::default(), |digest, file| {
        let size = file.metadata().map_or(0, |file| file.len());
        let name = file.path().strip_prefix(folder).unwrap_or(file.path()).as_os_str();
        digest.and(name.as_encoded_bytes()).and(size.to_le_bytes())
    }))
}
