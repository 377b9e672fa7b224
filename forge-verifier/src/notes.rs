//! Where an agent's notes are kept.

use std::sync::Mutex;

use forge_harness_agent::Result;
use forge_harness_core::lock;

use crate::Embedding;

/// Keeps the notes of one [`Remembering`](crate::Remembering) agent. An error here is no fault of
/// the agent's, so it leaves the trial unmeasured.
pub trait NoteStore: Send + Sync + 'static {
    /// Stores a note, unless one with the same text is already stored.
    fn add(&self, text: String, meaning: Embedding) -> impl Future<Output = Result<()>> + Send;

    /// At most `limit` notes, the nearest to `meaning` first.
    fn nearest(
        &self,
        meaning: &Embedding,
        limit: usize,
    ) -> impl Future<Output = Result<Vec<String>>> + Send;
}

/// The default store, which compares a query with every note.
#[derive(Debug, Default)]
pub struct InMemoryNotes(Mutex<Vec<(String, Embedding)>>);

impl NoteStore for InMemoryNotes {
    async fn add(&self, text: String, meaning: Embedding) -> Result<()> {
        let mut notes = lock(&self.0);
        if notes.iter().all(|(known, _)| *known != text) {
            notes.push((text, meaning));
        }
        Ok(())
    }

    async fn nearest(&self, meaning: &Embedding, limit: usize) -> Result<Vec<String>> {
        let notes = lock(&self.0);
        let mut ranked: Vec<_> =
            notes.iter().map(|(text, its)| (its.cosine(meaning), text)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(ranked.into_iter().take(limit).map(|(_, text)| text.clone()).collect())
    }
}
