//! What a test binary prints: libtest's line for each case and for the verdict, then a summary.
//!
//! No case's result is final before the verdict, so every test waits for the same report.
//! libtest-mimic gets two threads. The test `verdict` occupies one, and ends only after the cases
//! have ended in order on the other.

use std::{
    cell::Cell,
    fs,
    io::{self, Write},
    process::ExitCode,
    sync::{
        Arc, LazyLock,
        mpsc::{self, Sender},
    },
};

use forge_harness_gate::{Finding, Verdict};
use forge_harness_store::{
    escape,
    report::Report,
    run::RunStore,
    view::{github, terminal},
};
use libtest_mimic::{ColorSetting, Completion, Failed, Trial};

use super::{
    arguments::{CommandLine, VERDICT},
    selection::{TestKind, TestLine},
};
use crate::{suite::Package, user_code::catch};

/// The name of placeholder tests that libtest-mimic is told to skip. The cases are already
/// selected, and the placeholders only make its count of "filtered out" right.
const FILTERED_OUT: &str = "\0";

/// The first test that needs the report runs the suite, and the others wait for it.
type LazyReport = Arc<LazyLock<Arc<Report>, Box<dyn FnOnce() -> Arc<Report> + Send>>>;

thread_local! {
    /// Dropped when the cases' thread ends, which tells `verdict` that their lines are queued.
    static UNTIL_THREAD_ENDS: Cell<Option<Sender<()>>> = const { Cell::new(None) };
}

pub fn list(arguments: &CommandLine, names: impl Iterator<Item = String>) {
    print(arguments, names.map(|name| Trial::test(name, || Ok(()))).collect(), 0);
}

/// Prints a selection that holds only ignored tests, or none.
pub fn run_none(arguments: &CommandLine, tests: Vec<TestLine>, filtered_out: usize, suite: &str) {
    if arguments.junit {
        let results = tests.iter().map(|test| (&*test.name, Ok(ignored(&test.kind))));
        return drop(print_junit(suite, &Vec::from_iter(results)));
    }
    let trials = tests
        .into_iter()
        .map(|test| Trial::ignorable_test(&*test.name, move || Ok(ignored(&test.kind))));
    print(arguments, trials.collect(), filtered_out);
}

pub fn run(
    arguments: &CommandLine,
    tests: Vec<TestLine>,
    filtered_out: usize,
    suite: &'static str,
    judge: impl FnOnce() -> Report + Send + 'static,
) -> Arc<Report> {
    let report: LazyReport = Arc::new(LazyLock::new(Box::new(move || {
        let crashed = |panic| Report::invalid(suite, format!("the harness {panic}"));
        Arc::new(catch(judge).unwrap_or_else(crashed))
    })));
    if arguments.junit {
        let verdict = (VERDICT, verdict(&report));
        let cases = tests.iter().map(|test| (&*test.name, result(&report, &test.kind)));
        let _ = print_junit(suite, &Vec::from_iter(cases.chain([verdict])));
        return LazyLock::force(&report).clone();
    }
    let (cases_running, cases_ended) = mpsc::channel();
    let verdict = Trial::ignorable_test(VERDICT, {
        let report = report.clone();
        move || {
            let report = LazyLock::force(&report);
            let _ = cases_ended.recv();
            verdict(report)
        }
    });
    let mut cases_running = Some(cases_running);
    let cases = tests.into_iter().map(|test| trial(test, report.clone(), cases_running.take()));
    let trials = [verdict].into_iter().chain(cases).collect();
    drop(cases_running);
    print(arguments, trials, filtered_out);
    // If standard output was closed before any test started, the suite runs only now.
    LazyLock::force(&report).clone()
}

fn trial(test: TestLine, report: LazyReport, running: Option<Sender<()>>) -> Trial {
    Trial::ignorable_test(&*test.name, move || {
        if running.is_some() {
            UNTIL_THREAD_ENDS.set(running);
        }
        result(&report, &test.kind)
    })
}

fn verdict(report: &Report) -> Result<Completion, Failed> {
    match report.verdict.exit_code() {
        0 if report.shard.is_some() => Ok(Completion::ignored_with("left to the merge")),
        0 => Ok(Completion::Completed),
        _ => {
            let why = escape::block(&terminal::headline(report), 2);
            Err(format!("{}: {why}", report.verdict).into())
        }
    }
}

fn ignored(kind: &TestKind) -> Completion {
    match kind {
        TestKind::Ignored(reason) if !reason.is_empty() => Completion::ignored_with(reason),
        _ => Completion::ignored(),
    }
}

fn result(report: &LazyReport, kind: &TestKind) -> Result<Completion, Failed> {
    let TestKind::Case(position) = *kind else { return Ok(ignored(kind)) };
    let Some(case) = report.cases.get(position) else {
        return Ok(Completion::ignored_with("not run"));
    };
    let result = &case.result;
    let errors = result.candidate.errors + result.baseline.map_or(0, |baseline| baseline.errors);
    match result.finding {
        Finding::Unmeasured if errors == 0 => Ok(Completion::ignored_with("not run")),
        _ if result.red => Err(terminal::case(case).into()),
        Finding::Unmeasured => Ok(Completion::ignored_with("unmeasured")),
        _ => Ok(Completion::Completed),
    }
}

