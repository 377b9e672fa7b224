//! The suites of a checkout: those that cargo knows, and those that are files.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail};
use cargo_metadata::{Metadata, MetadataCommand, Target};
use forge_harness_core::git;
use forge_harness_store::{escape, run::RunStore};

use crate::file_suite::{FOLDERS, SuiteFile, names_of};

/// A cargo test target that is a suite, or a suite's file.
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
    /// Its path from the workspace, if it is a file.
    pub file: Option<String>,
    /// The target folder of the user's checkout. A file has none, and uses its folder of runs.
    pub users_target_dir: PathBuf,
    /// The target folder that a copy in a [`Worktree`](super::Worktree) is built in instead.
    pub(super) own_target_dir: Option<PathBuf>,
}

impl SuiteTarget {
    /// The suites of the workspace around `here`, or else of one in its `evals`, and the files there.
    pub fn all(here: &Path) -> Result<Vec<Self>> {
        let files = SuiteFile::around(here)?.0.into_iter().map(Self::of_file);
        let below = FOLDERS.map(|name| here.join(name));
        let mut folders = here.ancestors().chain(below.iter().map(|it| &**it));
        let compiled = folders.find(|it| it.join("Cargo.toml").is_file()).map(Self::of_workspace);
        match compiled {
            // Files need no cargo, even in a project that has some Rust.
            Some(Err(error)) if files.len() == 0 => Err(error),
            compiled => Ok(compiled.into_iter().flatten().flatten().chain(files).collect()),
        }
    }

    pub fn of_file(suite: SuiteFile) -> Self {
        let ((package, name), root) = (names_of(&suite.file), suite.root());
        Self {
            package,
            name: name.into(),
            name_in_runs: name.into(),
            users_target_dir: RunStore::of_package(&root).path().into(),
            root,
            workspace: suite.workspace,
            file: Some(suite.file),
            own_target_dir: None,
        }
    }

    fn of_workspace(folder: &Path) -> Result<Vec<Self>> {
        let metadata = workspace_metadata(folder, &[])?;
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
                        file: None,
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
        if let Some(path) = name.map(Path::new).filter(|name| SuiteFile::is_path(name)) {
            return SuiteFile::at(&here.join(path)).map(Self::of_file);
        }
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
        suites.pop().context("found no such suite: a file in evals/, or a [[test]] that calls `forge_harness::main!()`")
    }

    /// The folder of the innermost package around `here` that has one of these suites.
    pub fn package_around<'a>(here: &'a Path, suites: &[Self]) -> Option<&'a Path> {
        here.ancestors().find(|folder| suites.iter().any(|suite| suite.root == *folder))
    }

    /// The arguments that select it on a command line.
    pub fn arguments(&self) -> String {
        match &self.file {
            Some(file) => format!("--test {}", escape::shell_word(file)),
            None => format!("-p {} --test {}", self.package, self.name),
        }
    }

    /// The command line with which a user runs it.
    #[cfg(feature = "team")]
    pub fn command_line(&self) -> String {
        forge_harness_store::report::run_command(
            &self.file.as_deref().map_or(self.arguments(), |it| escape::shell_word(it).into()),
        )
    }

    /// Where its file is, if it is one.
    pub(super) fn as_file(&self) -> Option<SuiteFile> {
        Some(SuiteFile { workspace: self.workspace.clone(), file: self.file.clone()? })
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
