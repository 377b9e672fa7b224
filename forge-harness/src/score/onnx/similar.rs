use forge_harness_agent::Reply;
use forge_harness_verifier::{Embedder, Source};

use super::{score_later, with_model};
use crate::score::{Category, Score, Scorer, Scoring, Signature, normalize::not_empty};

const PASS_MARK: f64 = 0.7;

/// The reply is about the same as this text: the cosine of their embeddings, passing from 0.7 up.
///
/// Embeddings barely notice a negation or a wrong number. Check those with other scorers.
pub fn similar_to(expected: impl AsRef<str>) -> Similar {
    Similar { expected: expected.as_ref().into(), model: Source::minilm() }
}

/// The scorer of [`similar_to`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Similar {
    expected: String,
    model: Source,
}

impl Similar {
    /// Uses this embedding model in place of MiniLM.
    pub fn model(self, model: Source) -> Self {
        Self { model, ..self }
    }
}

impl Scorer for Similar {
    fn signature(&self) -> Signature {
        with_model(Signature::new("similar_to").text(&self.expected), self.model.fingerprint())
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let expected = match not_empty(self.expected.trim()) {
            Ok(expected) => expected.to_owned(),
            Err(error) => return error.into(),
        };
        let (model, text) = (self.model.clone(), reply.text.trim().to_owned());
        score_later(async move {
            let embedder = Embedder::load(&model).await?;
            if text.is_empty() {
                return Ok(Score::fail("the reply is empty").diagnosed(Category::WrongAnswer));
            }
            let (got, expected) = tokio::join!(embedder.embed(&text), embedder.embed(&expected));
            let (got, expected) = (got?, expected?);
            let cosine = got.cosine(&expected);
            let mut why = format!("similarity {cosine:.3}");
            for (which, it) in [("reply", got), ("expected text", expected)] {
                if let windows @ 2.. = it.windows {
                    why += &format!(
                        "; the {which} is past the model's limit, and was read in {windows} windows"
                    );
                }
            }
            let score = Score::graded(cosine.max(0.0), why).pass_mark(PASS_MARK);
            Ok(score.diagnosed(Category::WrongAnswer))
        })
    }
}
