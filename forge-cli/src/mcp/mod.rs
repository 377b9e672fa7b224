//! `forge-harness mcp`: a coding agent runs suites and edits their specs, and learns no more of them
//! than the improve loop's proposer does.
//!
//! Two things ensure that. A tool answers with a type of [`answers`] or with a [`call::ToolError`], and
//! neither has a field for text that a task, a scorer or a compiler wrote. And a case gets into an
//! answer only through [`visible::VisibleCases`], which each call makes from the suite as it is then.

mod answers;
mod arguments;
mod budget;
mod call;
mod memory;
mod runs;
mod spec;
mod suite;
mod tools;
mod verdict;
mod visible;

use std::{env, io, path::PathBuf};

use anyhow::{Context, Result};
use rmcp::ServiceExt;
use tokio::io::AsyncWrite;

use crate::exit::Exit;

/// Let a coding agent run suites and edit specs, without the answers: an MCP server on stdio
#[derive(clap::Args)]
pub struct Args {
    /// The suite's package or workspace
    #[arg(default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    options: tools::McpOptions,
}

pub fn run(Args { folder, options }: Args) -> Result<Exit> {
    env::set_current_dir(&folder).with_context(|| format!("can't enter {}", folder.display()))?;
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(serve(options));
    // A read of standard input can't be cancelled.
    runtime.shutdown_background();
    served.map(|()| Exit::Done)
}

/// Serves the current folder's workspace on standard input and output, until the client leaves.
async fn serve(options: tools::McpOptions) -> Result<()> {
    let server = tools::McpServer::new(dunce::canonicalize(env::current_dir()?)?, options);
    let transport = (tokio::io::stdin(), take_stdout()?);
    let running = server.serve(transport).await.context("no MCP client is on standard input")?;
    running.waiting().await?;
    Ok(())
}

/// Reserves standard output for the protocol. Whatever a library prints there goes to standard error.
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
