//! The `forge-harness` command: suites that are files, and all that happens around runs.

mod commands;
mod driver;
mod exit;
mod file_suite;
mod improve;
#[cfg(feature = "team")]
mod mcp;
mod output;
mod planned_files;
mod promptfoo;
#[cfg(feature = "team")]
mod stop;

use std::process::ExitCode;

use clap::Parser;

/// Runs Forge Harness suites that are files, and works with the runs of every suite.
#[derive(Parser)]
#[command(name = "forge-harness", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    exit::code(Cli::parse().command.run())
}
