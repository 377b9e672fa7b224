use anyhow::Result;

use crate::{
    exit::{self, Exit},
    improve::{LoopOptions, check_held_out, improve},
};

/// Improve an agent's spec on a branch of its own: a model proposes, and the gate decides
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: LoopOptions,
    /// Only check the held-out cases: the spec at HEAD against the one at this git ref
    #[arg(long, value_name = "REF", conflicts_with_all = ["resume", "dry_run"])]
    check_held_out: Option<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    forge_harness_agent::__private::install_tls_provider();
    let (text, ended) = match &args.check_held_out {
        Some(base) => {
            let (text, verdict) = check_held_out(&args.options, base)?;
            (text, Ok(Exit::Judged(verdict)))
        }
        None => {
            let (text, ended) = improve(&args.options)?;
            (text, ended.map(|()| Exit::Done))
        }
    };
    exit::print(|out| writeln!(out, "{text}"))?;
    ended
}
