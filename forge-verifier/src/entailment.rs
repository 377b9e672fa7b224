use futures_util::future::join_all;

use crate::{
    Classifier, Error, Result, Source,
    engine::{MAX_BYTES, on_worker},
    premises::PremiseIndex,
    split,
};

const LABEL: &str = "entailment";

/// A sentence or a line of JSON with more tokens than this is split.
const SENTENCE_TOKENS: usize = 64;

/// The most sentences that an answer may have.
const MAX_CLAIMS: usize = 256;

/// Tells which sentences of an answer follow from some context. Clones share the model.
#[derive(Clone, Debug)]
pub struct Entailment(Classifier);

/// A sentence of an answer, and how well the context supports it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Claim {
    /// The sentence, or a part of a very long one.
    pub text: String,
    /// Its probability of entailment by the first window that supports it, or else the highest.
    pub entailment: f64,
}

impl Claim {
    /// Whether the context more likely than not entails it.
    pub fn is_supported(&self) -> bool {
        self.entailment >= 0.5
    }
}

impl Entailment {
    /// Downloads and loads a classifier that has the label `entailment`, unless this process has
    /// done so already.
    pub async fn load(source: &Source) -> Result<Self> {
        let classifier = Classifier::load(source).await?;
        if !classifier.labels().iter().any(|label| label.eq_ignore_ascii_case(LABEL)) {
            let why = format!("`{LABEL}` is not among its labels, {:?}", classifier.labels());
            return Err(Error::file(&classifier.0.head.file, why));
        }
        Ok(Self(classifier))
    }

    /// Tests each sentence of `answer` against the passages of `context`, in windows of one or two
    /// sentences that share its words. Questions are skipped.
    pub async fn claims(&self, context: &[impl AsRef<str>], answer: &str) -> Result<Vec<Claim>> {
        let context = context.iter().map(AsRef::as_ref).collect::<Vec<_>>().join("\n");
        Error::check_size(context.len() + answer.len(), MAX_BYTES, "bytes")?;
        let (this, answer) = (self.clone(), answer.to_owned());
        let claims = on_worker(move || this.split(&context, &answer)).await?;
        let judged = claims.into_iter().map(|(claim, premises)| self.judge(claim, premises));
        join_all(judged).await.into_iter().collect()
    }

    /// Splits the answer into claims, and picks the premises for each.
    fn split(&self, context: &str, answer: &str) -> Result<Vec<(String, Vec<String>)>> {
        let model = &self.0.0;
        // Two sentences of the context and one of the answer then leave room for special tokens.
        let room = SENTENCE_TOKENS.min(model.max_tokens / 4);
        let fitted = |sentences| -> Result<Vec<_>> {
            let fitted = split::fit(sentences, room, &|text| model.network.count(text))?;
            Ok(fitted.into_iter().map(|(sentence, _)| sentence).collect())
        };
        let mut claims = split::sentences(answer);
        claims.retain(|it| it.contains(char::is_alphanumeric) && !it.ends_with(['?', '？']));
        let claims = fitted(claims)?;
        Error::check_size(claims.len(), MAX_CLAIMS, "sentences")?;
        let context = PremiseIndex::new(fitted(split::sentences(context))?);
        Ok(claims.into_iter().map(|claim| (claim.into(), context.premises(claim))).collect())
    }

    async fn judge(&self, text: String, premises: Vec<String>) -> Result<Claim> {
        let mut claim = Claim { text, entailment: 0.0 };
        for premise in premises {
            let prediction = self.0.classify_pair(&premise, &claim.text).await?;
            claim.entailment = claim.entailment.max(prediction.probability(LABEL).unwrap_or(0.0));
            if claim.is_supported() {
                break;
            }
        }
        Ok(claim)
    }
}
