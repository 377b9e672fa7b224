//! What changes while the server runs, as server-sent events.
//!
//! Each event carries a whole state and not a change, so a client that reconnects needs no replay.
//! The database is polled, which notices every writer on both backends.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use axum::{
    extract::State,
    response::{
        IntoResponse, Sse,
        sse::{Event, KeepAlive},
    },
};
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use tokio::{
    sync::{oneshot, watch},
    task::{self, JoinSet},
    time::{self, Instant},
};

use super::{
    AppState,
    error::ErrorLog,
    memory::BackgroundMemory,
    progress::{RunFollower, RunProgress},
    review,
};
use crate::{
    database::{Database, suites},
    upload::LocalRepo,
};

const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// How long the first requests wait for the repository's runs to be indexed.
const FIRST_INDEX_TIMEOUT: Duration = Duration::from_secs(3);

/// Counters that change whenever something is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
struct WriteCounts {
    history: i64,
    reviews: i64,
    memory: usize,
}

/// The latest state of all that the server watches.
#[derive(Clone)]
pub struct LiveState {
    pub memory: BackgroundMemory,
    counts: watch::Receiver<WriteCounts>,
    progress: watch::Receiver<Vec<RunProgress>>,
}

impl LiveState {
    /// Also returns the tasks that do the watching. Shutting those down ends every stream of events.
    pub async fn start(db: &Database, repo: Option<LocalRepo>) -> (Self, JoinSet<()>) {
        let mut tasks = JoinSet::new();
        let (progress_sender, progress) = watch::channel(Vec::new());
        if let Some(repo) = repo {
            let (indexed, is_indexed) = oneshot::channel();
            tasks.spawn(follow_runs(repo.clone(), progress_sender));
            tasks.spawn(index(db.clone(), repo, indexed));
            let _ = time::timeout(FIRST_INDEX_TIMEOUT, is_indexed).await;
        }
        let memory = BackgroundMemory::new(db.clone());
        tasks.spawn(memory.clone().update_on_demand());
        let first = WriteCounts::read(db, &memory).await.unwrap_or_default();
        let (counts_sender, counts) = watch::channel(first);
        tasks.spawn(follow_database(db.clone(), memory.clone(), counts_sender));
        (Self { memory, counts, progress }, tasks)
    }

    /// Resolves when the watching tasks are shut down, which closes their channels.
    pub fn ended(&self) -> impl Future<Output = ()> + use<> {
        let mut counts = self.counts.clone();
        async move { while counts.changed().await.is_ok() {} }
    }
}

pub async fn events(State(AppState { live, .. }): State<AppState>) -> impl IntoResponse {
    let ended = live.ended();
    let both = stream::select(states("changed", live.counts), states("progress", live.progress));
    let events = Sse::new(both.take_until(ended)).keep_alive(KeepAlive::default());
    // nginx would otherwise hold events back until its buffer is full.
    ([("x-accel-buffering", "no")], events)
}

/// Emits the state now, and again whenever it changes. A slow reader skips to the latest.
fn states<T: Serialize>(
    name: &'static str,
    state: watch::Receiver<T>,
) -> impl Stream<Item = Result<Event, Infallible>> {
    stream::unfold((state, true), move |(mut state, is_first)| async move {
        if !is_first {
            state.changed().await.ok()?;
        }
        let event = Event::default().event(name).json_data(&*state.borrow_and_update()).ok()?;
        Some((Ok(event), (state, false)))
    })
}

impl WriteCounts {
    async fn read(db: &Database, memory: &BackgroundMemory) -> Result<Self> {
        Ok(Self {
            history: suites::write_count(db).await?,
            reviews: review::count(db).await?,
            memory: memory.done(),
        })
    }
}

async fn follow_database(
    db: Database,
    memory: BackgroundMemory,
    sender: watch::Sender<WriteCounts>,
) {
    let mut errors = ErrorLog::default();
    loop {
        time::sleep(POLL_INTERVAL).await;
        let sent = WriteCounts::read(&db, &memory).await.map(|now| send_if_changed(&sender, now));
        errors.set(sent.err().map(|error| format!("can't read the history: {error}")));
    }
}

async fn follow_runs(repo: LocalRepo, sender: watch::Sender<Vec<RunProgress>>) {
    let mut follower = RunFollower::new(repo);
    loop {
        let start = Instant::now();
        let poll = task::spawn_blocking(move || (follower.poll(), follower));
        let Ok((running, returned)) = poll.await else { return };
        follower = returned;
        send_if_changed(&sender, running);
        pause_after_scan(start).await;
    }
}

async fn index(db: Database, repo: LocalRepo, indexed: oneshot::Sender<()>) {
    let (mut errors, mut indexed) = (ErrorLog::default(), Some(indexed));
    loop {
        let start = Instant::now();
        match db.index(&repo).await {
            Ok(done) => errors.set(done.skipped.iter().map(|it| format!("can't index {it}"))),
            Err(error) => errors.set([format!("can't index the runs: {error}")]),
        }
        drop(indexed.take());
        pause_after_scan(start).await;
    }
}

/// Sleeps in proportion to how long the scan took, so a large repository is scanned less often.
async fn pause_after_scan(start: Instant) {
    time::sleep((start.elapsed() * 10).clamp(POLL_INTERVAL, POLL_INTERVAL * 10)).await;
}

fn send_if_changed<T: PartialEq>(sender: &watch::Sender<T>, state: T) {
    if *sender.borrow() != state {
        sender.send_replace(state);
    }
}
