use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use forge_harness_core::whole_file;
use forge_harness_store::{
    escape,
    run::{FoundRun, PendingSnapshot, package_folders},
};

use crate::exit::{self, Exit};

/// Make a run's pending snapshot the baseline, without running anything
#[derive(clap::Args)]
pub struct Args {
    /// The run: an id, `last`, or the path of its folder, such as one downloaded from CI
    #[arg(default_value = "last")]
    run: String,
}

pub fn run(args: Args) -> Result<Exit> {
    let run = if args.run == "last" { FoundRun::last_whole()? } else { FoundRun::find(&args.run)? };
    ensure!(!run.folder.is_pruned(), "that run was pruned, and has no snapshot left to accept");
    let Some(pending) =
        PendingSnapshot::read(&run.folder).context("can't read the pending snapshot")?
    else {
        let report = run.report()?;
        let (verdict, reasons) = (report.verdict, report.reasons.join("; "));
        bail!("that run left no pending snapshot. Its verdict was {verdict}: {reasons}");
    };
    let path = workspace(run.folder.path(), &pending)?.join(pending.path());
    ensure!(
        pending.can_replace(&path).with_context(|| format!("can't read {}", path.display()))?,
        "{} has changed since that run, which would undo the change; run the suite again",
        path.display()
    );
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| whole_file::write(&path, pending.text()))
        .with_context(|| format!("can't write {}", path.display()))?;
    // cargo-insta would otherwise still offer the same snapshot for review.
    let offered = path.with_extension("snap.new");
    if fs::read_to_string(&offered).is_ok_and(|offered| offered == pending.text()) {
        fs::remove_file(offered)?;
    }
    let shown = path.to_string_lossy();
    exit::print(|out| {
        writeln!(out, "wrote {}; review its diff and commit it", escape::line(&shown))
    })?;
    Ok(Exit::Done)
}

/// The workspace that has the suite's source file: above the run, or above or below the current folder.
fn workspace(run: &Path, pending: &PendingSnapshot) -> Result<PathBuf> {
    let here = env::current_dir().context("can't tell the current folder")?;
    let holds_suite = |folder: &Path| folder.join(pending.source()).is_file();
    if let Some(folder) = run.ancestors().chain(here.ancestors()).find(|folder| holds_suite(folder))
    {
        return Ok(folder.into());
    }
    match &package_folders(&here)
        .into_iter()
        .filter(|folder| holds_suite(folder))
        .collect::<Vec<_>>()[..]
    {
        [only] => Ok(only.clone()),
        _ => bail!("run this in the cargo workspace that has {}", pending.source().display()),
    }
}
