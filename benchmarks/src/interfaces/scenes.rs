//! What is timed. A scene sets a repo up at some size, and times a few commands in it.

use std::{fs, iter};

use anyhow::Result;
use forge_harness_store::run::RunFolder;

use super::{
    cases::{EachWord, Row},
    repo::{Repo, Server},
};

/// Commands that are timed in one repo.
pub struct Scene {
    /// What `--only` knows it by.
    pub name: &'static str,
    /// The smallest size.
    pub(super) size: usize,
    pub(super) unit: &'static str,
    pub(super) play: fn(&mut Repo, usize) -> Result<()>,
}

/// Every scene.
pub const SCENES: &[Scene] = &[
    Scene { name: "formats", size: 400, unit: "rows", play: formats },
    Scene { name: "glob", size: 100, unit: "files", play: glob },
    Scene { name: "runs", size: 200, unit: "cases", play: runs },
    Scene { name: "reports", size: 200, unit: "cases", play: reports },
    Scene { name: "snapshots", size: 200, unit: "cases", play: snapshots },
    Scene { name: "regressions", size: 100, unit: "cases", play: regressions },
    Scene { name: "checks", size: 30, unit: "checks a case", play: checks },
    Scene { name: "fields", size: 30, unit: "fields", play: fields },
    Scene { name: "turns", size: 10, unit: "turns a case", play: turns },
    Scene { name: "tools", size: 30, unit: "calls a case", play: tools },
    Scene { name: "cache", size: 30, unit: "cases", play: cache },
    Scene { name: "worker", size: 50, unit: "cases", play: worker },
    Scene { name: "command", size: 10, unit: "cases", play: command },
    Scene { name: "proxy", size: 10, unit: "cases", play: proxy },
    Scene { name: "stream", size: 500, unit: "words", play: stream },
    Scene { name: "history", size: 100, unit: "cases", play: history },
    Scene { name: "history-runs", size: 4, unit: "runs", play: history_of_runs },
];

fn formats(repo: &mut Repo, size: usize) -> Result<()> {
    for format in ["jsonl", "json", "csv", "tsv", "yaml", "toml"] {
        let file = format!("rows.{format}");
        repo.cases(&file, (0..size).map(Row::varied))?;
        repo.time(&format!("`--list`, {}", format.to_uppercase()), repo.suite().arg("--list"))?;
        fs::rename(repo.root.join("cases").join(&file), repo.root.join(file))?;
    }
    repo.varied_cases(size)?;
    repo.time("a name filter that selects one", repo.suite().arg("row_7_"))
}

fn glob(repo: &mut Repo, size: usize) -> Result<()> {
    for number in 0..size {
        repo.cases(&format!("{number}.json"), iter::once(Row::varied(number)))?;
    }
    repo.time("`--list`, a glob", repo.suite().arg("--list"))
}

fn runs(repo: &mut Repo, size: usize) -> Result<()> {
    repo.varied_cases(size)?;
    repo.time("a run", &mut repo.suite())?;
    let first = repo.last_run()?;
    repo.time("rescoring", repo.suite().env("FORGE_RESCORE", "last"))?;
    // As `kill -9` might leave it, in the middle of a line.
    let journal = fs::File::options().write(true).open(first.join(RunFolder::JOURNAL))?;
    journal.set_len(journal.metadata()?.len() / 2)?;
    let id = first.file_name().unwrap_or_default();
    repo.time("resuming halfway", repo.suite().env("FORGE_RESUME", id))?;

    let Some(built) = &repo.programs.nextest else { return Ok(()) };
    fs::write(repo.root.join("cargo.json"), &built.cargo_metadata)?;
    fs::write(repo.root.join("binaries.json"), &built.binaries_metadata)?;
    let mut nextest = repo.program("cargo-nextest");
    nextest.args(["nextest", "run", "--workspace-remap", ".."]).env("FORGE_RERUNS", "off");
    nextest.args(["--cargo-metadata", "cargo.json", "--binaries-metadata", "binaries.json"]);
    repo.time("a run under nextest", &mut nextest)
}

/// Of a run in which a fifth of the cases regress.
fn reports(repo: &mut Repo, size: usize) -> Result<()> {
    repo.varied_cases(size)?;
    repo.run(&mut repo.suite())?;
    let first = repo.last_run()?;
    let mut worse = repo.suite();
    repo.rejected().run(worse.env("AGENT", "worse"))?;
    for format in ["text", "json", "markdown", "junit", "html"] {
        let words = format!("report -f {format}");
        repo.time(&format!("`{words}`"), &mut repo.command(&words))?;
    }
    repo.time("`compare`", repo.command("compare").arg(first))?;
    repo.time("`show`", &mut repo.command("show row_7_"))
}

