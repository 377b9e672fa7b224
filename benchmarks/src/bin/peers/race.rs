//! Runs programs in turn on the same cases.

use std::{
    fmt, fs,
    io::{BufWriter, Write},
    path::Path,
    process::Command,
};

use anyhow::{Result, ensure};
use forge_harness_benchmarks::usage::Usage;
use serde_json::json;
use tempfile::TempDir;

use crate::model::answer;

/// The median of each measure over a program's runs.
#[derive(Clone, Copy)]
pub struct Figures {
    pub wall: f64,
    pub cpu: f64,
    pub megabytes: f64,
}

impl Figures {
    pub fn of(runs: &[Usage]) -> Self {
        let median = |measure: fn(&Usage) -> f64| {
            let mut values: Vec<_> = runs.iter().map(measure).collect();
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        };
        Self {
            wall: median(|run| run.wall.as_secs_f64()),
            cpu: median(|run| run.cpu.as_secs_f64()),
            megabytes: median(Usage::megabytes),
        }
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { wall, cpu, megabytes } = self;
        match wall {
            ..0.2 => write!(f, "{:.0} ms", wall * 1000.0),
            _ => write!(f, "{wall:.2} s, {cpu:.2} s CPU, {megabytes:.0} MB"),
        }
    }
}

/// A number of cases, and the model that answers them.
pub struct Race {
    pub cases: usize,
    pub url: String,
    pub laps: usize,
}

impl Race {
    /// They take turns, so that a machine that slows down slows them all. Each run starts in a
    /// fresh folder under `folder`.
    pub fn run<const N: usize>(
        &self,
        folder: &Path,
        mut programs: [Command; N],
    ) -> Result<[Figures; N]> {
        let mut runs = [const { Vec::new() }; N];
        for _ in 0..self.laps {
            for (program, runs) in programs.iter_mut().zip(&mut runs) {
                runs.push(self.lap(&TempDir::new_in(folder)?, program)?);
            }
        }
        Ok(runs.map(|runs| Figures::of(&runs)))
    }

    fn lap(&self, folder: &TempDir, program: &mut Command) -> Result<Usage> {
        let folder = folder.path();
        let mut rows = BufWriter::new(fs::File::create(folder.join("cases.jsonl"))?);
        for number in 0..self.cases {
            let input = format!("question {number}");
            let row =
                json!({"id": format!("c{number}"), "expected": answer(&input), "input": input});
            writeln!(rows, "{row}")?;
        }
        rows.flush()?;
        fs::write(folder.join("evals.yaml"), self.evalcore_settings())?;

        let log = fs::File::create(folder.join("output.log"))?;
        program.current_dir(folder).stdout(log.try_clone()?).stderr(log);
        program.env("CARGO_MANIFEST_DIR", folder).env("OPENAI_BASE_URL", &self.url);
        program.env("NO_PROXY", "127.0.0.1").env_remove("OPENAI_API_KEY");
        let usage = Usage::of(program)?;
        let output = || fs::read_to_string(folder.join("output.log")).unwrap_or_default();
        ensure!(usage.status.success(), "{program:?} failed:\n{}", output());
        Ok(usage)
    }

    fn evalcore_settings(&self) -> String {
        let target = |model| json!({"type": "openai-compatible", "url": self.url, "model": model});
        let settings = json!({
            "targets": {"old": target("old"), "new": target("new")},
            "datasets": [{"file": "cases.jsonl"}],
            "scorers": [
                {"type": "exact"},
                {"type": "contains", "value": "answer"},
                {"type": "regex", "pattern": r"\d+\.$"},
            ],
            "run": {"concurrency": 64, "matrix": ["old", "new"]},
        });
        settings.to_string()
    }
}

pub fn ours(suite: &Path) -> Command {
    let mut command = Command::new(suite);
    // No long reply equals its expected text.
    command.arg("--quiet").env("FORGE_ALLOW_NO_PASSES", "true");
    command.envs([("FORGE_RERUNS", "off"), ("FORGE_CONCURRENCY", "64"), ("FORGE_CACHE", "off")]);
    command
}

pub fn evalcore(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.args(["run", "evals.yaml", "--quiet", "--cache", "off", "--no-history"]);
    command
}
