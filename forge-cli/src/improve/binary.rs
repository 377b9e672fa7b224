//! Finding the suite, and building its test binary.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use forge_harness::plan::{Plan, VARIABLE, Work};
use serde::Deserialize;

use super::{Lasting, Options, git::output};

/// A suite in the user's checkout.
pub struct Suite {
    pub package: String,
    /// As `cargo test --test` takes it.
    pub name: String,
    /// As its runs and the history have it.
    pub name_in_runs: String,
    /// The package's folder.
    pub root: PathBuf,
    pub workspace: PathBuf,
    /// The user's target folder.
    pub target: PathBuf,
}

pub struct Binary {
    /// Those that `cargo test` gives it, the `[env]` of cargo's configuration among them.
    pub variables: BTreeMap<String, String>,
    pub path: PathBuf,
    /// Every file that went into it from a package with a path.
    sources: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    workspace_root: PathBuf,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
}

#[derive(Deserialize)]
struct Artifact {
    package_id: String,
    target: Target,
    filenames: Vec<PathBuf>,
    executable: Option<PathBuf>,
}

impl Target {
    /// A test binary is told only its crate's name, which has no dashes. It takes them from the name
    /// of its file or folder, where that is otherwise the same.
    fn name_in_runs(&self) -> String {
        let (path, krate) = (&self.src_path, self.name.replace('-', "_"));
        let names = [path.file_stem(), path.parent().and_then(Path::file_name)];
        let mut names = names.into_iter().flatten().filter_map(|name| name.to_str());
        names.find(|name| name.replace('-', "_") == krate).map_or(krate, Into::into)
    }
}

fn cargo(folder: &Path, words: &str) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(folder).stdin(Stdio::null()).args(words.split(' '));
    cargo
}

impl Suite {
    /// Those of the workspace that `here` is in, or else of the one that `init` made in it.
    pub fn all(here: &Path) -> Result<Vec<Self>> {
        let made = ["evals", "agent-evals"].map(|name| here.join(name));
        let has_manifest = |folder: &&Path| folder.join("Cargo.toml").is_file();
        let here =
            here.ancestors().chain(made.iter().map(|it| &**it)).find(has_manifest).unwrap_or(here);
        let metadata = output(&mut cargo(here, "metadata --no-deps --format-version 1"))?;
        let metadata: Metadata = serde_json::from_str(&metadata)?;
        let mut suites = Vec::new();
        for package in metadata.packages {
            for target in package.targets.into_iter().filter(|it| it.kind == ["test"]) {
                let calls_main = |text: String| text.contains("forge_harness::main!");
                if fs::read_to_string(&target.src_path).is_ok_and(calls_main) {
                    suites.push(Self {
                        package: package.name.clone(),
                        name_in_runs: target.name_in_runs(),
                        name: target.name,
                        root: dunce::canonicalize(package.manifest_path.with_file_name(""))?,
                        workspace: dunce::canonicalize(&metadata.workspace_root)?,
                        target: metadata.target_directory.clone(),
                    });
                }
            }
        }
        Ok(suites)
    }

    /// The one that the options name, or the only one in or under `here`.
    pub fn find(here: &Path, options: &Options) -> Result<Self> {
        let mut suites = Self::all(here)?;
        suites.retain(|suite| {
            options.package.as_ref().is_none_or(|name| *name == suite.package)
                && options.test.as_ref().is_none_or(|name| *name == suite.name)
        });
        let nearest = here.ancestors().find(|folder| suites.iter().any(|it| it.root == *folder));
        suites.retain(|suite| nearest.is_none_or(|folder| suite.root == folder));
        if suites.len() > 1 {
            let choice = |suite: &Self| format!("-p {} --test {}", suite.package, suite.name);
            bail!("choose a suite:\n{}", suites.iter().map(choice).collect::<Vec<_>>().join("\n"));
        }
        suites.pop().context("found no such suite: a [[test]] that calls `forge_harness::main!()`")
    }

    /// Builds the copy of it whose package and workspace are in these folders.
    pub fn build(
        &self,
        [root, workspace]: [&Path; 2],
        target: &Path,
        features: &str,
    ) -> Result<Binary> {
        let file = tempfile::NamedTempFile::new()?;
        let [mut build, mut ask] = self.commands(root, Some(target), features, file.path())?;
        let built = build.stderr(Stdio::inherit()).output()?;
        let messages = String::from_utf8_lossy(&built.stdout);
        if !built.status.success() {
            // Cargo says this only once it has come as far as compiling.
            ensure!(
                messages.contains("build-finished"),
                "cargo can't get the suite's dependencies"
            );
            bail!(Lasting::from("the suite does not build as it is committed".to_owned()));
        }
        Binary::of(&messages, &output(&mut ask)?, workspace)
    }

    /// The command that builds it, and the one that then asks for its variables by a plan in `file`.
    pub fn commands(
        &self,
        root: &Path,
        target: Option<&Path>,
        features: &str,
        file: &Path,
    ) -> Result<[Command; 2]> {
        let test = |words| {
            let mut test = cargo(root, words);
            test.args(["--test", &self.name, "--features", features]);
            if let Some(target) = target {
                test.arg("--target-dir").arg(target).env("CARGO_BUILD_BUILD_DIR", target);
            }
            test
        };
        Plan::write(Work::Variables, file)?;
        let mut ask = test("test --quiet");
        ask.args(["--", "--list"]).env(VARIABLE, file);
        Ok([test("test --no-run --message-format json-render-diagnostics"), ask])
    }
}

impl Binary {
    /// From what each of a suite's [`commands`](Suite::commands) printed.
    pub fn of(messages: &str, printed: &str, workspace: &Path) -> Result<Self> {
        let (mut path, mut sources) = (None, Vec::new());
        for artifact in messages.lines().flat_map(serde_json::from_str::<Artifact>) {
            if artifact.package_id.starts_with("path+") {
                let listed = artifact.filenames.iter().flat_map(|file| sources_of(file));
                sources
                    .extend(listed.flat_map(|source| dunce::canonicalize(workspace.join(source))));
            }
            if artifact.target.kind == ["test"] {
                path = artifact.executable;
            }
        }
        let variables = serde_json::from_str(printed.lines().last().unwrap_or_default())
            .context("the suite's forge-harness is older than this command")?;
        Ok(Self { path: path.context("cargo named no test binary")?, sources, variables })
    }

    /// Whether this file, by its canonical path, was compiled into it.
    pub fn includes(&self, file: &Path) -> bool {
        self.sources.iter().any(|source| source == file)
    }
}

/// What the dep-info file beside an artifact lists.
fn sources_of(artifact: &Path) -> Vec<String> {
    let stem = artifact.file_stem().unwrap_or_default().to_string_lossy();
    let names = [&*stem, stem.strip_prefix("lib").unwrap_or(&stem)];
    let read = |name| fs::read_to_string(artifact.with_file_name(format!("{name}.d"))).ok();
    let text = names.into_iter().find_map(read).unwrap_or_default().replace("\\ ", "\0");
    let listed = text.lines().next().and_then(|rule| rule.split_once(": ")).unwrap_or_default().1;
    listed.split(' ').map(|path| path.replace('\0', " ")).collect()
}
