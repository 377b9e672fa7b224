use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use forge_harness_core::{Git, whole_file};
use forge_harness_store::{escape, snapshot};

use crate::exit::{self, Exit};

/// Settle merge conflicts in snapshots, case by case
#[derive(clap::Args)]
pub struct Args {
    /// The snapshots [default: every one that git lists as unmerged]
    files: Vec<PathBuf>,
}

pub fn run(args: Args) -> Result<Exit> {
    let files = if args.files.is_empty() { unmerged()? } else { args.files };
    ensure!(!files.is_empty(), "git lists no snapshot of a suite as unmerged");
    for file in files {
        let shown = file.to_string_lossy();
        let contested = resolve(&file).with_context(|| format!("can't resolve {shown}"))?;
        exit::print(|out| {
            for id in contested {
                writeln!(out, "both sides changed {}; the higher bar stays", escape::line(&id))?;
            }
            writeln!(out, "resolved {}; `git add` it", escape::line(&shown))
        })?;
    }
    Ok(Exit::Done)
}

/// The unmerged snapshots of suites. Other insta snapshots are left out.
fn unmerged() -> Result<Vec<PathBuf>> {
    let git = Git::at(".");
    let up = git.run("rev-parse --show-cdup", &[])?;
    let listed = git.run("diff --name-only --no-relative --diff-filter=U -z -- :/*.snap", &[])?;
    let files = listed.split_terminator('\0').map(|file| Path::new(&up).join(file));
    let is_ours = |file: &PathBuf| {
        fs::read_to_string(file).is_ok_and(|text| text.contains("\nforge-harness "))
    };
    Ok(files.filter(is_ours).collect())
}

/// Rewrites `file`, and returns the cases that both sides changed.
fn resolve(file: &Path) -> Result<Vec<Arc<str>>> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let git = Git::at(Path::new(".").join(file.with_file_name("")));
    // In a conflict, git's index has the common ancestor as stage 1, ours as 2 and theirs as 3.
    let stage = |number| git.run("show", &[&format!(":{number}:./{name}")]);
    let side = |number| stage(number).context("git has no conflict between two versions of it");
    let (ours, theirs) = (side(2)?, side(3)?);
    let base = stage(1).ok().map(|base| base.parse()).transpose().context("the common version")?;
    let (merged, contested) = snapshot::merge(
        base.as_ref(),
        &ours.parse().context("our version")?,
        &theirs.parse().context("their version")?,
    );
    let header = ours.find("forge-harness ").map_or("", |body| &ours[..body]);
    whole_file::write(file, format!("{header}{merged}\n"))?;
    Ok(contested)
}
