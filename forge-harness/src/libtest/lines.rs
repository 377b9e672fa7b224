//! Prints libtest's line for each case, and then the verdict's, through libtest-mimic.
//!
//! No case's result is final before the verdict, so every test waits for the same report.
//! libtest-mimic gets two threads. The test `verdict` occupies one, and ends only after the cases
//! have ended in order on the other.

use std::{
    cell::Cell,
    sync::{
        Arc, LazyLock,
        mpsc::{self, Sender},
    },
};

use forge_harness_gate::Finding;
use forge_harness_store::{escape, report::Report, view::terminal};
use libtest_mimic::{Completion, Failed, Trial};

use super::{
    arguments::{CommandLine, VERDICT},
    junit,
    selection::{TestKind, TestLine},
};
use crate::user_code::catch;

/// The name of placeholder tests that libtest-mimic is told to skip. The cases are already
/// selected, and the placeholders only make its count of "filtered out" right.
const FILTERED_OUT: &str = "\0";

/// The first test that needs the report runs the suite, and the others wait for it.
type LazyReport = Arc<LazyLock<Arc<Report>, Box<dyn FnOnce() -> Arc<Report> + Send>>>;

thread_local! {
    /// Dropped when the cases' thread ends, which tells `verdict` that their lines are queued.
    static UNTIL_THREAD_ENDS: Cell<Option<Sender<()>>> = const { Cell::new(None) };
}

pub fn list(arguments: &CommandLine, tests: Vec<TestLine>) {
    print(arguments, tests.iter().map(|test| Trial::test(&*test.name, || Ok(()))).collect(), 0);
}

/// Prints a selection that holds only ignored tests, or none.
pub fn run_none(arguments: &CommandLine, tests: Vec<TestLine>, filtered_out: usize, suite: &str) {
    if arguments.junit {
        let results = tests.iter().map(|test| (&*test.name, Ok(ignored(&test.kind))));
        return drop(junit::print(suite, &Vec::from_iter(results)));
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
        let _ = junit::print(suite, &Vec::from_iter(cases.chain([verdict])));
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