fn print(arguments: &CommandLine, mut trials: Vec<Trial>, filtered_out: usize) {
    trials.extend((0..filtered_out).map(|_| Trial::test(FILTERED_OUT, || Ok(()))));
    let arguments = libtest_mimic::Arguments {
        filter: None,
        skip: if filtered_out > 0 { vec![FILTERED_OUT.into()] } else { Vec::new() },
        exact: true,
        ignored: false,
        bench: false,
        test_threads: Some(2),
        ..arguments.mimic.clone()
    };
    // libtest-mimic panics if standard output is closed, which must not change the verdict.
    let _ = catch(|| libtest_mimic::run(&arguments, trials));
}

/// `--format junit`, which libtest-mimic lacks. It needs no cargo feature.
fn print_junit(suite: &str, tests: &[(&str, Result<Completion, Failed>)]) -> io::Result<()> {
    let (mut out, suite) = (io::BufWriter::new(io::stdout().lock()), xml(suite));
    let failures = tests.iter().filter(|(_, result)| result.is_err()).count();
    let skipped = tests.iter().filter(|it| matches!(it.1, Ok(Completion::Ignored { .. }))).count();
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<testsuites><testsuite name="{suite}" tests="{}" failures="{failures}" errors="0" skipped="{skipped}">"#,
        tests.len()
    )?;
    for (name, result) in tests {
        write!(out, r#"<testcase classname="{suite}" name="{}">"#, xml(name))?;
        match result {
            Ok(Completion::Completed) => {}
            Ok(Completion::Ignored { reason }) => {
                let reason = xml(reason.as_deref().unwrap_or_default());
                write!(out, r#"<skipped message="{reason}"/>"#)?;
            }
            Err(failed) => {
                let why = xml(failed.message().unwrap_or_default());
                write!(out, r#"<failure type="assert">{why}</failure>"#)?;
            }
        }
        writeln!(out, "</testcase>")?;
    }
    writeln!(out, "</testsuite></testsuites>")?;
    out.flush()
}

/// Escapes text for XML, on one line so that it cannot start a command to a CI runner.
fn xml(text: &str) -> String {
    let line = |line| {
        let line = escape::line(line).replace('&', "&amp;").replace('"', "&quot;");
        line.replace('<', "&lt;").replace('>', "&gt;").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
    };
    text.lines().map(line).collect::<Vec<_>>().join("&#10;")
}

/// How many lines of captured output a failed run shows. `--show-output` shows them all.
const OUTPUT_LINES: usize = 20;

/// The text for a process that ends before its verdict.
pub fn crash_summary(report: &Report, output: &str) -> String {
    let (announced, output) = (github::announce(report), last_lines(output, OUTPUT_LINES));
    format!("\n{announced}{output}{}", terminal::summary(report, false))
}

/// Prints the captured output and the summary, and returns the verdict's exit code.
pub fn summarize(arguments: &CommandLine, package: &Package, report: &Report) -> ExitCode {
    let color = match arguments.mimic.color {
        Some(ColorSetting::Always) => true,
        Some(ColorSetting::Never) => false,
        _ => console::colors_enabled(),
    };
    let text = github::announce(report)
        + &captured_output(arguments, package, report)
        + &terminal::summary(report, color);
    // A closed stream changes no verdict.
    let _ = match arguments.is_for_programs() {
        true => io::stderr().write_all(text.as_bytes()),
        false => io::stdout().write_all(text.as_bytes()),
    };
    report.verdict.exit_code().into()
}

/// What agents and tasks printed, where libtest would show it.
fn captured_output(arguments: &CommandLine, package: &Package, report: &Report) -> String {
    let most = match report.verdict {
        _ if arguments.mimic.show_output => usize::MAX,
        Verdict::Reject | Verdict::Invalid => OUTPUT_LINES,
        Verdict::Promote | Verdict::Hold => return String::new(),
    };
    let path =
        report.run.as_ref().map(|run| RunStore::of_package(&package.root).folder(run).output());
    let output = path.and_then(|path| fs::read(path).ok()).unwrap_or_default();
    last_lines(&String::from_utf8_lossy(&output), most)
}

fn last_lines(output: &str, most: usize) -> String {
    let skipped = output.lines().count().saturating_sub(most);
    let lines = output.lines().skip(skipped);
    let lines: String =
        lines.map(|line| format!("| {}\n", escape::line(&escape::clip(line, 1000)))).collect();
    match skipped {
        _ if lines.is_empty() => lines,
        0 => format!("---- output ----\n{lines}\n"),
        _ => format!("---- output, the last {most} lines ----\n{lines}\n"),
    }
}
