//! Where an agent's notes are kept.

use std::sync::{Mutex, PoisonError};

use forge_harness_agent::Result;

use crate::Embedding;

/// Keeps the notes of one [`Remembering`](crate::Remembering) agent. An error here is no fault of
/// the agent's, so it leaves the trial unmeasured.
pub trait NoteStore: Send + Sync + 'static {
    /// Keeps a note. A text that it has already is kept once.
    fn add(&self, text: String, meaning: Embedding) -> impl Future<Output = Result<()>> + Send;

    /// At most `limit` notes, the nearest to `meaning` first.
    fn nearest(
        &self,
        meaning: &Embedding,
        limit: usize,
    ) -> impl Future<Output = Result<Vec<String>>> + Send;
}

/// Notes in memory, searched exactly.
#[derive(Debug, Default)]
pub struct Notes(Mutex<Vec<(String, Embedding)>>);

impl NoteStore for Notes {
    async fn add(&self, text: String, meaning: Embedding) -> Result<()> {
        let mut notes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if notes.iter().all(|(known, _)| *known != text) {
            notes.push((text, meaning));
        }
        Ok(())
    }

    async fn nearest(&self, meaning: &Embedding, limit: usize) -> Result<Vec<String>> {
        let notes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut ranked: Vec<_> =
            notes.iter().map(|(text, its)| (its.cosine(meaning), text)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(ranked.into_iter().take(limit).map(|(_, text)| text.clone()).collect())
    }
}
