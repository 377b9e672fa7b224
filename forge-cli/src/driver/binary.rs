//! Builds a suite's test binary, and hands it plans.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    future::ready,
    io,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use cargo_metadata::{Message, camino::Utf8Path};
use forge_harness::plan::{self, Plan, Work};
use forge_harness_core::git::REPOSITORY_VARIABLES;
use forge_harness_store::loops::files::PLAN;

use super::SuiteTarget;

/// A suite that is built, and can be started any number of times without cargo.
pub struct TestBinary {
    /// The program, and its first arguments.
    words: Vec<OsString>,
    /// The package's folder, in which it runs.
    pub root: PathBuf,
    /// The environment that `cargo test` gives it, including `[env]` of cargo's configuration.
    variables: BTreeMap<String, String>,
    /// The canonical path of every file that was compiled into it from a local package.
    sources: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    #[error("can't run cargo")]
    Io(#[from] io::Error),
    #[error("cargo can't get the suite's dependencies")]
    Dependencies,
    #[error("the suite does not build")]
    Compilation,
    #[error("cargo named no test binary")]
    NoBinary,
    /// It was built, but failed to start. This holds its standard error.
    #[error("cargo: {0}")]
    Start(String),
    #[error("the suite's forge-harness is older than this command")]
    Outdated,
}

impl TestBinary {
    /// Builds a suite, with the compiler's messages on standard error.
    pub fn build(suite: &SuiteTarget, features: &str) -> Result<Self, BuildError> {
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        runtime.block_on(Self::build_with(suite, features, |mut cargo| ready(cargo.output())))
    }

    /// [`build`](Self::build), for a caller that has its own way to `run` cargo, so that it can
    /// cancel the build or hide its messages.
    pub async fn build_with<F: Future<Output = io::Result<Output>>>(
        suite: &SuiteTarget,
        features: &str,
        run: impl Fn(Command) -> F,
    ) -> Result<Self, BuildError> {
        let root = suite.root.clone();
        if let Some(command) = suite.as_file().map(|file| file.command()).transpose()? {
            let words = [command.get_program()].into_iter().chain(command.get_args());
            let words = words.map(Into::into).collect();
            return Ok(Self { words, root, variables: BTreeMap::new(), sources: Vec::new() });
        }
        let mut cargo = suite.cargo_test(features);
        cargo.args(["--no-run", "--message-format=json-render-diagnostics"]);
        cargo.stderr(Stdio::inherit());
        let (path, sources) = binary_and_sources(&run(cargo).await?, &suite.workspace)?;

        // Only cargo knows which variables it gives a test, so it starts the binary this once.
        let plan = tempfile::NamedTempFile::new()?;
        Plan::write(Work::Variables, plan.path())?;
        let mut cargo = suite.cargo_test(features);
        cargo.args(["--quiet", "--", "--list"]).env(plan::VARIABLE, plan.path());
        let Output { status, stdout, stderr } = run(cargo).await?;
        if !status.success() {
            return Err(BuildError::Start(String::from_utf8_lossy(&stderr).trim().into()));
        }
        let printed = String::from_utf8_lossy(&stdout);
        let variables = serde_json::from_str(printed.lines().last().unwrap_or_default())
            .map_err(|_| BuildError::Outdated)?;
        Ok(Self { words: vec![path.into()], root, variables, sources })
    }

    /// Writes a plan of `work` to `folder`, and returns the command that follows it. The results go
    /// to that folder too.
    pub fn command(&self, work: Work, folder: &Path) -> io::Result<Command> {
        let plan = folder.join(PLAN);
        fs::create_dir_all(folder)?;
        Plan::write(work, &plan)?;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command.current_dir(&self.root).envs(&self.variables).env(plan::VARIABLE, plan);
        REPOSITORY_VARIABLES.iter().fold(&mut command, Command::env_remove);
        // A binary that is too old to know plans would otherwise pay for a whole run.
        command.arg("--list");
        Ok(command)
    }

    /// Whether the file with this canonical path was compiled into it.
    pub fn includes(&self, file: &Path) -> bool {
        self.sources.iter().any(|source| source == file)
    }
}

fn binary_and_sources(
    build: &Output,
    workspace: &Path,
) -> Result<(PathBuf, Vec<PathBuf>), BuildError> {
    let (mut binary, mut sources, mut failure) = (None, Vec::new(), BuildError::Dependencies);
    for message in Message::parse_stream(&*build.stdout).flatten() {
        match message {
            Message::CompilerArtifact(artifact) => {
                if artifact.package_id.repr.starts_with("path+") {
                    let listed = artifact.filenames.iter().flat_map(|file| sources_of(file));
                    sources.extend(listed.flat_map(|it| dunce::canonicalize(workspace.join(it))));
                }
                if artifact.target.is_test() {
                    binary = artifact.executable;
                }
            }
            // Cargo sends this only if it got as far as compiling.
            Message::BuildFinished(_) => failure = BuildError::Compilation,
            _ => {}
        }
    }
    if !build.status.success() {
        return Err(failure);
    }
    Ok((binary.ok_or(BuildError::NoBinary)?.into(), sources))
}

/// The files that the dep-info file beside an artifact lists.
fn sources_of(artifact: &Utf8Path) -> Vec<String> {
    let stem = artifact.file_stem().unwrap_or_default();
    let names = [stem, stem.strip_prefix("lib").unwrap_or(stem)];
    let read = |name| fs::read_to_string(artifact.with_file_name(format!("{name}.d"))).ok();
    let text = names.into_iter().find_map(read).unwrap_or_default().replace("\\ ", "\0");
    let listed = text.lines().next().and_then(|rule| rule.split_once(": ")).unwrap_or_default().1;
    listed.split(' ').map(|path| path.replace('\0', " ")).collect()
}
