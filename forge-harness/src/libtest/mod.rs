//! The test binary's `main`: it takes libtest's command line, and runs the suite once.

mod arguments;
mod nextest;
mod output;
mod selection;

use std::{env, ffi::OsString, io, iter, process::ExitCode, sync::Arc};

use arguments::{CommandLine, VERDICT};
use forge_harness_core::git::REPOSITORY_VARIABLES;
use forge_harness_store::report::Report;
use selection::Selection;

use crate::{
    capture,
    exit_guard::ExitGuard,
    session::{self, RunRequest, SnapshotFile},
    suite::{CrateInfo, FileInfo, Invalid, Package, Settings, registry::Items},
    user_code::install_panic_hook,
};

/// Lists or runs the suite, and returns the verdict's exit code.
pub fn main(compiled: CrateInfo) -> ExitCode {
    start(Package::of_crate(compiled), env::args_os())
}

/// The same for a suite that is a file, with libtest's `arguments`. No other thread may be running.
pub fn run_file(
    info: FileInfo,
    items: Result<Items, String>,
    arguments: impl Iterator<Item = OsString>,
) -> ExitCode {
    let package = Package::of_file(info, items.map_err(Invalid));
    start(package, iter::once("forge-harness run".into()).chain(arguments))
}

fn start(package: Package, words: impl Iterator<Item = OsString>) -> ExitCode {
    // Under a git hook these point at the user's repository, and an agent's `git` would obey them.
    // A file's paths start at its own folder, even where cargo has started the command.
    let inherited = package.compiled.is_none().then_some(["CARGO_MANIFEST_DIR", "NEXTEST"]);
    for name in REPOSITORY_VARIABLES.into_iter().chain(inherited.into_iter().flatten()) {
        #[expect(unsafe_code, reason = "an agent in this process inherits its variables")]
        // SAFETY: `main` has only just begun, so there is no other thread to read them.
        unsafe {
            env::remove_var(name);
        }
    }
    let package = Arc::new(package);
    let arguments = match CommandLine::read(words) {
        Ok(arguments) => arguments,
        Err(error) => return usage(&package, &error),
    };
    install_panic_hook();
    forge_harness_agent::__private::install_tls_provider();
    if let Some(code) = session::plan::follow(&package) {
        return code;
    }
    if arguments.mimic.list { list(&package, &arguments) } else { run(&package, &arguments) }
}

fn list(package: &Arc<Package>, arguments: &CommandLine) -> ExitCode {
    if nextest::is_running() {
        output::list(arguments, nextest::tests(arguments.mimic.ignored));
        return ExitCode::SUCCESS;
    }
    let guard = arm_exit_guard(package);
    match select(package, arguments, &guard) {
        Ok(Selection { tests, request, .. }) => {
            let verdict = (!is_idle(&request)).then(|| VERDICT.into());
            output::list(arguments, tests.iter().map(|test| test.name.to_string()).chain(verdict));
            ExitCode::SUCCESS
        }
        Err(invalid) => output::summarize(arguments, package, &not_started(package, invalid)),
    }
}

fn run(package: &Arc<Package>, arguments: &CommandLine) -> ExitCode {
    // In case the process is killed.
    leave_invalid_report(package, "the run did not finish");
    let guard = arm_exit_guard(package);
    let (tests, filtered_out, request) = match select(package, arguments, &guard) {
        Ok(Selection { tests, filtered_out, request }) => (tests, filtered_out, Ok(request)),
        Err(invalid) => (Vec::new(), 0, Err(invalid)),
    };
    if request.as_ref().is_ok_and(is_idle) {
        leave_invalid_report(package, "no case was selected");
        output::run_none(arguments, tests, filtered_out, package.suite());
        return ExitCode::SUCCESS;
    }
    let (suite, owned) = (package.suite(), package.clone());
    let report = output::run(arguments, tests, filtered_out, suite, move || judge(&owned, request));
    output::summarize(arguments, package, &report)
}

/// Has to come before the suite is loaded, since a function that lists cases is the user's code.
fn arm_exit_guard(package: &Arc<Package>) -> io::Result<ExitGuard> {
    let package = package.clone();
    ExitGuard::arm(move |why, printed| {
        output::crash_summary(&leave_invalid_report(&package, &why), printed)
    })
}

fn select(
    package: &Package,
    arguments: &CommandLine,
    guard: &io::Result<ExitGuard>,
) -> Result<Selection, Invalid> {
    guard.as_ref().map_err(|error| Invalid(format!("can't guard the process: {error}")))?;
    let marked = SnapshotFile::of(package).mark_referenced();
    marked.map_err(|error| Invalid(format!("can't tell cargo-insta of the snapshot: {error}")))?;
    Selection::new(package, arguments)
}

/// Whether there is nothing to run. An empty shard does run, since the merge needs its result.
fn is_idle(request: &RunRequest) -> bool {
    request.cases.is_empty() && request.slice.is_none()
}

/// Prints the help, or what is wrong with the command line, and exits as libtest does.
fn usage(package: &Package, error: &clap::Error) -> ExitCode {
    let _ = error.print();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    leave_invalid_report(package, "the command line is wrong");
    101.into()
}

fn judge(package: &Package, request: Result<RunRequest, Invalid>) -> Report {
    let judged = Settings::load(&package.root).and_then(|settings| {
        let request = request?;
        nextest::judge_once(package, || session::run(package, &settings, request))
    });
    capture::release();
    let mut report = judged.unwrap_or_else(|invalid| not_started(package, invalid));
    write_copy(package, &mut report);
    report
}

/// Makes the report's copy an invalid one, so that an earlier run's can't pass for this run's.
fn leave_invalid_report(package: &Package, why: &str) -> Report {
    let mut report = not_started(package, Invalid(why.into()));
    write_copy(package, &mut report);
    report
}

/// Writes a copy of the report to the path in the setting `report`, if there is one.
fn write_copy(package: &Package, report: &mut Report) {
    if let Some(path) = Settings::report_path(&package.root)
        && let Err(error) = report.write(&package.root.join(&path))
    {
        report.invalidate(format!("can't write the report to {}: {error}", path.display()));
    }
}

fn not_started(package: &Package, invalid: Invalid) -> Report {
    let mut report = Report::invalid(package.suite(), invalid.0);
    session::locate(&mut report, package);
    report
}
