use anyhow::Result;
use forge_harness_verifier::{Family, Precision, Source, pull, pull_model};

use crate::exit::{self, Exit};

/// Manage local models
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Download the pinned models and ONNX Runtime, and print each model's folder
    Pull {
        /// A verifier, the embedder that memory needs, or all three
        #[arg(value_enum, default_value_t = Models::All)]
        models: Models,
        /// Take a verifier's int8 file in place of the full one
        #[arg(long)]
        quantized: bool,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Models {
    ToolCall,
    FinalResponse,
    Embedder,
    All,
}

pub fn run(args: Args) -> Result<Exit> {
    let Action::Pull { models, quantized } = args.action;
    let families: &[Family] = match models {
        Models::ToolCall => &[Family::ToolCall],
        Models::FinalResponse => &[Family::FinalResponse],
        Models::Embedder => &[],
        Models::All => &Family::ALL,
    };
    let precision = if quantized { Precision::Quantized } else { Precision::Full };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut folders = Vec::new();
    if matches!(models, Models::Embedder | Models::All) {
        folders.push(runtime.block_on(pull_model(&Source::minilm()))?);
    }
    folders.extend(runtime.block_on(pull(families, precision))?);
    exit::print(|out| folders.iter().try_for_each(|folder| writeln!(out, "{}", folder.display())))?;
    Ok(Exit::Done)
}
