//! A run's workers. Each serves one trial at a time, so that it can be a plain loop, its model
//! calls can be told from the others', and killing it harms no other trial.

use std::{
    collections::HashMap,
    io::{self, PipeReader},
    path::PathBuf,
    process::Command,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use forge_harness_core::lock;
use tokio::{
    io::AsyncWriteExt,
    process::ChildStdin,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};

use super::{
    process::{Process, machine_fault, stop_run},
    program::Program,
};
use crate::{
    Result, Turn,
    calls::{CallPurpose, Scope},
    proxy::{Lane, Layers},
};

/// How long a worker may take until it first reads its input.
const START_UP: Duration = Duration::from_mins(5);
/// How long idle workers get to exit by themselves at the end of the run.
const GRACE: Duration = Duration::from_secs(1);

/// Workers are alike if they were started alike, with the same spec, for a pool of the same size.
type Pools = Mutex<HashMap<(Program, Option<PathBuf>, usize), Arc<Pool>>>;

#[derive(Debug)]
struct Pool {
    places: Arc<Semaphore>,
    idle: Mutex<Vec<Worker>>,
    has_started: AtomicBool,
}

#[derive(Debug)]
pub(super) struct Worker {
    pub process: Process,
    pub stdin: ChildStdin,
    pub lane: Option<Lane>,
}

/// A trial's place in a pool.
#[derive(Debug)]
pub(super) struct Lease {
    /// It is taken out for a turn, so one that never finishes its turn is dropped and not reused.
    pub worker: Option<Worker>,
    pool: Weak<Pool>,
    _place: OwnedSemaphorePermit,
}

impl Lease {
    /// Waits for a free worker, or starts one. Neither is the agent's time.
    pub async fn take(
        (program, layers, size): (&Program, &Layers, usize),
        turn: &Turn,
        scope: &Scope,
    ) -> Result<Self> {
        let _waiting = scope.clock().wait(Instant::now());
        let key = (program.clone(), turn.spec.as_ref().map(|spec| spec.path().into()), size);
        let pools = scope.run().kept().get::<Pools>();
        let pool = lock(&pools).entry(key).or_insert_with(|| Arc::new(Pool::new(size))).clone();
        drop(pools);
        let place = pool.places.clone().acquire_owned().await?;
        scope.run().fatal().cloned().map_or(Ok(()), Err)?;
        let worker = match pool.next_idle() {
            Some(worker) => worker,
            None => pool.start(program, layers, turn, scope).await?,
        };
        Ok(Self { worker: Some(worker), pool: Arc::downgrade(&pool), _place: place })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            lock(&pool.idle).extend(self.worker.take());
        }
    }
}

impl Pool {
    fn new(size: usize) -> Self {
        let (idle, has_started) = Default::default();
        Self { places: Arc::new(Semaphore::new(size)), idle, has_started }
    }

    fn next_idle(&self) -> Option<Worker> {
        let mut idle = lock(&self.idle);
        std::iter::from_fn(|| idle.pop()).find_map(|mut it| it.process.is_running().then_some(it))
    }

    async fn start(
        &self,
        program: &Program,
        layers: &Layers,
        turn: &Turn,
        scope: &Scope,
    ) -> Result<Worker> {
        // What it asks a model while it starts, to build an index say, belongs to no trial.
        let lane = program.lane()?;
        let _open = lane.map(|lane| lane.open(&scope.aside(CallPurpose::Live), layers));
        let command = program.command(turn, lane, layers, scope).map_err(machine_fault)?;
        let (mut process, mut stdin, input) = spawn(program, command, scope)?;

        // Blank space before a line of JSON is harmless, and once it is read the worker is ready.
        let _ = stdin.write_all(b" ").await;
        let ready = timeout(START_UP, async {
            let mut printed = Vec::new();
            while has_unread(input.as_ref()) {
                tokio::select! {
                    () = sleep(Duration::from_millis(2)) => continue,
                    more = process.read_line(&mut printed) => if !more? {
                        return Err(format!("it ended with {}", process.wait().await?).into());
                    }
                }
                process.output.push(&std::mem::take(&mut printed));
            }
            Ok::<_, crate::Error>(())
        });
        let late = |_| Err(format!("it read no input for {} s", START_UP.as_secs()).into());
        if let Err(why) = ready.await.unwrap_or_else(late) {
            let why =
                format!("the worker {program} did not start: {why}{}", process.output.quote());
            let is_first = !self.has_started.load(Relaxed);
            return Err(if is_first { stop_run(scope, &why) } else { why.into() });
        }
        self.has_started.store(true, Relaxed);
        Ok(Worker { process, stdin, lane })
    }
}

/// Closes the workers' input, which ends their loops, so that they can save what they have to.
impl Drop for Pool {
    fn drop(&mut self) {
        let mut left: Vec<_> = lock(&self.idle).drain(..).map(|worker| worker.process).collect();
        let start = Instant::now();
        while !left.is_empty() && start.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(1));
            left.retain_mut(Process::is_running);
        }
    }
}

/// Starts a worker, and keeps a way to look into the pipe that it reads.
#[cfg(unix)]
fn spawn(
    program: &Program,
    command: Command,
    scope: &Scope,
) -> Result<(Process, ChildStdin, Option<PipeReader>)> {
    let (reader, writer) = io::pipe().map_err(machine_fault)?;
    let process =
        Process::start(program, command, reader.try_clone().map_err(machine_fault)?.into(), scope)?;
    let stdin = ChildStdin::from_std(std::os::fd::OwnedFd::from(writer).into())?;
    Ok((process, stdin, Some(reader)))
}

#[cfg(not(unix))]
fn spawn(
    program: &Program,
    command: Command,
    scope: &Scope,
) -> Result<(Process, ChildStdin, Option<PipeReader>)> {
    let mut process = Process::start(program, command, std::process::Stdio::piped(), scope)?;
    let stdin = process.child.stdin.take().ok_or_else(|| io::Error::other("it has no input"))?;
    Ok((process, stdin, None))
}

fn has_unread(pipe: Option<&PipeReader>) -> bool {
    #[cfg(unix)]
    return pipe.is_some_and(|pipe| rustix::io::ioctl_fionread(pipe).is_ok_and(|bytes| bytes > 0));
    #[cfg(not(unix))]
    return pipe.is_some();
}
