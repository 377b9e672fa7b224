//! The report as JUnit XML, with the tests that libtest prints: one a case, and `verdict`.
//!
//! A red case is a `failure`, and one that could not be measured an `error`. A known failure is
//! `skipped`, since it neither passed nor fails the run.

use std::{
    io::{self, Write},
    time::Duration,
};

use forge_harness_gate::{Finding, Verdict};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{
    sections::{self, Title},
    terminal,
};
use crate::{
    escape,
    report::{CaseReport, Report},
};

/// Writes the XML.
pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let name = escape::line(&report.suite);
    let mut suite = TestSuite::new(&*name);
    suite.add_property(("verdict", &*report.verdict.to_string()));
    for mut test in report.cases.iter().map(case).chain([verdict(report)]) {
        test.set_classname(&*name);
        suite.add_test_case(test);
    }
    let mut xml = quick_junit::Report::new("forge-harness");
    let xml = xml.add_test_suite(suite).to_string().map_err(io::Error::other)?;
    // XML forbids these two characters. It forbids control characters too, but quick-junit drops those.
    out.write_all(xml.replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}").as_bytes())
}

fn case(case: &CaseReport) -> TestCase {
    let result = &case.result;
    let errors = result.candidate.errors + result.baseline.map_or(0, |baseline| baseline.errors);
    let mut status = match result.finding {
        Finding::Unmeasured if errors == 0 => TestCaseStatus::skipped(),
        Finding::Unmeasured => TestCaseStatus::non_success(NonSuccessKind::Error),
        _ if result.red => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ if result.candidate.passed * 2 > result.candidate.trials => TestCaseStatus::success(),
        _ => TestCaseStatus::skipped(),
    };
    if !matches!(status, TestCaseStatus::Success { .. }) {
        status.set_message(&*escape::line(&result.to_string()));
        status.set_description(terminal::case(case));
    }
    let mut test = TestCase::new(&*escape::line(&result.id), status);
    test.time = case.latency_us[1].map(Duration::from_micros);
    test
}

fn verdict(report: &Report) -> TestCase {
    let mut status = match report.verdict {
        _ if Title::of(report) == Title::Shard => TestCaseStatus::skipped(),
        Verdict::Promote | Verdict::Hold => TestCaseStatus::success(),
        Verdict::Reject => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Invalid => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_message(&*escape::line(&sections::headline(report)));
    let mut test = TestCase::new("verdict", status);
    test.set_system_out(terminal::summary(report, false));
    test
}
