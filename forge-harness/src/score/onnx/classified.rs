use forge_harness_agent::Reply;
use forge_harness_verifier::{Classifier, Error, Source};

use super::{score_later, with_model};
use crate::score::{Score, Scorer, Scoring, Signature};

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
