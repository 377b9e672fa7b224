//! Memory, as far as a coding agent may know it.

use std::{
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use tokio::sync::OnceCell;

use super::{
    answers::{Fixed, Recalled, Recollection, Remembered},
    built::Built,
    caller::{Caller, Stage},
    trouble::{Result, Trouble},
    visible::Visible,
};
use crate::{
    improve::{Discarded, Fate},
    memory::{Content, Fix, Memory, Query},
    store::{DatabaseArgs, Repo, Store},
};

/// Opens the history at first use, so that the other tools work without one.
pub struct Recaller {
    database: DatabaseArgs,
    open: OnceCell<(Repo, Store, Memory)>,
}

impl Recaller {
    pub fn new(database: DatabaseArgs) -> Self {
        Self { database, open: OnceCell::new() }
    }

    /// Opens the history and loads the model.
    pub async fn ready(&self, folder: &Path) -> Result<&(Repo, Store, Memory)> {
        let open = async || {
            let repo = Repo::at(folder)?;
            let store = self.database.open(&repo).await?;
            Ok((repo, store.clone(), Memory::new(store)))
        };
        let open = self.open.get_or_try_init(open).await.map_err(trouble)?;
        open.2.load().await.map_err(trouble)?;
        Ok(open)
    }

    /// Searches one suite of this repository. What another holds out can't be known from here.
    pub async fn search(
        &self,
        built: &Built,
        mut query: Query,
        caller: &Caller,
    ) -> Result<Recalled> {
        caller.enter(Stage::Loading);
        let (repo, store, memory) = self.ready(&built.suite.root).await?;
        caller.enter(Stage::Remembering);
        store.index(repo).await.map_err(trouble)?;
        memory.update(|_| {}).await.map_err(trouble)?;
        query.repo = Some(repo.name.clone());
        query.package = Some(built.suite.package.clone());
        query.suite = Some(built.runs().suite);
        let visible = &built.visible;
        let hits = memory.search_among(&query, |content| shown(content, visible)).await;
        let hits = hits.map_err(trouble)?.into_iter().map(|(mut hit, mut what)| {
            hit.read_diff(repo);
            if let Remembered::Failure { fix, .. } = &mut what {
                *fix = hit.fix.map(|fix| fixed(&fix, visible));
            }
            let [first_seen, last_seen] = [hit.first_seen, hit.last_seen].map(date);
            Recollection {
                similarity: hit.similarity,
                count: hit.count,
                first_seen,
                last_seen,
                what,
            }
        });
        Ok(Recalled { hits: hits.collect() })
    }
}

fn shown(content: &Content, visible: &Visible) -> Option<Remembered> {
    Some(match content {
        Content::Failure { case, failure, reasons: _ } => {
            let case = visible.case_of(case, &failure.conversation)?;
            Remembered::Failure { case, failure: failure.clone(), fix: None }
        }
        Content::Conversation { .. } => return None,
        Content::Proposal { iteration } => Remembered::Proposal {
            aims: visible.all_of(&iteration.aims)?,
            committed: iteration
                .diff
                .clone()
                .filter(|_| matches!(iteration.fate, Fate::Committed { .. })),
            discarded: Discarded::of(iteration),
        },
    })
}

/// A commit's own diff and subject are left out: it may have edited a dataset.
fn fixed(fix: &Fix, visible: &Visible) -> Fixed {
    let tested = fix.passed.as_ref().map(|run| &run.revision).filter(|it| !it.dirty);
    let commit = fix.edit().map(|it| it.commit.clone()).or(tested.and_then(|it| it.commit.clone()));
    let open = fix.edit().filter(|it| visible.all_of(&it.aims).is_some());
    let diff = open.and_then(|it| it.diff.clone());
    Fixed { commit, confirmed: fix.passed.is_some(), came_back: fix.came_back, diff }
}

fn date(millis: i64) -> String {
    let time = UNIX_EPOCH + Duration::from_millis(millis.unsigned_abs());
    humantime::format_rfc3339_seconds(time).to_string()
}

fn trouble(error: anyhow::Error) -> Trouble {
    error.downcast().map_or(Trouble::History, Trouble::Memory)
}
