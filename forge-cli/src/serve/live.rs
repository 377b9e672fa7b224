//! What changes while the server runs, as server-sent events.
//!
//! Each event is a whole state and not a step, so a client that was away needs no replay. The
//! database is polled, which sees every writer on either backend.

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
    App,
    error::Said,
    progress::{Journals, Progress},
    recall::Recall,
    review,
};
use crate::store::{Folder, Repo, Store};

/// The time between two looks.
const PAUSE: Duration = Duration::from_millis(400);
/// How long the first requests wait for the repository's runs to be indexed.
const FIRST_INDEX: Duration = Duration::from_secs(3);

/// Numbers that move when something is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
struct Revisions {
    history: i64,
    reviews: i64,
    memory: usize,
}

/// The latest of all that is watched.
#[derive(Clone)]
pub struct Live {
    pub recall: Recall,
    revisions: watch::Receiver<Revisions>,
    progress: watch::Receiver<Vec<Progress>>,
    /// Closes when the server stops.
    running: watch::Receiver<()>,
}

/// The tasks that do the watching.
pub struct Watchers {
    tasks: JoinSet<()>,
    _running: watch::Sender<()>,
}

impl Live {
    pub async fn start(store: &Store, repo: Option<Repo>) -> (Self, Watchers) {
        let mut tasks = JoinSet::new();
        let (tell_progress, progress) = watch::channel(Vec::new());
        if let Some(repo) = repo {
            let (indexed, is_indexed) = oneshot::channel();
            tasks.spawn(follow_runs(repo.clone(), tell_progress));
            tasks.spawn(index(store.clone(), repo, indexed));
            let _ = time::timeout(FIRST_INDEX, is_indexed).await;
        }
        let recall = Recall::new(store.clone());
        tasks.spawn(recall.clone().keep_up());
        let first = Revisions::read(store, &recall).await.unwrap_or_default();
        let (tell_revisions, revisions) = watch::channel(first);
        tasks.spawn(follow_database(store.clone(), recall.clone(), tell_revisions));
        let (_running, running) = watch::channel(());
        (Self { recall, revisions, progress, running }, Watchers { tasks, _running })
    }

    /// Resolves when the server stops.
    pub fn ended(&self) -> impl Future<Output = ()> + use<> {
        let mut running = self.running.clone();
        async move { drop(running.changed().await) }
    }
}

impl Watchers {
    /// Stops watching, and ends every stream of events.
    pub async fn end(mut self) {
        self.tasks.shutdown().await;
    }
}

pub async fn events(State(App { live, .. }): State<App>) -> impl IntoResponse {
    let ended = live.ended();
    let both = stream::select(states("changed", live.revisions), states("progress", live.progress));
    let events = Sse::new(both.take_until(ended)).keep_alive(KeepAlive::default());
    // nginx would otherwise hold events back until its buffer is full.
    ([("x-accel-buffering", "no")], events)
}

/// The state now, and again whenever it changes. A slow reader skips to the latest.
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

impl Revisions {
    async fn read(store: &Store, recall: &Recall) -> Result<Self> {
        Ok(Self {
            history: store.revision().await?,
            reviews: review::count(store).await?,
            memory: recall.done(),
        })
    }
}

async fn follow_database(store: Store, recall: Recall, tell: watch::Sender<Revisions>) {
    let mut said = Said::default();
    loop {
        time::sleep(PAUSE).await;
        match Revisions::read(&store, &recall).await {
            Ok(revisions) => {
                said.only([]);
                tell_if_new(&tell, revisions);
            }
            Err(error) => said.only([format!("can't read the history: {error}")]),
        }
    }
}

async fn follow_runs(repo: Repo, tell: watch::Sender<Vec<Progress>>) {
    let mut state = (repo, Journals::default());
    loop {
        let start = Instant::now();
        let look = task::spawn_blocking(move || {
            let folders = state.0.folders().unwrap_or_default().into_iter();
            let going = state.1.look(folders.filter_map(|folder| match folder {
                Folder::Run(path) => Some(path),
                Folder::Loop(_) => None,
            }));
            (state, going)
        });
        let Ok((looked, going)) = look.await else { return };
        state = looked;
        tell_if_new(&tell, going);
        rest(start).await;
    }
}

async fn index(store: Store, repo: Repo, indexed: oneshot::Sender<()>) {
    let (mut said, mut indexed) = (Said::default(), Some(indexed));
    loop {
        let start = Instant::now();
        match store.index(&repo).await {
            Ok(done) => said.only(done.skipped.iter().map(|it| format!("can't index {it}"))),
            Err(error) => said.only([format!("can't index the runs: {error}")]),
        }
        drop(indexed.take());
        rest(start).await;
    }
}

/// A large repository takes longer to look through, and is looked through less often.
async fn rest(start: Instant) {
    time::sleep((start.elapsed() * 10).clamp(PAUSE, PAUSE * 10)).await;
}

fn tell_if_new<T: PartialEq>(tell: &watch::Sender<T>, state: T) {
    if *tell.borrow() != state {
        tell.send_replace(state);
    }
}
