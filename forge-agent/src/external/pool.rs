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
    process::{ChildProcess, machine_fault, stop_run},
    program::Program,
};
use crate::{
    Result, Turn,
    calls::{Scope, scope::CallPurpose},
    proxy::{ProxySettings, ProxyUrl},
};

/// How long a worker may take until it first reads its input.
const START_UP: Duration = Duration::from_mins(5);
/// How long idle workers get to exit by themselves at the end of the run.
const GRACE: Duration = Duration::from_secs(1);

/// A run's pools, by the program, the spec's path and the pool's size.
type WorkerPools = Mutex<HashMap<(Program, Option<PathBuf>, usize), Arc<WorkerPool>>>;

#[derive(Debug)]
struct WorkerPool {
    slots: Arc<Semaphore>,
    idle: Mutex<Vec<PooledWorker>>,
    has_started: AtomicBool,
}

#[derive(Debug)]
pub(super) struct PooledWorker {
    pub process: ChildProcess,
    pub stdin: ChildStdin,
    pub proxy_url: Option<ProxyUrl>,
}

/// A trial's exclusive use of one worker.
#[derive(Debug)]
pub(super) struct WorkerLease {
    /// It is taken out during a turn, so that a worker whose turn is cancelled is killed and not
    /// reused.
    pub worker: Option<PooledWorker>,
    pool: Weak<WorkerPool>,
    _slot: OwnedSemaphorePermit,
}

impl WorkerLease {
    /// Waits for a free worker, or starts one. Neither counts as the agent's latency.
    pub async fn take(
        program: &Program,
        proxy: &ProxySettings,
        size: usize,
        turn: &Turn,
        scope: &Scope,
    ) -> Result<Self> {
        let _waiting = scope.clock().wait(Instant::now());
        let key = (program.clone(), turn.spec.as_ref().map(|spec| spec.path().into()), size);
        let pools = scope.run().resources().get::<WorkerPools>();
        let pool =
            lock(&pools).entry(key).or_insert_with(|| Arc::new(WorkerPool::new(size))).clone();
        drop(pools);
        let slot = pool.slots.clone().acquire_owned().await?;
        scope.run().fatal().cloned().map_or(Ok(()), Err)?;
        let worker = match pool.next_idle() {
            Some(worker) => worker,
            None => pool.start(program, proxy, turn, scope).await?,
        };
        Ok(Self { worker: Some(worker), pool: Arc::downgrade(&pool), _slot: slot })
    }
}

impl Drop for WorkerLease {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            lock(&pool.idle).extend(self.worker.take());
        }
    }
}

impl WorkerPool {
    fn new(size: usize) -> Self {
        let (idle, has_started) = Default::default();
        Self { slots: Arc::new(Semaphore::new(size)), idle, has_started }
    }

    fn next_idle(&self) -> Option<PooledWorker> {
        let mut idle = lock(&self.idle);
        std::iter::from_fn(|| idle.pop()).find_map(|mut it| it.process.is_running().then_some(it))
    }

    async fn start(
        &self,
        program: &Program,
        proxy: &ProxySettings,
        turn: &Turn,
        scope: &Scope,
    ) -> Result<PooledWorker> {
        // Model calls that it makes while it starts, such as to build an index, belong to no trial.
        let proxy_url = program.proxy_url()?;
        let starting = scope.auxiliary(CallPurpose::Live).with_recorder(None);
        let _open = proxy_url.map(|proxy_url| proxy_url.open(&starting, proxy));
        let command = program.command(turn, proxy_url, proxy, scope).map_err(machine_fault)?;
        let (mut process, mut stdin, input) = spawn(program, command, scope)?;

        // A space before a line of JSON is harmless, and once the worker has read it, it is ready.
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
        Ok(PooledWorker { process, stdin, proxy_url })
    }
}

/// Closes the workers' input, which ends their loops, and gives them time to exit cleanly.
impl Drop for WorkerPool {
    fn drop(&mut self) {
        let mut left: Vec<_> = lock(&self.idle).drain(..).map(|worker| worker.process).collect();
        let start = Instant::now();
        while !left.is_empty() && start.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(1));
            left.retain_mut(ChildProcess::is_running);
        }
    }
}

/// Starts a worker, and keeps a copy of its input's read end to see whether it has read anything.
#[cfg(unix)]
fn spawn(
    program: &Program,
    command: Command,
    scope: &Scope,
) -> Result<(ChildProcess, ChildStdin, Option<PipeReader>)> {
    let (reader, writer) = io::pipe().map_err(machine_fault)?;
    let input = reader.try_clone().map_err(machine_fault)?;
    let process = ChildProcess::start(program, command, input.into(), scope)?;
    let stdin = ChildStdin::from_std(std::os::fd::OwnedFd::from(writer).into())?;
    Ok((process, stdin, Some(reader)))
}

#[cfg(not(unix))]
fn spawn(
    program: &Program,
    command: Command,
    scope: &Scope,
) -> Result<(ChildProcess, ChildStdin, Option<PipeReader>)> {
    let mut process = ChildProcess::start(program, command, std::process::Stdio::piped(), scope)?;
    let stdin = process.child.stdin.take().ok_or_else(|| io::Error::other("it has no input"))?;
    Ok((process, stdin, None))
}

fn has_unread(pipe: Option<&PipeReader>) -> bool {
    #[cfg(unix)]
    return pipe.is_some_and(|pipe| rustix::io::ioctl_fionread(pipe).is_ok_and(|bytes| bytes > 0));
    #[cfg(not(unix))]
    return pipe.is_some();
}
