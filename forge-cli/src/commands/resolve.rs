use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use forge_harness_core::whole_file;
use forge_harness_gate::Verdict;
use forge_harness_store::{
    report::inert,
    snapshot::{Line, Snapshot},
};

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
                writeln!(out, "both sides changed {}; the higher bar stays", inert::line(&id))?;
            }
            writeln!(out, "resolved {}; `git add` it", inert::line(&shown))
        })?;
    }
    Ok(Exit::Done)
}

/// Leaves other insta snapshots alone.
fn unmerged() -> Result<Vec<PathBuf>> {
    let here = Path::new(".");
    let up = git(here, &["rev-parse", "--show-cdup"])?;
    let listed = git(
        here,
        &["diff", "--name-only", "--no-relative", "--diff-filter=U", "-z", "--", ":/*.snap"],
    )?;
    let files = listed.split_terminator('\0').map(|file| Path::new(up.trim()).join(file));
    let is_ours = |file: &PathBuf| {
        fs::read_to_string(file).is_ok_and(|text| text.contains("\nforge-harness "))
    };
    Ok(files.filter(is_ours).collect())
}

/// Returns the cases that both sides changed.
fn resolve(file: &Path) -> Result<Vec<Arc<str>>> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let stage = |number| {
        git(
            &Path::new(".").join(file.with_file_name("")),
            &["show", &format!(":{number}:./{name}")],
        )
    };
    let side = |number| stage(number).context("git has no conflict between two versions of it");
    let (ours, theirs) = (side(2)?, side(3)?);
    let base = stage(1).ok().map(|base| base.parse()).transpose().context("the common version")?;
    let (merged, contested) = merge(
        base.as_ref(),
        ours.parse().context("our version")?,
        theirs.parse().context("their version")?,
    );
    let header = ours.find("forge-harness ").map_or("", |body| &ours[..body]);
    whole_file::write(file, format!("{header}{merged}\n"))?;
    Ok(contested)
}

fn merge(base: Option<&Snapshot>, ours: Snapshot, theirs: Snapshot) -> (Snapshot, Vec<Arc<str>>) {
    let mut contested = Vec::new();
    let ids: BTreeSet<_> = ours.cases.keys().chain(theirs.cases.keys()).collect();
    let cases = ids.into_iter().filter_map(|id| {
        let was = base.and_then(|base| base.cases.get(id));
        let (our, their) = (ours.cases.get(id), theirs.cases.get(id));
        let line = taken(&was, &our, &their).copied().unwrap_or_else(|| {
            contested.push(id.clone());
            // A line beats a removal, so that the next run asks for a review of that.
            let bar = |line: &&Line| (line.candidate.mean, line.candidate.trials);
            [their, our].into_iter().flatten().reduce(|a, b| if bar(&a) > bar(&b) { a } else { b })
        });
        Some((id.clone(), line?.clone()))
    });
    let names = |snapshot: &Snapshot| (snapshot.baseline.clone(), snapshot.candidate.clone());
    let (baseline, candidate) =
        names(if base.map(names) == Some(names(&ours)) { &theirs } else { &ours });
    let merged = Snapshot {
        cases: cases.collect(),
        verdict: if ours.verdict == theirs.verdict { ours.verdict } else { Verdict::Hold },
        steady: ours.steady && theirs.steady,
        baseline,
        candidate,
    };
    (merged, contested)
}

/// The side that changed, unless both did and disagree.
fn taken<'a, T: PartialEq>(base: &T, ours: &'a T, theirs: &'a T) -> Option<&'a T> {
    if ours == base { Some(theirs) } else { (theirs == base || theirs == ours).then_some(ours) }
}

fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let output = Command::new("git")
        .current_dir(folder)
        .args(arguments)
        .output()
        .context("can't run git")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?)
}
