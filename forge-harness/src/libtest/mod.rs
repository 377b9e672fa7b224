//! The test binary's `main`: libtest's command line outside, and one run of the suite inside.

mod arguments;
pub(crate) mod console;
mod exit_guard;
mod junit;
mod lines;
mod nextest;
mod selection;
mod tags;

use std::{
    env, fs,
    io::{self, Write},
    process::ExitCode,
    sync::Arc,
};

use arguments::Arguments;
use exit_guard::ExitGuard;
pub(crate) use exit_guard::give_up;
use forge_harness_core::git::REPOSITORY_VARIABLES;
use libtest_mimic::ColorSetting;
use selection::Selection;

use crate::{
    session::{self, Request, SnapshotFile},
    suite::{Crate, Invalid, Package, Settings},
    trial::install_panic_hook,
};
use forge_harness_gate::Verdict;
use forge_harness_store::report::{Report, github, inert, terminal};

/// How much of what was printed a red run shows. `--show-output` shows it all.
const OUTPUT_LINES: usize = 20;

/// Lists or runs the suite, and gives the verdict's exit code.
pub fn main(compiled: Crate) -> ExitCode {
    for name in REPOSITORY_VARIABLES {
        #[expect(unsafe_code, reason = "an agent in this process inherits its variables")]
        // SAFETY: `main` has only just begun, so there is no other thread to read them.
        unsafe {
            env::remove_var(name);
        }
    }
    let package = Arc::new(Package::locate(compiled));
    let arguments = match Arguments::from_env() {
        Ok(arguments) => arguments,
        Err(error) => return usage(&package, &error),
    };
    install_panic_hook();
    forge_harness_agent::install_tls_provider();
    if let Some(code) = session::plan::follow(&package) {
        return code;
    }
    if arguments.mimic.list && nextest::is_running() {
        lines::list(&arguments, nextest::tests(arguments.mimic.ignored));
        return ExitCode::SUCCESS;
    }
    if !arguments.mimic.list {
        // In case the process is killed.
        replace_copy(&package, "the run did not finish");
    }
    let guard = ExitGuard::arm({
        let package = package.clone();
        move |why, printed| last_words(&package, &why, printed)
    });
    let guarded =
        guard.as_ref().map_err(|error| Invalid(format!("can't guard the process: {error}")));
    let marked = guarded.and_then(|_| {
        let marked = SnapshotFile::of(&package).mark_referenced();
        marked.map_err(|error| Invalid(format!("can't tell cargo-insta of the snapshot: {error}")))
    });
    let (tests, filtered_out, request) =
        match marked.and_then(|()| Selection::new(&package, &arguments)) {
            Ok(Selection { tests, filtered_out, request }) => (tests, filtered_out, Ok(request)),
            Err(invalid) => (Vec::new(), 0, Err(invalid)),
        };
    // An empty shard runs too, since the merge has to hear from it.
    let idle = request.as_ref().is_ok_and(|it| it.cases.is_empty() && it.slice.is_none());
    if idle && !arguments.mimic.list {
        replace_copy(&package, "no case was selected");
        lines::run_none(&arguments, tests, filtered_out, package.suite());
        return ExitCode::SUCCESS;
    }
    if arguments.mimic.list {
        return match request {
            Ok(_) => {
                lines::list(
                    &arguments,
                    tests.into_iter().chain((!idle).then(selection::verdict)).collect(),
                );
                ExitCode::SUCCESS
            }
            Err(invalid) => finish(&arguments, &package, &not_started(&package, invalid)),
        };
    }
    let judged = {
        let package = package.clone();
        lines::run(&arguments, tests, filtered_out, package.suite(), move || {
            judge(&package, request)
        })
    };
    finish(&arguments, &package, &judged)
}

/// Prints the help, or what is wrong with the command line, and exits as libtest does.
fn usage(package: &Package, error: &clap::Error) -> ExitCode {
    let _ = error.print();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    replace_copy(package, "the command line is wrong");
    101.into()
}

fn judge(package: &Package, request: Result<Request, Invalid>) -> Report {
    let judged = Settings::load(&package.root).and_then(|settings| {
        let request = request?;
        nextest::once(package, || session::run(package, &settings, request))
    });
    console::release();
    let mut report = judged.unwrap_or_else(|invalid| not_started(package, invalid));
    write_copy(package, &mut report);
    report
}

/// The report of a process that ends before its verdict.
fn last_words(package: &Package, why: &str, printed: &str) -> String {
    let report = replace_copy(package, why);
    let (announced, output) = (github::announce(&report), last_lines(printed, OUTPUT_LINES));
    format!("\n{announced}{output}{}", terminal::summary(&report, false))
}

/// Leaves an invalid report, so that an earlier run's can't stand for this one.
fn replace_copy(package: &Package, why: &str) -> Report {
    let mut report = not_started(package, Invalid(why.into()));
    write_copy(package, &mut report);
    report
}

/// Writes the report where the setting `report` asks for it.
fn write_copy(package: &Package, report: &mut Report) {
    if let Some(path) = Settings::report_path(&package.root)
        && let Err(error) = report.write(&package.root.join(&path))
    {
        report.invalidate(format!("can't write the report to {}: {error}", path.display()));
    }
}

fn not_started(package: &Package, invalid: Invalid) -> Report {
    let mut report = Report::invalid(package.suite(), invalid.0);
    session::place::locate(&mut report, package);
    report
}

fn finish(arguments: &Arguments, package: &Package, report: &Report) -> ExitCode {
    let color = match arguments.mimic.color {
        Some(ColorSetting::Always) => true,
        Some(ColorSetting::Never) => false,
        _ => ::console::colors_enabled(),
    };
    let text = github::announce(report)
        + &printed(arguments, package, report)
        + &terminal::summary(report, color);
    // A closed stream changes no verdict.
    let _ = match arguments.is_for_programs() {
        true => io::stderr().write_all(text.as_bytes()),
        false => io::stdout().write_all(text.as_bytes()),
    };
    report.verdict.exit_code().into()
}

/// What agents and tasks printed, where libtest would show it.
fn printed(arguments: &Arguments, package: &Package, report: &Report) -> String {
    let most = match report.verdict {
        _ if arguments.mimic.show_output => usize::MAX,
        Verdict::Reject | Verdict::Invalid => OUTPUT_LINES,
        Verdict::Promote | Verdict::Hold => return String::new(),
    };
    let path =
        report.run.as_ref().map(|run| package.run(run).join(forge_harness_store::runs::OUTPUT));
    let output = path.and_then(|path| fs::read(path).ok()).unwrap_or_default();
    last_lines(&String::from_utf8_lossy(&output), most)
}

fn last_lines(output: &str, most: usize) -> String {
    let skipped = output.lines().count().saturating_sub(most);
    let lines = output.lines().skip(skipped);
    let lines: String =
        lines.map(|line| format!("| {}\n", inert::line(&inert::clip(line, 1000)))).collect();
    match skipped {
        _ if lines.is_empty() => lines,
        0 => format!("---- output ----\n{lines}\n"),
        _ => format!("---- output, the last {most} lines ----\n{lines}\n"),
    }
}
