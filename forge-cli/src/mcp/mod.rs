//! `forge-harness mcp`: a coding agent runs suites and edits their specs, and learns no more of them
//! than the improve loop's proposer does.
//!
//! Two things keep it so. A tool answers with a type of `answers`, or with a `Trouble`, and neither
//! has a field for text that a task, a scorer or a compiler wrote. And a case gets into an answer only
//! through `Visible`, which is made anew for each call from the suite as it is then.

mod answers;
mod arguments;
mod budget;
mod built;
mod caller;
mod recall;
mod runs;
mod spec;
mod tools;
mod trouble;
mod verdict;
mod visible;

use std::{env, io};

use anyhow::{Context, Result};
use rmcp::ServiceExt;
use tokio::io::AsyncWrite;

use crate::store::DatabaseArgs;

/// What the person who starts the server decides, and no tool can change.
#[derive(Clone, clap::Args)]
#[group(id = "mcp")]
pub struct Options {
    /// The cargo features to build suites with
    #[arg(long, default_value = "", hide_default_value = true)]
    pub features: String,
    /// How many characters a spec may grow by [default: half of it, and at least 1000]
    #[arg(long, value_name = "CHARACTERS")]
    pub max_growth: Option<usize>,
    /// The most model calls that the session may make [default: the suite's budget]
    #[arg(long, value_name = "N")]
    pub max_calls: Option<u64>,
    /// The most dollars that it may spend [default: the suite's budget]
    #[arg(long, value_name = "AMOUNT", value_parser = crate::improve::dollars)]
    pub max_dollars: Option<f64>,
    /// The history that memory searches.
    #[command(flatten)]
    pub database: DatabaseArgs,
}

/// Serves the current folder's workspace on standard input and output, until the client leaves.
pub async fn serve(options: Options) -> Result<()> {
    let server = tools::Server::new(dunce::canonicalize(env::current_dir()?)?, options);
    let transport = (tokio::io::stdin(), take_stdout()?);
    let running = server.serve(transport).await.context("no MCP client is on standard input")?;
    running.waiting().await?;
    Ok(())
}

/// From here on, whatever a library prints goes to standard error.
#[cfg(unix)]
fn take_stdout() -> io::Result<impl AsyncWrite + Unpin> {
    use std::os::fd::AsFd;
    let own = io::stdout().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok(tokio::fs::File::from_std(own.into()))
}

#[cfg(not(unix))]
fn take_stdout() -> io::Result<impl AsyncWrite + Unpin> {
    Ok(tokio::io::stdout())
}
