//! Loads each model once a process, and computes each of its outputs once.

use std::{
    collections::{BTreeMap, HashMap},
    mem,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use forge_harness_core::lock;
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use ring::digest::{Context, SHA256};

use super::{on_own_thread, on_worker};
use crate::{Error, Result, Source};

/// The memo keeps a newer and an older generation, so at least this many recent inputs.
const GENERATION_SIZE: usize = 16_384;

type SharedResult<T> = Shared<BoxFuture<'static, Result<T>>>;
type Generation<T> = HashMap<Box<[u8]>, SharedResult<T>>;

/// A model's outputs by input. Each is computed once, even if it is asked for again while running.
pub(crate) struct Memo<T>(Mutex<[Generation<T>; 2]>);

impl<T: Clone + Send + Sync + 'static> Memo<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// The output for these texts. If it is not known, the job that `work` makes runs on a worker.
    /// Errors are not remembered.
    pub(crate) fn get_or_run<F>(&self, texts: &[&str], work: impl FnOnce() -> F) -> SharedResult<T>
    where
        F: FnOnce() -> Result<T> + Send + 'static,
    {
        let key = key(texts);
        let [newer, older] = &mut *lock(&self.0);
        let result = (newer.remove(&key).or_else(|| older.remove(&key)))
            .filter(|result| !matches!(result.peek(), Some(Err(_))))
            .unwrap_or_else(|| on_worker(work()).shared());
        newer.insert(key, result.clone());
        if newer.len() >= GENERATION_SIZE {
            *older = mem::take(newer);
        }
        result
    }
}

fn key(texts: &[&str]) -> Box<[u8]> {
    let mut context = Context::new(&SHA256);
    for text in texts {
        context.update(&text.len().to_le_bytes());
        context.update(text.as_bytes());
    }
    context.finish().as_ref().into()
}

/// How long a failed load is remembered. A suite's trials then share one attempt at a download, and
/// a long-running server still recovers from an outage.
const RETRY_AFTER: Duration = Duration::from_secs(60);

/// The result of a load, and when it ended.
type LoadResult<T> = Arc<OnceLock<(Result<Arc<T>>, Instant)>>;
/// Resolves once the result is set.
type LoadDone = Shared<BoxFuture<'static, Result<()>>>;

/// The models of one kind that this process has loaded. Scorers and agents are made anew for every
/// trial, and share their models through this.
pub(crate) struct ModelCache<T> {
    load: fn(&Source) -> Result<T>,
    models: Mutex<BTreeMap<Source, (LoadResult<T>, LoadDone)>>,
}

impl<T: Send + Sync + 'static> ModelCache<T> {
    pub(crate) const fn new(load: fn(&Source) -> Result<T>) -> Self {
        Self { load, models: Mutex::new(BTreeMap::new()) }
    }

    pub(crate) async fn get(&self, source: &Source) -> Result<Arc<T>> {
        let (result, done) = self.start(source);
        done.await?;
        result.wait().0.clone()
    }

    pub(crate) fn get_blocking(&self, source: &Source) -> Result<Arc<T>> {
        self.start(source).0.wait().0.clone()
    }

    fn start(&self, source: &Source) -> (LoadResult<T>, LoadDone) {
        let mut models = lock(&self.models);
        let is_current = |(result, _): &&(LoadResult<T>, LoadDone)| match result.get() {
            Some((Err(_), at)) => at.elapsed() < RETRY_AFTER,
            _ => true,
        };
        if let Some(started) = models.get(source).filter(is_current) {
            return started.clone();
        }
        let result = LoadResult::default();
        let done = on_own_thread({
            let (result, source, load) = (result.clone(), source.clone(), self.load);
            move || {
                let loaded = catch_unwind(AssertUnwindSafe(|| load(&source).map(Arc::new)));
                let panicked = |_| Err(Error::inference(format!("loading {source} panicked")));
                result.get_or_init(|| (loaded.unwrap_or_else(panicked), Instant::now()));
                Ok(())
            }
        });
        models.entry(source.clone()).insert_entry((result, done.shared())).get().clone()
    }
}

#[cfg(test)]
mod tests {
    use std::{
        sync::atomic::{AtomicUsize, Ordering::Relaxed},
        thread,
    };

    use futures_util::future::join_all;

    use super::*;
    use crate::Error;

    #[tokio::test]
    async fn each_distinct_input_is_worked_out_once_and_off_the_callers_thread() {
        static RUNS: AtomicUsize = AtomicUsize::new(0);
        let work = || {
            RUNS.fetch_add(1, Relaxed);
            Ok(thread::current().id())
        };
        let memo = Memo::new();
        let inputs: [&[&str]; 3] = [&["ab"], &["a", "b"], &["ab", ""]];
        let asked = inputs.iter().cycle().take(30).map(|texts| memo.get_or_run(texts, || work));
        for worker in join_all(asked).await {
            assert_ne!(worker.unwrap(), thread::current().id());
        }
        assert_eq!(RUNS.load(Relaxed), 3);
    }

    #[tokio::test]
    async fn an_error_is_not_remembered() {
        let memo = Memo::new();
        assert!(memo.get_or_run(&["a"], || || Err(Error::inference("no memory"))).await.is_err());
        assert_eq!(memo.get_or_run(&["a"], || || Ok(1)).await, Ok(1));
    }

    #[tokio::test]
    async fn old_inputs_are_forgotten_and_those_in_use_are_not() {
        let memo = Memo::new();
        for n in 0..=2 * GENERATION_SIZE {
            memo.get_or_run(&[&n.to_string()], || || Ok("first")).await.unwrap();
            assert_eq!(memo.get_or_run(&["0"], || || Ok("again")).await, Ok("first"));
        }
        assert_eq!(memo.get_or_run(&["1"], || || Ok("again")).await, Ok("again"));
    }
}
