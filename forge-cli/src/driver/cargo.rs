//! The cargo commands that the driver runs.

use std::{
    env,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::Result;
use cargo_metadata::{Metadata, MetadataCommand};
use forge_harness_core::git;

fn command(folder: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(folder).stdin(Stdio::null());
    cargo
}

/// Describes the workspace around `folder`. Cargo is not given the `withheld` variables.
pub fn metadata(folder: &Path, withheld: &[&str]) -> Result<Metadata> {
    let mut cargo = command(folder);
    cargo.args(["metadata", "--no-deps", "--format-version=1"]);
    withheld.iter().fold(&mut cargo, Command::env_remove);
    Ok(MetadataCommand::parse(git::text(&mut cargo)?)?)
}

/// `cargo test` for one suite of the package in `folder`.
pub fn test(folder: &Path, package: &str, suite: &str, features: &str) -> Command {
    let mut cargo = command(folder);
    cargo.arg("test").arg(format!("--package={package}")).arg(format!("--test={suite}"));
    cargo.arg(format!("--features={features}"));
    cargo
}
