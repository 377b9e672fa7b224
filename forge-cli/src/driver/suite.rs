//! The suites of a checkout, as cargo knows them.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use cargo_metadata::{Metadata, MetadataCommand, Target};
use forge_harness_core::git;

/// A cargo test target that is a suite.
#[derive(Clone)]
pub struct SuiteTarget {
    pub package: String,
    /// Its name as `cargo test --test` takes it.
    pub name: String,
    /// Its name as runs and the history have it.
    pub name_in_runs: String,
    /// The package's folder.
    pub root: PathBuf,
    /// The workspace's folder.
    pub workspace: PathBuf,
    /// The target folder of the user's checkout.
    pub users_target_dir: PathBuf,
    /// The target folder that a copy in a [`Worktree`](super::Worktree) is built in instead.
    pub(super) own_target_dir: Option<PathBuf>,
}

impl SuiteTarget {
    /// The suites of the workspace around `here`, or else of the one that `init` made in `here`.
    pub fn all(here: &Path) -> Result<Vec<Self>> {
        let made_by_init = ["evals", "agent-evals"].map(|name| here.join(name));
        let mut folders = here.ancestors().chain(made_by_init.iter().map(|it| &**it));
        let folder = folders.find(|folder| folder.join("Cargo.toml").is_file());
        let metadata = workspace_metadata(folder.unwrap_or(here), &[])?;
        let mut suites = Vec::new();
        for package in &metadata.packages {
            for target in package.targets.iter().filter(|target| target.is_test()) {
                if fs::read_to_string(&target.src_path).is_ok_and(|source| is_suite(&source)) {
                    suites.push(Self {
                        package: package.name.to_string(),
                        name: target.name.clone(),
                        name_in_runs: name_in_runs(target),
                        root: dunce::canonicalize(package.manifest_path.with_file_name(""))?,
                        workspace: dunce::canonicalize(&metadata.workspace_root)?,
                        users_target_dir: metadata.target_directory.clone().into(),
                        own_target_dir: None,
                    });
                }
            }
        }
        Ok(suites)
    }

    /// The one suite with this package and name, as far as they are given. Suites of the package
    /// around `here` take precedence.
    pub fn choose(here: &Path, package: Option<&str>, name: Option<&str>) -> Result<Self> {
        let mut suites = Self::all(here)?;
        suites.retain(|suite| {
            package.is_none_or(|it| it == suite.package) && name.is_none_or(|it| it == suite.name)
        });
        if let Some(root) = Self::package_around(here, &suites) {
            suites.retain(|suite| suite.root == root);
        }
        if suites.len() > 1 {
            let choices: Vec<_> = suites.iter().map(Self::arguments).collect();
            bail!("choose a suite:\n{}", choices.join("\n"));
        }
        suites.pop().context("found no such suite: a [[test]] that calls `forge_harness::main!()`")
    }

    /// The folder of the innermost package around `here` that has one of these suites.
    pub fn package_around<'a>(here: &'a Path, suites: &[Self]) -> Option<&'a Path> {
        here.ancestors().find(|folder| suites.iter().any(|suite| suite.root == *folder))
    }

    /// The arguments that select it on a command line.
    pub fn arguments(&self) -> String {
        format!("-p {} --test {}", self.package, self.name)
    }

    pub(super) fn cargo_test(&self, features: &str) -> Command {
        let mut cargo = cargo_test(&self.root, &self.package, &self.name, features);
        if let Some(folder) = &self.own_target_dir {
            cargo.arg("--target-dir").arg(folder).env("CARGO_BUILD_BUILD_DIR", folder);
        }
        cargo
    }
}

/// Whether a test target's source calls `forge_harness::main!`, by its path or after a `use`.
pub(super) fn is_suite(source: &str) -> bool {
    source.contains("forge_harness") && source.contains("main!")
}

/// The name that a test binary gives itself. It knows only its crate's name, in which dashes became
/// underscores, so it takes the spelling of its file or folder where that otherwise matches.
fn name_in_runs(target: &Target) -> String {
    let (path, krate) = (&target.src_path, target.name.replace('-', "_"));
    let names = [path.file_stem(), path.parent().and_then(|folder| folder.file_name())];
    let spelled = names.into_iter().flatten().find(|name| name.replace('-', "_") == krate);
    spelled.map_or(krate, Into::into)
}

fn cargo_in(folder: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(folder).stdin(Stdio::null());
    cargo
}

/// Describes the workspace around `folder`. Cargo is not given the `withheld` variables.
pub fn workspace_metadata(folder: &Path, withheld: &[&str]) -> Result<Metadata> {
    let mut cargo = cargo_in(folder);
    cargo.args(["metadata", "--no-deps", "--format-version=1"]);
    withheld.iter().fold(&mut cargo, Command::env_remove);
    Ok(MetadataCommand::parse(git::text(&mut cargo)?)?)
}

/// `cargo test` for one suite of the package in `folder`.
pub fn cargo_test(folder: &Path, package: &str, suite: &str, features: &str) -> Command {
    let mut cargo = cargo_in(folder);
    cargo.arg("test").arg(format!("--package={package}")).arg(format!("--test={suite}"));
    cargo.arg(format!("--features={features}"));
    cargo
}
