use std::{env, ffi::OsString, path::Path};

use anyhow::{Context, Result, ensure};
use forge_harness_gate::Verdict;

use crate::{
    exit::{Exit, say},
    file_suite::{self, SuiteFile},
};

/// Run a suite that is a file, or else each suite in evals/
#[derive(clap::Args)]
#[command(after_help = "\
Among the options are --tags TAG,-TAG, --skip FILTER, --exact, --list and --no-capture.
`forge-harness run FILE -- --help` lists them all.")]
pub struct Args {
    /// The suite's file, filters on the ids of its cases, and the options of `cargo test`
    #[arg(value_name = "[FILE] FILTER", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn run(Args { mut words }: Args) -> Result<Exit> {
    // Unlike cargo, this command has no options that would need setting apart.
    if let Some(dashes) = words.iter().position(|word| word == "--") {
        words.remove(dashes);
    }
    let suites = match words.first().map(Path::new).filter(|it| SuiteFile::is_path(it)) {
        Some(_) => vec![SuiteFile::at(words.remove(0).as_ref())?],
        None => {
            let (suites, others) = SuiteFile::around(&dunce::canonicalize(env::current_dir()?)?)?;
            others.iter().for_each(|it| say(&format!("note: {} is no suite", it.display())));
            suites
        }
    };
    ensure!(
        !suites.is_empty(),
        "found no suite in evals/. Name its file, or add one with `forge-harness init`. \
         A suite in Rust runs with `cargo test`"
    );
    if let [only] = &suites[..] {
        return Ok(Exit::Suite(file_suite::run(only, words)?));
    }
    let mut failures = Vec::new();
    for suite in &suites {
        say(&format!("Running {}", suite.file));
        let status = suite.command()?.args(&words).status().context("can't start a suite")?;
        failures.extend(status.code().map_or(Some(-1), |code| (code != 0).then_some(code)));
        // Only Ctrl-C or a signal ends a suite without a verdict's code.
        if !matches!(status.code(), Some(0 | 2 | 101)) {
            break;
        }
    }
    Ok(match &failures[..] {
        [] => Exit::Done,
        codes if codes.contains(&Verdict::Reject.exit_code().into()) => {
            Exit::Judged(Verdict::Reject)
        }
        _ => Exit::Judged(Verdict::Invalid),
    })
}
