//! Searches memory, and leaves out what a coding agent may not know.

use std::{
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use forge_harness_team::{
    database::{Database, DatabaseArgs},
    memory::{Fix, Memory, MemoryContent, MemoryQuery},
    upload::LocalRepo,
};
use tokio::sync::OnceCell;

use super::{
    answers::{KnownFix, MatchContent, MemoryMatch, MemoryMatches},
    call::{ActiveCall, CallStatus, Result, ToolError},
    suite::BuiltSuite,
    visible::VisibleCases,
};
use crate::improve::proposer::DiscardedProposal;

/// Opens the history at first use, so that the other tools work without one.
pub struct MemorySearch {
    database: DatabaseArgs,
    open: OnceCell<(LocalRepo, Database, Memory)>,
}

impl MemorySearch {
    pub fn new(database: DatabaseArgs) -> Self {
        Self { database, open: OnceCell::new() }
    }

    /// Opens the history and loads the embedding model.
    pub async fn ready(&self, folder: &Path) -> Result<&(LocalRepo, Database, Memory)> {
        let open = async || {
            let repo = LocalRepo::at(folder)?;
            let database = self.database.open(&repo).await?;
            Ok((repo, database.clone(), Memory::new(database)))
        };
        let open = self.open.get_or_try_init(open).await.map_err(tool_error)?;
        open.2.load().await.map_err(tool_error)?;
        Ok(open)
    }

    /// Searches only this suite of this repository, since it can't tell what another holds out.
    pub async fn search(
        &self,
        built: &BuiltSuite,
        mut query: MemoryQuery,
        call: &ActiveCall,
    ) -> Result<MemoryMatches> {
        call.set_status(CallStatus::Loading);
        let (repo, database, memory) = self.ready(&built.target.root).await?;
        call.set_status(CallStatus::Embedding);
        database.index(repo).await.map_err(tool_error)?;
        memory.update(|_| {}).await.map_err(tool_error)?;
        query.repo = Some(repo.name.clone());
        query.package = Some(built.target.package.clone());
        query.suite = Some(built.target.name_in_runs.clone());
        let visible = &built.visible;
        let hits = memory.search_among(&query, |content| shown(content, visible)).await;
        let hits = hits.map_err(tool_error)?.into_iter().map(|(mut hit, mut what)| {
            hit.read_diff(repo);
            if let MatchContent::Failure { fix, .. } = &mut what {
                *fix = hit.fix.map(|fix| known_fix(&fix, visible));
            }
            let [first_seen, last_seen] = [hit.first_seen, hit.last_seen].map(date);
            let (similarity, count) = (hit.similarity, hit.count);
            MemoryMatch { similarity, count, first_seen, last_seen, what }
        });
        Ok(MemoryMatches { hits: hits.collect() })
    }
}

/// What may be shown of a memory, if anything.
fn shown(content: &MemoryContent, visible: &VisibleCases) -> Option<MatchContent> {
    Some(match content {
        MemoryContent::Failure { case, failure, reasons: _ } => {
            let case = visible.case_of(case, &failure.conversation)?;
            MatchContent::Failure { case, failure: failure.clone(), fix: None }
        }
        MemoryContent::Conversation { .. } => return None,
        MemoryContent::Proposal { iteration } => {
            let discarded = DiscardedProposal::of(iteration);
            let committed = iteration.diff.clone().filter(|_| discarded.is_none());
            MatchContent::Proposal { aims: visible.all_of(&iteration.aims)?, committed, discarded }
        }
    })
}

/// A commit's own diff and subject are left out: it may have edited a dataset.
fn known_fix(fix: &Fix, visible: &VisibleCases) -> KnownFix {
    let tested = fix.passed.as_ref().map(|run| &run.revision).filter(|it| !it.dirty);
    let commit = fix.edit().map(|it| it.commit.clone()).or(tested.and_then(|it| it.commit.clone()));
    let open = fix.edit().filter(|it| visible.all_of(&it.aims).is_some());
    let diff = open.and_then(|it| it.diff.clone());
    KnownFix { commit, confirmed: fix.passed.is_some(), came_back: fix.came_back, diff }
}

fn date(millis: i64) -> String {
    let time = UNIX_EPOCH + Duration::from_millis(millis.unsigned_abs());
    humantime::format_rfc3339_seconds(time).to_string()
}

fn tool_error(error: anyhow::Error) -> ToolError {
    error.downcast().map_or(ToolError::History, ToolError::Memory)
}
