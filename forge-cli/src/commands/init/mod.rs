//! `forge-harness init`.

mod cargo_suite;
mod file_suite;
mod project;
mod source;
mod workflows;

use std::{
    env,
    num::NonZeroU16,
    path::{self, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use project::{Language, Project};
use source::HarnessSource;
use workflows::Workflows;

use crate::{
    exit::{self, Exit},
    planned_files::shown,
};

/// Add a first suite, its cases and snapshot, and a workflow, overwriting nothing
#[derive(clap::Args)]
pub struct Args {
    /// The suite's name
    #[arg(long, default_value = "agent", value_parser = suite_name)]
    name: String,
    /// The agent costs money: keep the suite out of a plain `cargo test` [default: if Cargo.toml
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

pub fn run(args: Args) -> Result<Exit> {
    let here = env::current_dir().context("can't tell the current folder")?;
    let project = Project::at(&here)?;
    let is_rust = project.language == Language::Rust;
    let paid = is_rust && (args.paid || (!args.free && project.looks_paid));
    let source = match (args.git, args.path) {
        (Some(url), _) => HarnessSource::Git { url, rev: None },
        (_, Some(checkout)) => HarnessSource::at(&path::absolute(checkout)?)?,
        (None, None) => HarnessSource::of_this_command(),
    };
    let (suite, package) = (args.name.as_str(), &project.package);

    let mut changes = match is_rust {
        true => cargo_suite::plan(&project, suite, paid, &source)?,
        false => file_suite::plan(&project, suite),
    };
    let repository = here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here);
    let shards = args.shards;
    let ci = Workflows { repository, project: &project, suite, source: &source, shards };
    // A workflow of the same name runs another suite, and would leave this one unchecked.
    changes.new.extend(ci.files());
    if let Some(taken) = changes.taken() {
        bail!("{} exists, so nothing was written; choose another --name", shown(taken, &here));
    }
    // Where one of these exists already, it is kept.
    let mut optional = ci.action();
    let ignored = if is_rust { "/target\n*.snap.new\n" } else { "*.snap.new\n" };
    optional.push((package.join(".gitignore"), ignored.into()));
    if *package != project.root && project.root.join("AGENT.md").exists() {
        optional.push((package.join("forge.toml"), "spec = \"../AGENT.md\"\n".into()));
    }
    let (kept, absent): (Vec<_>, _) = optional.into_iter().partition(|(path, _)| path.exists());
    changes.new.extend(absent);
    changes.apply()?;

    let file = format!("{}/{suite}.yaml", shown(package, &here));
    let member = if *package == here { "" } else { " --manifest-path evals/Cargo.toml" };
    let (run, record) = match is_rust {
        true => (format!("cargo test{member} --test {suite}"), format!("--test {suite}")),
        false => (format!("forge-harness run {file}"), file),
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
                 you push,\nput a git URL in its place in {}{}/source.",
                if is_rust { "Cargo.toml and in " } else { "" },
                workflows::COPY
            )?;
        }
        writeln!(out, "\nRun it:\n\n    {run}\n")?;
        writeln!(
            out,
            "Then put in your agent and your cases, and delete the stand-in's snapshot. Once the \
             suite is on\nyour default branch, each change is judged against the agent there, \
             with nothing to record.\nTo also catch a model that changes behind its name, commit \
             a snapshot of your own:\n"
        )?;
        writeln!(out, "    forge-harness record {record}")
    })?;
    Ok(Exit::Done)
}
