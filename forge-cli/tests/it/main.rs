//! The `forge-harness` command, run in throwaway repos.

mod action;
mod annotations;
mod browser;
mod compare;
mod formats;
#[cfg(unix)]
mod improve;
mod init;
mod merge;
mod models;
mod page;
mod proxy;
mod runs;
mod show;
mod snapshots;
#[cfg(feature = "team")]
mod team;

use std::path::Path;

use forge_harness_tests::Command;

/// The command with these words, in `folder`.
fn cli(folder: &Path, words: &str) -> Command {
    Command::new(env!("CARGO_BIN_EXE_forge-harness"), folder).args(words)
}
