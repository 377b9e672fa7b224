use std::{env, path::PathBuf};

use anyhow::{Context, Result};

use crate::{
    exit::Exit,
    mcp::{McpOptions, serve},
};

/// Let a coding agent run suites and edit specs, without the answers: an MCP server on stdio
#[derive(clap::Args)]
pub struct Args {
    /// The suite's package or workspace
    #[arg(default_value = ".")]
    folder: PathBuf,
    #[command(flatten)]
    options: McpOptions,
}

pub fn run(Args { folder, options }: Args) -> Result<Exit> {
    env::set_current_dir(&folder).with_context(|| format!("can't enter {}", folder.display()))?;
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(serve(options));
    // A read of standard input can't be cancelled.
    runtime.shutdown_background();
    served.map(|()| Exit::Done)
}
