//! The `forge-harness` command: all that happens around runs.

mod commands;
mod driver;
mod exit;
mod improve;
#[cfg(feature = "team")]
mod mcp;
mod output;
#[cfg(feature = "team")]
mod stop;

use std::process::ExitCode;

use clap::Parser;

/// Works with the runs of Forge Harness suites. `cargo test` runs them.
#[derive(Parser)]
#[command(name = "forge-harness", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    exit::code(Cli::parse().command.run())
}
