//! Has libtest-mimic print a line a case, and then the verdict's.
//!
//! No case's result is final before the verdict, so all tests wait for the one report. The test
//! `verdict` takes one of two threads; on the other the cases end in order, and then it does.

use std::{
    cell::Cell,
    sync::{
        Arc, LazyLock,
        mpsc::{self, Sender},
    },
};

use forge_harness_gate::Finding;
use forge_harness_store::report::{Report, inert, terminal};
use libtest_mimic::{Completion, Failed, Trial};

use super::{
    arguments::{Arguments, VERDICT},
    junit,
    selection::{Kind, Test},
};
use crate::trial::catch;

/// Selection is done, so libtest-mimic is left one filter: it drops the stand-ins that make its
/// count of filtered tests right.
const FILTERED_OUT: &str = "\0";

/// The report. Whoever needs it first runs the suite, and the others wait.
type Judged = Arc<LazyLock<Arc<Report>, Box<dyn FnOnce() -> Arc<Report> + Send>>>;

thread_local! {
    /// Dropped when the cases' thread ends, by which time their lines are queued.
    static UNTIL_THREAD_ENDS: Cell<Option<Sender<()>>> = const { Cell::new(None) };
}

pub fn list(arguments: &Arguments, tests: Vec<Test>) {
    print(arguments, tests.iter().map(|test| Trial::test(&*test.name, || Ok(()))).collect(), 0);
}

/// For a selection in which nothing runs.
pub fn run_none(arguments: &Arguments, tests: Vec<Test>, filtered_out: usize, suite: &str) {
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
    arguments: &Arguments,
    tests: Vec<Test>,
    filtered_out: usize,
    suite: &'static str,
    judge: impl FnOnce() -> Report + Send + 'static,
) -> Arc<Report> {
    let judged: Judged = Arc::new(LazyLock::new(Box::new(move || {
        let crashed = |panic| Report::invalid(suite, format!("the harness {panic}"));
        Arc::new(catch(judge).unwrap_or_else(crashed))
    })));
    if arguments.junit {
        let report = LazyLock::force(&judged);
        let cases = tests.iter().map(|test| (&*test.name, result(report, &test.kind)));
        let _ = junit::print(suite, &Vec::from_iter(cases.chain([(VERDICT, verdict(report))])));
        return report.clone();
    }
    let (cases_running, cases_ended) = mpsc::channel();
    let verdict = Trial::ignorable_test(VERDICT, {
        let judged = judged.clone();
        move || {
            let report = LazyLock::force(&judged);
            let _ = cases_ended.recv();
            verdict(report)
        }
    });
    let mut cases_running = Some(cases_running);
    let cases = tests.into_iter().map(|test| trial(test, judged.clone(), cases_running.take()));
    let trials = [verdict].into_iter().chain(cases).collect();
    drop(cases_running);
    print(arguments, trials, filtered_out);
    // Where not even the first line could be printed, the suite runs only now.
    LazyLock::force(&judged).clone()
}

fn trial(test: Test, judged: Judged, running: Option<Sender<()>>) -> Trial {
    Trial::ignorable_test(&*test.name, move || {
        if running.is_some() {
            UNTIL_THREAD_ENDS.set(running);
        }
        match test.kind {
            Kind::Case(position) => outcome(&judged, position),
            kind => Ok(ignored(&kind)),
        }
    })
}

fn result(report: &Report, kind: &Kind) -> Result<Completion, Failed> {
    if let Kind::Case(position) = kind { outcome(report, *position) } else { Ok(ignored(kind)) }
}

fn verdict(report: &Report) -> Result<Completion, Failed> {
    match report.verdict.exit_code() {
        0 if report.shard.is_some() => Ok(Completion::ignored_with("left to the merge")),
        0 => Ok(Completion::Completed),
        _ => {
            let why = inert::block(&terminal::headline(report), 2);
            Err(format!("{}: {why}", report.verdict).into())
        }
    }
}

fn ignored(kind: &Kind) -> Completion {
    match kind {
        Kind::Ignored(reason) if !reason.is_empty() => Completion::ignored_with(reason),
        _ => Completion::ignored(),
    }
}

fn outcome(report: &Report, position: usize) -> Result<Completion, Failed> {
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

fn print(arguments: &Arguments, mut trials: Vec<Trial>, filtered_out: usize) {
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
    // It panics when standard output is closed, which changes no verdict.
    let _ = catch(|| libtest_mimic::run(&arguments, trials));
}
