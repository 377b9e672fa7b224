//! Builds the programs in `benchmarks/peers`, and installs evalcore's command.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use forge_harness_benchmarks::usage::Usage;
use serde_json::{Deserializer, Value};

pub const IN_PROCESS: &str = "test --no-run --package ours --test in_process";
pub const OVER_HTTP: &str = "test --no-run --package ours --features http --test http";
pub const EVALCORE_LIBRARY: &str = "build --package with-evalcore";
pub const FLOOR: &str = "build --package floor";
pub const MIRA: &str = "build --package with-mira";

#[derive(Clone, Copy)]
pub enum Profile {
    Debug,
    Release,
}

pub struct Programs {
    /// Keeps the builds from one run to the next.
    pub folder: PathBuf,
}

impl Programs {
    /// The executable that this cargo command makes.
    pub fn build(&self, command: &str, profile: Profile) -> Result<PathBuf> {
        let mut cargo = cargo(command, &self.folder.join("target"));
        cargo.args(matches!(profile, Profile::Release).then_some("--release"));
        let output = cargo.arg("--message-format=json-render-diagnostics").output()?;
        ensure!(output.status.success(), "`cargo {command}` failed");
        let messages = Deserializer::from_slice(&output.stdout).into_iter::<Value>();
        let built = messages.flatten().find_map(|it| it["executable"].as_str().map(PathBuf::from));
        built.with_context(|| format!("`cargo {command}` made no executable"))
    }

    /// What this cargo command takes in an empty target folder, with its crates downloaded.
    pub fn build_cold(&self, command: &str) -> Result<Usage> {
        let target = self.folder.join("cold");
        ensure!(cargo("fetch", &target).status()?.success(), "`cargo fetch` failed");
        if target.exists() {
            fs::remove_dir_all(&target)?;
        }
        let usage = Usage::of(&mut cargo(command, &target))?;
        ensure!(usage.status.success(), "`cargo {command}` failed");
        Ok(usage)
    }

    pub fn evalcore_command(&self) -> Result<PathBuf> {
        let mut install = cargo("install evalcore@0.7.5", &self.folder.join("target"));
        ensure!(install.arg("--root").arg(&self.folder).status()?.success(), "no evalcore");
        Ok(self.folder.join("bin/evalcore"))
    }
}

fn cargo(command: &str, target: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(command.split(' ')).arg("--quiet").stderr(Stdio::inherit());
    cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/peers"));
    // Here the harness is a path dependency. From git or a registry it is never built incrementally.
    cargo.env("CARGO_TARGET_DIR", target).env("CARGO_INCREMENTAL", "0");
    cargo
}
