use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use forge_harness_core::lock;
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};

use super::on_own_thread;
use crate::{Error, Result, Source};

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
