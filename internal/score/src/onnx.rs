//! Scorers that ask a local model about a text.

use forge_harness_agent::Reply;
use forge_harness_core::Message;
use forge_harness_verifier::{
    self as verifier, Claim, Classifier, Embedder, Entailment, Error, Source,
};

use super::{
    Category, Diagnosis, Score, ScoreError, ScoreErrorKind, Scorer, Scoring, Signature,
    excerpt::{listed, quoted},
    normalize::not_empty,
};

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
            let score = Score::graded(cosine.max(0.0), why).pass_mark(0.7);
            Ok(score.diagnosed(Category::WrongAnswer))
        })
    }
}

const UNSUPPORTED: Diagnosis =
    Diagnosis::new(Category::WrongAnswer, "say only what the context or the tools' results show");

/// Every sentence of the reply, questions aside, follows from this text. The score is the share of
/// sentences that do.
pub fn grounded_in(context: impl AsRef<str>) -> Grounded {
    Grounded { context: Some(context.as_ref().into()), ..grounded_in_tools() }
}

/// Like [`grounded_in`], against what the tools answered on the way to this reply.
pub fn grounded_in_tools() -> Grounded {
    Grounded { context: None, model: Source::nli_deberta() }
}

/// The scorer of [`grounded_in`] and [`grounded_in_tools`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Grounded {
    /// `None` for the tools' results.
    context: Option<String>,
    model: Source,
}

impl Grounded {
    /// Uses this classifier, which has the label `entailment`, in place of nli-deberta-v3-small.
    pub fn model(self, model: Source) -> Self {
        Self { model, ..self }
    }
}

impl Scorer for Grounded {
    fn signature(&self) -> Signature {
        let signature = match &self.context {
            Some(context) => Signature::new("grounded_in").text(context),
            None => Signature::new("grounded_in_tools"),
        };
        with_model(signature, self.model.fingerprint())
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let context: Vec<String> = match self.context.as_deref().map(str::trim).map(not_empty) {
            Some(Ok(context)) => vec![context.into()],
            Some(Err(error)) => return error.into(),
            None => (reply.transcript.messages.iter())
                .filter(|message| matches!(message, Message::Tool { .. }))
                .map(|result| result.text().into())
                .collect(),
        };
        let (model, answer) = (self.model.clone(), reply.text.clone());
        score_later(async move {
            let claims = Entailment::load(&model).await?.claims(&context, &answer).await?;
            let score = match claims.as_slice() {
                [] => Score::fail("the reply states nothing"),
                _ if context.is_empty() => Score::fail("no tool answered"),
                claims => share_supported(claims),
            };
            Ok(score.diagnosed(UNSUPPORTED))
        })
    }
}

fn share_supported(claims: &[Claim]) -> Score {
    let unsupported: Vec<_> = claims.iter().filter(|claim| !claim.is_supported()).collect();
    let (supported, all) = (claims.len() - unsupported.len(), claims.len());
    let mut why = format!("{supported} of {all} sentences supported");
    if !unsupported.is_empty() {
        let shown = |claim: &&Claim| format!("{} ({:.2})", quoted(&claim.text), claim.entailment);
        why += &format!("; not {}", listed(unsupported.iter().map(shown)));
    }
    Score::graded(supported as f64 / all as f64, why).pass_mark(1.0)
}

/// A sequence classifier gives the reply this label. The score is the label's probability, and
/// passes from 0.5 up. A reply that is too long for the model is an error.
pub fn classified_as(label: impl AsRef<str>, model: Source) -> Classified {
    Classified { label: label.as_ref().into(), model, first: None }
}

/// The scorer of [`classified_as`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Classified {
    label: String,
    model: Source,
    first: Option<String>,
}

impl Classified {
    /// For a model that reads pairs: this text, such as the question, comes before the reply.
    pub fn given(self, first: impl AsRef<str>) -> Self {
        Self { first: Some(first.as_ref().into()), ..self }
    }
}

impl Scorer for Classified {
    fn signature(&self) -> Signature {
        let signature = Signature::new("classified_as").text(&self.label);
        let signature = self.first.as_deref().into_iter().fold(signature, Signature::text);
        with_model(signature, self.model.fingerprint())
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let (Self { label, model, first }, text) = (self.clone(), reply.text.clone());
        score_later(async move {
            let classifier = Classifier::load(&model).await?;
            let prediction = match &first {
                Some(first) => classifier.classify_pair(first, &text).await?,
                None => classifier.classify(&text).await?,
            };
            let probability = prediction.probability(&label).ok_or_else(|| {
                let labels = classifier.labels();
                Error::Setting(format!("{model} has no label {label:?}, only {labels:?}"))
            })?;
            if text.trim().is_empty() {
                return Ok(Score::fail("the reply is empty"));
            }
            let (top, confidence) = (prediction.label(), prediction.confidence());
            Ok(Score::graded(probability, format!("most likely {top:?} ({confidence:.3})")))
        })
    }
}

/// Adds the model's fingerprint to the digest, so that a snapshot notices a change of model.
pub(crate) fn with_model(signature: Signature, fingerprint: verifier::Result<String>) -> Signature {
    match fingerprint {
        Ok(fingerprint) => signature.in_digest(fingerprint),
        Err(error) => signature.invalid(error.to_string()),
    }
}

/// No error here is retryable: a download has had its own retries, and any other would recur.
pub(crate) fn score_later(
    score: impl Future<Output = verifier::Result<Score>> + 'static,
) -> Scoring {
    Scoring::later(async {
        score.await.map_err(|error| match error {
            Error::TooLong { .. } => ScoreError::new(ScoreErrorKind::Unmeasured, error),
            Error::Setting(_) => ScoreError::bad_argument(error),
            _ => ScoreError::new(ScoreErrorKind::Other, error),
        })
    })
}
