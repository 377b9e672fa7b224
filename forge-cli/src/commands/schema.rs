use anyhow::Result;

use crate::{
    exit::{self, Exit},
    file_suite,
};

/// Print the JSON Schema of a suite's file, for your editor
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<Exit> {
    exit::print(|out| writeln!(out, "{:#}", file_suite::schema()))?;
    Ok(Exit::Done)
}
