use std::{fmt, sync::Arc};

use forge_harness_agent::Reply;

use super::{Scorer, Scoring, Signature};

/// A built-in scorer that has no options of its own.
#[derive(Clone)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct SimpleScorer {
    signature: Signature,
    score: Arc<dyn Fn(&Reply) -> Scoring + Send + Sync>,
}

impl SimpleScorer {
    /// `signature` must cover everything that `score` captures.
    pub(super) fn new<T: Into<Scoring>>(
        signature: Signature,
        score: impl Fn(&Reply) -> T + Send + Sync + 'static,
    ) -> Self {
        Self { signature, score: Arc::new(move |reply| score(reply).into()) }
    }
}

impl Scorer for SimpleScorer {
    fn signature(&self) -> Signature {
        self.signature.clone()
    }

    fn score(&self, reply: &Reply) -> Scoring {
        (self.score)(reply)
    }
}

impl fmt::Debug for SimpleScorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.signature.label())
    }
}
