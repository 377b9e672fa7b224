//! One module a subcommand. Each has clap `Args`, whose comment is its help, and a function
//! `run(Args) -> anyhow::Result<Exit>`.

#[cfg(feature = "team")]
use crate::mcp;
use crate::{exit::Exit, improve};

// Declared outside the macro, where rustfmt finds them.
mod accept;
mod action;
mod bisect;
mod compare;
#[cfg(feature = "team")]
mod history;
mod import;
mod init;
#[cfg(feature = "team")]
mod jobs;
mod measure;
#[cfg(feature = "team")]
mod memory;
mod merge;
mod models;
mod proxy;
mod push;
mod record;
mod report;
mod resolve;
mod run;
mod schema;
#[cfg(feature = "team")]
mod serve;
mod show;
#[cfg(feature = "team")]
mod worker;

macro_rules! commands {
    ($($(#[$only:meta])? $name:ident => $module:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($(#[$only])? $name($module::Args),)*
        }

        impl Command {
            pub fn run(self) -> anyhow::Result<Exit> {
                match self {
                    $($(#[$only])? Self::$name(args) => $module::run(args),)*
                }
            }
        }
    };
}

// In the order of `--help`.
commands! {
    Init => init,
    Import => import,
    Run => run,
    Measure => measure,
    Bisect => bisect,
    Report => report,
    Compare => compare,
    Show => show,
    Merge => merge,
    Record => record,
    Accept => accept,
    Resolve => resolve,
    Improve => improve,
    #[cfg(feature = "team")]
    History => history,
    Push => push,
    #[cfg(feature = "team")]
    Serve => serve,
    #[cfg(feature = "team")]
    Jobs => jobs,
    #[cfg(feature = "team")]
    Worker => worker,
    #[cfg(feature = "team")]
    Memory => memory,
    #[cfg(feature = "team")]
    Mcp => mcp,
    Schema => schema,
    Proxy => proxy,
    Models => models,
    Action => action,
}
