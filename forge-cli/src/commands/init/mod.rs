mod manifest;
mod project;
mod setup;
mod source;
mod workflows;

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    io::Write,
    num::NonZeroU16,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use forge_harness_core::whole_file;
use project::{Language, Project};
use source::Source;

use crate::exit::{self, Exit};

/// Add a first suite, its dataset and snapshot, and a workflow, overwriting nothing
#[derive(clap::Args)]
pub struct Args {
    /// The suite's name
    #[arg(long, default_value = "agent", value_parser = suite_name)]
    name: String,
    /// The agent costs money: keep the suite out of a plain `cargo test` [default: if the project
    /// depends on a model or HTTP client]
    #[arg(long, conflicts_with = "free")]
    paid: bool,
    /// The agent costs nothing: let a plain `cargo test` run the suite
    #[arg(long)]
    free: bool,
    /// Take forge-harness from this git URL [default: where this command was installed from]
    #[arg(long, value_name = "URL")]
    git: Option<String>,
    /// Take forge-harness from this checkout of it, which CI will have to have too
    #[arg(long, value_name = "FOLDER", conflicts_with = "git")]
    path: Option<PathBuf>,
    /// Have the workflow split the cases over this many jobs
    #[arg(long, value_name = "COUNT")]
    shards: Option<NonZeroU16>,
}

fn suite_name(name: &str) -> Result<String> {
    let fits = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    ensure!(
        name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(fits),
        "use lower-case letters, digits and `_`, starting with a letter"
    );
    Ok(name.into())
}

/// What is to be written. All of it is worked out before any of it is.
#[derive(Default)]
struct Changes {
    new: Vec<(PathBuf, String)>,
    edited: Option<(PathBuf, String)>,
}

pub fn run(args: Args) -> Result<Exit> {
    let here = env::current_dir().context("can't tell the current folder")?;
    let project = Project::at(&here)?;
    let paid = args.paid || (!args.free && project.looks_paid);
    let source = match (args.git, args.path) {
        (Some(url), _) => Source::Git { url, rev: None },
        (_, Some(checkout)) => Source::at(&path::absolute(checkout)?)?,
        (None, None) => Source::of_this_command(),
    };
    let (suite, package) = (args.name.as_str(), &project.package);

    let mut changes = suite_files(&project, suite);
    manifest::plan(&project, &manifest::Entry { suite, paid, source: &source }, &mut changes)?;
    let repository = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    let check = workflows::Check {
        repository,
        project: &project,
        suite,
        source: &source,
        shards: args.shards,
    };
    // A workflow of the same name runs another suite, and would leave this one unchecked.
    changes.new.extend(check.workflows());
    if let Some((taken, _)) = changes.new.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        bail!("{} exists, so nothing was written; choose another --name", shown(taken, &here));
    }
    let mut welcome = check.action();
    welcome.push((package.join(".gitignore"), "/target\n*.snap.new\n__pycache__/\n".into()));
    if *package != project.root && project.root.join("AGENT.md").exists() {
        welcome.push((package.join("forge.toml"), "spec = \"../AGENT.md\"\n".into()));
    }
    let (kept, absent): (Vec<_>, _) = welcome.into_iter().partition(|(path, _)| path.exists());
    changes.new.extend(absent);
    changes.apply()?;

    // The paths and commands that a run prints start at its workspace, so that is where to be.
    let (enter, member) = match (*package == here, project.language) {
        (true, _) => (String::new(), ""),
        (false, Language::Rust) => (String::new(), " --manifest-path evals/Cargo.toml"),
        (false, _) => (format!("    cd {}\n", shown(package, &here)), ""),
    };
    exit::print(|out| {
        for (verb, files) in
            [("created", &changes.new[..]), ("edited", changes.edited.as_slice()), ("kept", &kept)]
        {
            files
                .iter()
                .try_for_each(|(path, _)| writeln!(out, "{verb:8} {}", shown(path, &here)))?;
        }
        if paid {
            writeln!(
                out,
                "\nThe suite has `test = false`, so a plain `cargo test` spends nothing."
            )?;
        }
        if !source.is_shared() {
            writeln!(
                out,
                "\nForge Harness comes from a folder of this machine, which CI can't reach. Before \
                 you push,\nput a git URL in its place in Cargo.toml and in {}/source.",
                workflows::COPY
            )?;
        }
        writeln!(out, "\nRun it:\n\n{enter}    cargo test{member} --test {suite}\n")?;
        writeln!(
            out,
            "Then put in your agent and your cases, record them, and commit the snapshot:\n"
        )?;
        writeln!(out, "    INSTA_UPDATE=always cargo test{member} --test {suite}")
    })?;
    Ok(Exit::Done)
}

fn suite_files(project: &Project, suite: &str) -> Changes {
    let folder = shown(&project.package, &project.root);
    let starting = |template: &str, arguments: &[&str]| {
        let arguments: Vec<_> = arguments.iter().map(|argument| format!("{argument:?}")).collect();
        template.replace("$ARGUMENTS", &arguments.join(", "))
    };
    let (agent, script) = match project.language {
        Language::Rust => (include_str!("../../../templates/suite.rs").to_owned(), None),
        Language::Python => (
            starting(
                include_str!("../../../templates/suite-python.rs"),
                &["-m", &format!("{folder}.{suite}_worker")],
            ),
            Some((format!("{suite}_worker.py"), include_str!("../../../templates/worker.py"))),
        ),
        Language::Node => {
            let loader: &[_] = if project.has_tsx { &["--import", "tsx"] } else { &[] };
            let script = format!("{folder}/{suite}_worker.mjs");
            let arguments = [loader, &[&script]].concat();
            (
                starting(include_str!("../../../templates/suite-node.rs"), &arguments),
                Some((
                    format!("{suite}_worker.mjs"),
                    include_str!("../../../templates/worker.mjs"),
                )),
            )
        }
    };
    let files = [
        (format!("tests/{suite}.rs"), agent + include_str!("../../../templates/tasks.rs")),
        (
            format!("tests/data/{suite}.jsonl"),
            include_str!("../../../templates/cases.jsonl").into(),
        ),
        (
            format!("tests/snapshots/{suite}.snap"),
            include_str!("../../../templates/snapshot.snap").into(),
        ),
    ];
    let files = files.into_iter().chain(script.map(|(path, text)| (path, text.into())));
    let new = files.map(|(path, text)| (project.package.join(path), text.replace("$SUITE", suite)));
    Changes { new: new.collect(), edited: None }
}

impl Changes {
    fn apply(&self) -> Result<()> {
        for (path, text) in &self.new {
            fs::create_dir_all(path.with_file_name(""))
                .and_then(|()| File::create_new(path)?.write_all(text.as_bytes()))
                .with_context(|| format!("can't write {}", path.display()))?;
        }
        self.edited.iter().try_for_each(|(path, text)| {
            whole_file::write(path, text).with_context(|| format!("can't write {}", path.display()))
        })
    }
}

/// What a program prints for these words, if it is there and succeeds.
fn printed(program: impl AsRef<OsStr>, folder: &Path, words: &str) -> Option<String> {
    let mut command = Command::new(program);
    command.args(words.split_whitespace()).current_dir(folder).stdin(Stdio::null());
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn shown(path: &Path, from: &Path) -> String {
    match path.strip_prefix(from).unwrap_or(path).to_string_lossy().replace('\\', "/") {
        itself if itself.is_empty() => ".".into(),
        path => path,
    }
}
