//! What is printed after libtest's lines: the captured output, and the summary of the report.

use std::{
    fs,
    io::{self, Write},
    process::ExitCode,
};

use forge_harness_gate::Verdict;
use forge_harness_store::{
    escape,
    report::Report,
    run::RunStore,
    view::{github, terminal},
};
use libtest_mimic::ColorSetting;

use super::arguments::CommandLine;
use crate::suite::Package;

/// How many lines of captured output a failed run shows. `--show-output` shows them all.
const OUTPUT_LINES: usize = 20;

/// The text for a process that ends before its verdict.
pub fn of_crash(report: &Report, output: &str) -> String {
    let (announced, output) = (github::announce(report), last_lines(output, OUTPUT_LINES));
    format!("\n{announced}{output}{}", terminal::summary(report, false))
}

/// Prints the summary, and returns the verdict's exit code.
pub fn print(arguments: &CommandLine, package: &Package, report: &Report) -> ExitCode {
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
