use anyhow::Result;
use forge_harness_verifier::{Family, Precision, Source, pull, pull_model};

use crate::exit::{self, Exit};

/// Manage local models
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: ModelsCommand,
}

#[derive(clap::Subcommand)]
enum ModelsCommand {
    /// Download the pinned models and ONNX Runtime, and print each model's folder
    Pull {
        /// A verifier, the embedder that memory needs, or all three
        #[arg(value_enum, default_value_t = ModelChoice::All)]
        models: ModelChoice,
        /// Take a verifier's int8 file in place of the full one
        #[arg(long)]
        quantized: bool,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ModelChoice {
    ToolCall,
    FinalResponse,
    Embedder,
    All,
}

pub fn run(args: Args) -> Result<Exit> {
    let ModelsCommand::Pull { models, quantized } = args.action;
    let families: &[Family] = match models {
        ModelChoice::ToolCall => &[Family::ToolCall],
        ModelChoice::FinalResponse => &[Family::FinalResponse],
        ModelChoice::Embedder => &[],
        ModelChoice::All => &Family::ALL,
    };
    let precision = if quantized { Precision::Quantized } else { Precision::Full };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut folders = Vec::new();
    if matches!(models, ModelChoice::Embedder | ModelChoice::All) {
        folders.push(runtime.block_on(pull_model(&Source::minilm()))?);
    }
    folders.extend(runtime.block_on(pull(families, precision))?);
    exit::print(|out| folders.iter().try_for_each(|folder| writeln!(out, "{}", folder.display())))?;
    Ok(Exit::Done)
}
