use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use forge_harness_core::whole_file;
use forge_harness_store::{
    escape,
    report::{Checkout, Report},
    run::{FoundRun, PendingSnapshot, RunStore, package_folders},
};

use crate::{
    driver::{Recording, SuiteTarget},
    exit::{self, Exit, say},
    file_suite::SuiteFile,
};

/// Make a run the baseline: apply its pending snapshot, and record the cases that it showed to rise
#[derive(clap::Args)]
pub struct Args {
    /// The run: an id, `last`, or the path of its folder, such as one downloaded from CI
    #[arg(default_value = "last")]
    run: String,
    /// Cargo features to build the suite with, if it has to run
    #[arg(long, short = 'F', default_value = "", hide_default_value = true)]
    features: String,
}

pub fn run(args: Args) -> Result<Exit> {
    let run = if args.run == "last" { FoundRun::last_whole()? } else { FoundRun::find(&args.run)? };
    ensure!(!run.folder.is_pruned(), "that run was pruned, and has no snapshot left to accept");
    let pending = PendingSnapshot::read(&run.folder).context("can't read the pending snapshot")?;
    let report = match pending {
        Some(pending) => {
            apply(&run, &pending)?;
            // A pending snapshot needs no report beside it.
            match run.report() {
                Ok(report) if !report.risen.is_empty() => report,
                _ => return Ok(Exit::Done),
            }
        }
        None => run.report()?,
    };
    ensure!(!report.risen.is_empty(), why_nothing_to_accept(&report));
    lock_in(&report, &args.features)
}

/// Names the run's suite, as the last run of several suites may not be the one that was meant.
fn why_nothing_to_accept(report: &Report) -> String {
    let (suite, verdict, reasons) = (&report.suite, report.verdict, report.reasons.join("; "));
    let mut why = format!(
        "that run of `{suite}` left no pending snapshot. Its verdict was {verdict}: {reasons}"
    );
    if let Some(suite) = verdict.passes().then(|| suite_of(report).ok()).flatten() {
        let arguments = suite.arguments();
        why += &format!(
            "\nName another run, or record fixed cases and accepted drops with:\n\
             forge-harness record {arguments}"
        );
    }
    why
}

/// Records the cases that rose in a run, whose own trials are too few for their lines.
fn lock_in(report: &Report, features: &str) -> Result<Exit> {
    let suite = suite_of(report)?;
    let cases: Vec<_> = report.risen.iter().map(|id| escape::line(id).into_owned()).collect();
    let words: Vec<_> = cases.iter().map(|id| escape::shell_word(id)).collect();
    let command = format!("forge-harness record {} {}", suite.arguments(), words.join(" "));
    match report.checkout.as_ref().map(|checkout| checkout.has_files_of(&suite.root)) {
        Some(Ok(true)) => {}
        Some(Ok(false)) => bail!(
            "the files here are not those that the run tested, so this may be another agent. \
             Go back to them, or record the agent as it is now:\n{command}"
        ),
        Some(Err(error)) => bail!(
            "can't compare the files here with those that the run tested ({error}). Check out its \
             commit, or record the agent as it is now:\n{command}"
        ),
        None => say("note: that run was outside git, so nothing shows that the agent is the same"),
    }
    let (risen, all) = (cases.len(), report.cases.len());
    say(&format!(
        "{risen} of {all} cases rose in that run. To lock that in, this calls the agent:"
    ));
    say(&format!("    {command}"));
    let ended = Recording::Cases(&cases).run(&suite, features)?;
    if matches!(ended, Exit::Done) {
        check_recording(report, &suite)?;
    }
    Ok(ended)
}

/// Says how the suite's newest run, which is the recording, differs from the `accepted` one.
fn check_recording(accepted: &Report, suite: &SuiteTarget) -> Result<()> {
    let runs = RunStore::of_package(&suite.root).of_suite(&suite.name_in_runs);
    let recording = runs.first().context("the recording left no run")?.read_report()?;
    let setting = |it: &Checkout| (it.surroundings, it.merge.clone());
    if accepted.checkout.as_ref().map(setting) != recording.checkout.as_ref().map(setting) {
        say("note: these are the scores of the agent as it is here, whose build, variables or \
             untracked files differ from that run's");
    }
    ensure!(
        recording.next.iter().any(|step| step.label == "written"),
        "no line has moved: the snapshot has these scores already, or the cases did not rise again"
    );
    Ok(())
}

/// The suite that a run is of, in the workspace around or below the current folder.
fn suite_of(report: &Report) -> Result<SuiteTarget> {
    let (package, name) = (&report.package, &report.suite);
    let here = env::current_dir().context("can't tell the current folder")?;
    let files = here.ancestors().map(|folder| folder.join(&report.place));
    if let Some(path) = files.into_iter().find(|path| SuiteFile::is_path(path) && path.is_file()) {
        return SuiteFile::at(&path).map(SuiteTarget::of_file);
    }
    let below = package_folders(&here).into_iter().filter(|it| it.join(&report.place).is_file());
    let mut suites = [here].into_iter().chain(below).flat_map(|it| SuiteTarget::all(&it)).flatten();
    let suite = suites.find(|suite| suite.package == *package && suite.name_in_runs == *name);
    suite.with_context(|| {
        format!("run this in the cargo workspace that has {package}'s suite {name}")
    })
}

/// Makes the run's pending snapshot the accepted one.
fn apply(run: &FoundRun, pending: &PendingSnapshot) -> Result<()> {
    let workspace = workspace(run.folder.path(), pending)?;
    let path = workspace.join(pending.path());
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
    let checkout = run.report().ok().and_then(|report| report.checkout);
    if checkout.is_some_and(|it| matches!(it.has_files_of(&workspace), Ok(false))) {
        say("note: the files here are not those that the run tested, so these may be another \
             agent's scores; run the suite before you commit them");
    }
    let shown = path.to_string_lossy();
    Ok(exit::print(|out| {
        writeln!(out, "wrote {}; review its diff and commit it", escape::line(&shown))
    })?)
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
