use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use forge_harness_core::whole_file;
use forge_harness_store::{report::inert, snapshot::Pending};

use crate::{
    exit::{self, Exit},
    runs::{self, Run},
};

/// Make a run's pending snapshot the baseline, without running anything
#[derive(clap::Args)]
pub struct Args {
    /// The run: an id, `last`, or the path of its folder, such as one downloaded from CI
    #[arg(default_value = "last")]
    run: String,
}

pub fn run(args: Args) -> Result<Exit> {
    let run = if args.run == "last" { Run::last_whole()? } else { Run::find(&args.run)? };
    let Some(pending) = Pending::read(&run.folder).context("can't read the pending snapshot")?
    else {
        let report = run.report()?;
        let (verdict, reasons) = (report.verdict, report.reasons.join("; "));
        bail!("that run left no pending snapshot. Its verdict was {verdict}: {reasons}");
    };
    let path = workspace(&run.folder, &pending)?.join(pending.path());
    ensure!(
        pending.fits(&path).with_context(|| format!("can't read {}", path.display()))?,
        "{} has changed since that run, which would undo the change; run the suite again",
        path.display()
    );
    fs::create_dir_all(path.with_file_name(""))
        .and_then(|()| whole_file::write(&path, pending.text()))
        .with_context(|| format!("can't write {}", path.display()))?;
    // What cargo-insta would otherwise still offer for review.
    let offered = path.with_extension("snap.new");
    if fs::read_to_string(&offered).is_ok_and(|offered| offered == pending.text()) {
        fs::remove_file(offered)?;
    }
    exit::print(|out| {
        writeln!(
            out,
            "wrote {}; review its diff and commit it",
            inert::line(&path.to_string_lossy())
        )
    })?;
    Ok(Exit::Done)
}

/// The folder from which the suite's source file is found: around the run, or around here.
fn workspace(run: &Path, pending: &Pending) -> Result<PathBuf> {
    let here = env::current_dir().context("can't tell the current folder")?;
    let holds_suite = |folder: &Path| folder.join(pending.source()).is_file();
    if let Some(folder) = run.ancestors().chain(here.ancestors()).find(|folder| holds_suite(folder))
    {
        return Ok(folder.into());
    }
    match &runs::folders_under(&here).filter(|folder| holds_suite(folder)).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        _ => bail!("run this in the cargo workspace that has {}", pending.source().display()),
    }
}
