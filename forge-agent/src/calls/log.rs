use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use forge_harness_core::{Digest, Message, Transcript, review::Review};

use crate::ProviderError;

/// What the model calls of one scope have left behind.
#[derive(Default)]
pub(crate) struct CallLog {
    pub transcript: Transcript,
    /// The first provider error that ended a call.
    pub error: Option<ProviderError>,
    /// The error of a refused prompt, until the proxy's client gets an answer to another.
    pub prompt_error: Option<ProviderError>,
    /// How often each request was made, by its hash, so that each repeat has its own cache file.
    pub repeats: BTreeMap<u128, u32>,
    /// The cache files of a judge's calls, in case its verdict can't be used.
    pub cache_files: Vec<PathBuf>,
    /// The digests of the specs that the agent read at a git ref.
    pub specs_at: BTreeSet<Digest>,
}

/// The length of a transcript at some moment.
#[derive(Clone, Copy)]
pub(crate) struct TranscriptMark {
    messages: usize,
    calls: usize,
    reviews: usize,
}

impl CallLog {
    /// Adds a guard's review. If the guard withheld the message, it leaves the transcript.
    pub fn add_review(&mut self, mut review: Review) {
        let Transcript { messages, reviews, .. } = &mut self.transcript;
        let at = messages.iter().rposition(|message| *message == review.message);
        review.after = count_assistant(messages, at.unwrap_or(messages.len()));
        if let Some(at) = at.filter(|_| review.withheld()) {
            messages.remove(at);
        }
        reviews.push(review);
    }

    pub fn mark(&self) -> TranscriptMark {
        let Transcript { messages, calls, reviews, .. } = &self.transcript;
        TranscriptMark { messages: messages.len(), calls: calls.len(), reviews: reviews.len() }
    }

    /// A copy of what was recorded after `mark`.
    pub fn since(&self, mark: TranscriptMark) -> Transcript {
        let (all, mut since) = (&self.transcript, Transcript::default());
        since.messages.extend(all.messages.iter().skip(mark.messages).cloned());
        since.calls.extend(all.calls.iter().skip(mark.calls).cloned());
        since.reviews.extend(all.reviews.iter().skip(mark.reviews).cloned());
        let earlier = count_assistant(&all.messages, mark.messages);
        since.reviews.iter_mut().for_each(|it| it.after = it.after.saturating_sub(earlier));
        since
    }
}

/// How many of the `first` messages are the model's.
fn count_assistant(messages: &[Message], first: usize) -> usize {
    messages.iter().take(first).filter(|it| matches!(it, Message::Assistant { .. })).count()
}
