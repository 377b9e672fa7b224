//! The base's agent. The suite's test binary, built from the base's commit, serves its
//! `#[candidate]` to this run from a process of its own.

mod conversation;
mod host;
mod process;
pub mod protocol;
mod state;

use std::{
    io,
    net::Shutdown,
    path::Path,
    sync::{Arc, OnceLock, atomic::Ordering::SeqCst},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

pub use conversation::{Conversation, Unusable};
use forge_harness_agent::__private::RunContext;
use forge_harness_base::{BaseBuild, Revision};
use forge_harness_core::lock;
use host::Host;
use state::BaseState;
use tokio::runtime::Handle;

/// How long the base gets to end its workers and exit.
const GRACE: Duration = Duration::from_secs(3);
/// How long its thread then gets to kill what is left.
const KILL: Duration = Duration::from_millis(250);

pub struct BaseAgent {
    pub revision: Revision,
    /// Whether a run stops when this base fails, since nothing else could judge the candidate.
    pub is_required: bool,
    build: BaseBuild,
    state: Arc<BaseState>,
    /// Once it is started: its thread, and the run that it serves.
    started: OnceLock<(Option<JoinHandle<()>>, RunContext)>,
}

impl BaseAgent {
    pub fn new(revision: Revision, build: BaseBuild) -> Self {
        let (state, started) = Default::default();
        Self { revision, is_required: false, build, state, started }
    }

    /// Checks it out and builds it, and starts nothing.
    pub fn build(&self, runtime: Handle) -> io::Result<()> {
        self.build.prepare(&Host { state: self.state.clone(), runtime }).map(drop)
    }

    /// Begins to build and start it, for the run whose model calls are `calls`.
    pub fn start(&self, calls: &RunContext, runtime: Handle) {
        self.started.get_or_init(|| {
            let (host, build) = (Host { state: self.state.clone(), runtime }, self.build.clone());
            let served = calls.clone();
            let thread = thread::Builder::new().name("forge-base".into()).spawn(move || {
                let _ =
                    host.serve(&build, &served).map_err(|why| host.state.fail(&why.to_string()));
            });
            (thread.map_err(|why| self.fail(&why.to_string())).ok(), calls.clone())
        });
    }

    /// Whether a trial that asks it now gets an answer or an error without waiting for a build.
    pub fn is_settled(&self) -> bool {
        self.is_ready() || self.failure().is_some()
    }

    /// Whether it was built and set up.
    pub fn is_ready(&self) -> bool {
        self.state.is_ready.load(SeqCst)
    }

    /// What its build does now.
    pub fn activity(&self) -> String {
        lock(&self.state.activity).clone()
    }

    pub fn warnings(&self) -> Vec<String> {
        lock(&self.state.warnings).clone()
    }

    /// Gives it up. Its trials then end in errors at once.
    pub fn fail(&self, why: &str) {
        self.state.fail(why);
    }

    /// Why it can't be used.
    pub fn failure(&self) -> Option<&str> {
        if let (Some(address), Some((_, calls))) = (self.state.address.get(), self.started.get())
            && calls.first_address() == Some(address)
        {
            self.fail(&format!("it asks the same server as the candidate, {address}"));
        }
        self.state.failure()
    }

    /// The agent for one trial of the package at `root`.
    pub fn conversation(&self, root: Arc<Path>) -> Conversation {
        Conversation::new(self.state.clone(), root)
    }

    /// Ends its build or its process.
    pub fn stop(&self) {
        let Some((Some(thread), _)) = self.started.get() else { return };
        self.state.is_stopping.store(true, SeqCst);
        let wait = |limit| {
            let start = Instant::now();
            while !thread.is_finished() && start.elapsed() < limit {
                thread::sleep(Duration::from_millis(1));
            }
        };
        if let Some(connection) = self.state.connection.get() {
            connection.close(Shutdown::Write);
            wait(if self.is_ready() { GRACE } else { Duration::ZERO });
            connection.close(Shutdown::Both);
        }
        wait(KILL);
    }
}