fn snapshots(repo: &mut Repo, size: usize) -> Result<()> {
    repo.varied_cases(size)?;
    let mut record = repo.suite();
    record.env_remove("FORGE_RERUNS").env("INSTA_UPDATE", "always");
    repo.time("recording a snapshot", &mut record)?;
    repo.time("a run against it", repo.suite().env_remove("FORGE_RERUNS"))?;
    fs::remove_dir_all(repo.root.join(".forge"))?;
    for number in 1..=4 {
        let mut shard = repo.suite();
        shard.env_remove("FORGE_RERUNS").env("FORGE_ROUNDS", "1");
        shard.env("FORGE_SHARD", format!("{number}/4"));
        match number {
            1 => repo.time("one shard of 4", &mut shard)?,
            _ => drop(repo.run(&mut shard)?),
        }
    }
    repo.time("`merge`", &mut repo.command("merge .forge/runs"))
}

fn regressions(repo: &mut Repo, size: usize) -> Result<()> {
    repo.varied_cases(size)?;
    let mut suite = repo.suite();
    suite.env_remove("FORGE_RERUNS").env("AGENT", "worse");
    repo.rejected().time("a fifth regress, with reruns", &mut suite)
}

/// Records five cases that each do much, and judges against that.
fn heavy(repo: &mut Repo, name: &str, words: usize, each: EachWord, agent: &str) -> Result<()> {
    repo.cases("rows.jsonl", (0..5).map(|number| Row::new(number, words, Some(each))))?;
    let mut suite = repo.suite();
    repo.run(suite.env_remove("FORGE_RERUNS").env("AGENT", agent).env("INSTA_UPDATE", "always"))?;
    repo.time(name, suite.env_remove("INSTA_UPDATE"))
}

fn checks(repo: &mut Repo, size: usize) -> Result<()> {
    heavy(repo, "many checks", size, EachWord::Check, "echo")
}

fn fields(repo: &mut Repo, size: usize) -> Result<()> {
    repo.cases("rows.jsonl", iter::once(Row::new(0, size, Some(EachWord::Field))))?;
    let mut suite = repo.suite();
    repo.run(suite.env_remove("FORGE_RERUNS").env("INSTA_UPDATE", "always"))?;
    suite.env_remove("INSTA_UPDATE").env("AGENT", "broken");
    repo.rejected().time("`json_fields`, all regress", &mut suite)
}

fn turns(repo: &mut Repo, size: usize) -> Result<()> {
    heavy(repo, "long conversations", size, EachWord::Ask, "echo")
}

fn tools(repo: &mut Repo, size: usize) -> Result<()> {
    heavy(repo, "many tool calls, in any order", size, EachWord::Call, "tools")
}

fn cache(repo: &mut Repo, size: usize) -> Result<()> {
    repo.varied_cases(size)?;
    let (model, mut suite) = (repo.model()?, repo.suite());
    suite.env("AGENT", "model").env("OPENAI_BASE_URL", &model.url);
    repo.time("model calls, no cache", &mut suite)?;
    repo.time("writing the cache", suite.env("FORGE_CACHE", "auto"))?;
    repo.time("replaying it", suite.env("FORGE_CACHE", "replay"))
}

fn worker(repo: &mut Repo, size: usize) -> Result<()> {
    repo.varied_cases(size)?;
    let stand_in = &repo.programs.stand_in;
    repo.time("a worker", repo.suite().env("AGENT", "worker").env("WORKER", stand_in))
}

fn command(repo: &mut Repo, size: usize) -> Result<()> {
    repo.varied_cases(size)?;
    repo.time("a command agent, `cat`", repo.suite().env("AGENT", "command"))
}

fn proxy(repo: &mut Repo, size: usize) -> Result<()> {
    repo.varied_cases(size)?;
    through_proxy(repo, "`proxy`", "model")?;
    through_proxy(repo, "`proxy`, streaming", "stream")
}

fn stream(repo: &mut Repo, size: usize) -> Result<()> {
    repo.cases("rows.jsonl", iter::once(Row::new(0, size, None)))?;
    through_proxy(repo, "`proxy`, a long stream", "stream")
}

fn history(repo: &mut Repo, size: usize) -> Result<()> {
    repo.varied_cases(size)?;
    repo.run(&mut repo.suite())?;
    repo.time("`history`, indexing a run", &mut repo.command("history"))
}

fn history_of_runs(repo: &mut Repo, size: usize) -> Result<()> {
    repo.varied_cases(10)?;
    for _ in 0..size {
        repo.run(repo.suite().env("FORGE_KEEP_RUNS", size.to_string()))?;
    }
    repo.time("`history`, indexing runs", &mut repo.command("history"))?;
    repo.time("`history --flaky`, once indexed", &mut repo.command("history --flaky"))
}

/// Measures the proxy's own process, while the suite is its client.
fn through_proxy(repo: &mut Repo, name: &str, agent: &str) -> Result<()> {
    let model = repo.model()?;
    let mut proxy =
        Server::start(repo.command("proxy --listen 127.0.0.1:0 --upstream").arg(&model.url))?;
    repo.run(repo.suite().env("AGENT", agent).env("OPENAI_BASE_URL", &proxy.url))?;
    repo.measured.push((name.into(), proxy.stop()?));
    Ok(())
}
