//! Builds what is measured, once.

use std::{
    env,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The arguments with which cargo finds the suite.
const SUITE: &str = "--package forge-harness-benchmarks --features interfaces --test sized";

/// The programs under test.
pub struct Programs {
    pub(super) suite: PathBuf,
    pub(super) command: PathBuf,
    /// This program, which also stands in for a model and a worker.
    pub(super) stand_in: PathBuf,
    /// `None` where cargo-nextest is not installed.
    pub(super) nextest: Option<Nextest>,
}

/// What nextest needs to run a suite that is built already, in another folder.
pub(super) struct Nextest {
    pub cargo_metadata: Vec<u8>,
    pub binaries_metadata: Vec<u8>,
}

impl Programs {
    /// Builds the suite and the command. A suite's build is a debug one unless it is `release`.
    pub fn build(release: bool) -> Result<Self> {
        let profile = if release { "--release" } else { "" };
        let command = "--package forge-harness-cli --bin forge-harness";
        let list = "nextest list --list-type binaries-only --message-format json --cargo-quiet";
        let nextest = || {
            anyhow::Ok(Nextest {
                cargo_metadata: cargo("metadata --format-version 1 --no-deps")?,
                binaries_metadata: cargo(&format!("{list} {SUITE} {profile}"))?,
            })
        };
        Ok(Self {
            // Asked first, since building the suite may replace this file.
            stand_in: env::current_exe()?,
            suite: executable(&format!("{SUITE} {profile}"), "sized")?,
            command: executable(&format!("{command} {profile}"), "forge-harness")?,
            nextest: cargo("nextest --version").is_ok().then(nextest).transpose()?,
        })
    }
}

fn executable(arguments: &str, name: &str) -> Result<PathBuf> {
    let printed = cargo(&format!("build -q --message-format json-render-diagnostics {arguments}"))?;
    let messages = serde_json::Deserializer::from_slice(&printed).into_iter::<Value>().flatten();
    let mut named = messages.filter(|message| message["target"]["name"] == name);
    let built = named.find_map(|message| message["executable"].as_str().map(PathBuf::from));
    built.with_context(|| format!("{name} was not built"))
}

fn cargo(arguments: &str) -> Result<Vec<u8>> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(arguments.split_whitespace()).current_dir(env!("CARGO_MANIFEST_DIR"));
    // Build scripts that watch what `cargo run` sets would have their crates built again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.to_string_lossy().starts_with(it))
        {
            cargo.env_remove(name);
        }
    }
    let output = cargo.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "`cargo {arguments}` failed");
    Ok(output.stdout)
}
