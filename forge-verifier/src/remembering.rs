//! The `remember` and `recall` tools, and where their notes are kept.

use std::sync::{Arc, Mutex};

use forge_harness_agent::{Agent, Error, Reply, Result, Tool, Turn};
use forge_harness_core::lock;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Embedder, Embedding};

/// How many notes `recall` gives.
const RECALLED: usize = 5;

/// An agent with two more tools: `remember` keeps a note, and `recall` finds notes by meaning.
///
/// It owns its notes and can't be cloned. A suite builds its agent once a trial, so each trial
/// starts with none, whatever else the trials share.
///
/// ```no_run
/// use forge_harness_agent::{Agent, LlmAgent};
/// use forge_harness_verifier::{Embedder, Remembering, Source};
///
/// # async fn example() -> forge_harness_agent::Result<()> {
/// let embedder = Embedder::load(&Source::minilm()).await?;
/// let mut agent = Remembering::new(LlmAgent::new("llama3.1:8b"), &embedder);
/// agent.respond(&"I am allergic to peanuts.".into()).await?;
/// let reply = agent.respond(&"What must I not eat?".into()).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct Remembering<A> {
    agent: A,
    tools: [Tool; 2],
    first_error: FirstError,
}

/// The first error of the embedder or the store in this turn.
type FirstError = Arc<Mutex<Option<Error>>>;

struct NoteTools<S> {
    embedder: Embedder,
    store: S,
    first_error: FirstError,
}

#[derive(Deserialize)]
struct RememberArguments {
    note: String,
}

#[derive(Deserialize)]
struct RecallArguments {
    query: String,
}

impl<A: Agent> Remembering<A> {
    /// Gives the tools to an agent that uses those of its [`Turn`], as an `LlmAgent` does.
    pub fn new(agent: A, embedder: &Embedder) -> Self {
        Self::with_store(agent, embedder, InMemoryNotes::default())
    }

    /// Like [`new`](Self::new), with the notes in a store of your own. In a suite, give each agent
    /// an empty one.
    pub fn with_store(agent: A, embedder: &Embedder, store: impl NoteStore) -> Self {
        let first_error = FirstError::default();
        let writer = Arc::new(NoteTools {
            embedder: embedder.clone(),
            store,
            first_error: first_error.clone(),
        });
        let reader = writer.clone();
        let remember = Tool::new(
            "remember",
            "Keeps a note for later. Write one fact, so that it is clear by itself.",
            string_parameter("note"),
            move |RememberArguments { note }| writer.clone().remember(note),
        );
        let recall = Tool::new(
            "recall",
            "Lists the notes that are nearest in meaning to a query, the nearest first. \
             They may be unrelated to it.",
            string_parameter("query"),
            move |RecallArguments { query }| reader.clone().recall(query),
        );
        Self { agent, tools: [remember, recall], first_error }
    }
}

impl<A: Agent> Agent for Remembering<A> {
    async fn respond(&mut self, turn: &Turn) -> Result<Reply> {
        let mut offered = turn.clone();
        // A trial's tool takes the place of the agent's own of that name.
        let own = self.tools.iter().filter(|tool| turn.tool(tool.name()).is_none());
        offered.tools.extend(own.cloned());
        let answered = self.agent.respond(&offered).await;
        // A tool's error only reaches the model, which would then be blamed for forgetting.
        lock(&self.first_error).take().map_or(answered, Err)
    }
}

impl<S: NoteStore> NoteTools<S> {
    async fn remember(self: Arc<Self>, note: String) -> Result<&'static str> {
        let meaning = self.embed(&note).await?;
        self.store.add(note, meaning).await.map_err(|error| self.fail(error))?;
        Ok("Noted.")
    }

    async fn recall(self: Arc<Self>, query: String) -> Result<Vec<String>> {
        let meaning = self.embed(&query).await?;
        self.store.nearest(&meaning, RECALLED).await.map_err(|error| self.fail(error))
    }

    async fn embed(&self, text: &str) -> Result<Embedding> {
        if text.trim().is_empty() {
            return Err("the text is empty".into());
        }
        self.embedder.embed(text).await.map_err(|error| match error {
            crate::Error::TooLong { limit, unit, .. } => {
                format!("the text is longer than {limit} {unit}").into()
            }
            error => self.fail(error.into()),
        })
    }

    fn fail(&self, error: Error) -> Error {
        let why = format!("the agent's memory failed: {error}");
        lock(&self.first_error).get_or_insert_with(|| why.as_str().into());
        why.into()
    }
}

fn string_parameter(name: &str) -> Value {
    json!({"type": "object", "properties": {name: {"type": "string"}}, "required": [name]})
}

/// Keeps the notes of one [`Remembering`] agent. An error here is no fault of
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
struct InMemoryNotes(Mutex<Vec<(String, Embedding)>>);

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
