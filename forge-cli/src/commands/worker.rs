use std::{path::PathBuf, process::Command};

use anyhow::Result;
use forge_harness_team::{
    database::DatabaseArgs,
    fleet::{self, FleetWorker, PlainName, Until, WorkerConfig},
    upload::LocalRepo,
};
use tokio::sync::watch;

use crate::{exit::Exit, improve, stop};

/// Take queued jobs, run their improve loops, and push their branches
#[derive(clap::Args)]
pub struct Args {
    /// The file that lists the repos to run
    #[arg(long, short, value_name = "FILE", default_value = "worker.toml")]
    config: PathBuf,
    #[command(flatten)]
    database: DatabaseArgs,
    /// Where to keep clones and builds; workers may share it [default: in your cache folder]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Its name in the list of jobs [default: the machine's]
    #[arg(long)]
    name: Option<PlainName>,
    /// Exit once no job of its repos is queued or running
    #[arg(long)]
    until_idle: bool,
    /// Only check that a worker of this name is sending heartbeats
    #[arg(long, conflicts_with = "until_idle")]
    check: bool,
    /// Run one loop for a worker
    #[arg(long, hide = true)]
    child: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    forge_harness_agent::__private::install_tls_provider();
    if args.child {
        return fleet::run_as_child(improve::fleet::run).map(|()| Exit::Done);
    }
    let config = WorkerConfig::read(&args.config, improve::fleet::check_proposer)?;
    let database = args.database.locate(&LocalRepo::here()?)?;
    let name =
        args.name.or_else(host_name).map_or("worker".parse(), Ok).map_err(anyhow::Error::msg)?;
    let worker = FleetWorker { name, config, database };
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    if args.check {
        runtime.block_on(worker.check())?;
        return Ok(Exit::Done);
    }
    let home = match args.folder {
        Some(folder) => folder,
        None => forge_harness_verifier::__private::cache_dir()?.join("workers"),
    };
    let until = if args.until_idle { Until::Idle } else { Until::Stopped };
    runtime.block_on(async { worker.run(&home, until, stopped()?).await })?;
    Ok(Exit::Done)
}

/// Becomes `true` at the first signal. A second signal exits at once.
fn stopped() -> Result<watch::Receiver<bool>> {
    let (first, (sender, receiver)) = (stop::signal()?, watch::channel(false));
    tokio::spawn(async move {
        first.await;
        sender.send_replace(true);
        if let Ok(second) = stop::signal() {
            second.await;
            std::process::exit(2);
        }
    });
    Ok(receiver)
}

fn host_name() -> Option<PlainName> {
    let printed = Command::new("hostname").output().ok()?.stdout;
    String::from_utf8_lossy(&printed).trim().parse().ok()
}
