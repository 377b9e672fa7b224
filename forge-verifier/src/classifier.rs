//! Runs a sequence classifier, and turns its logits into probabilities.

use std::{fmt, path::PathBuf, sync::Arc};

use crate::{
    Error, Result, Source,
    engine::{MAX_BYTES, Memo, ModelCache, ModelConfig, ModelInput, OnnxModel},
};

/// A Hugging Face sequence classifier in ONNX. Clones share the model.
///
/// ```no_run
/// use forge_harness_verifier::{Classifier, Source};
///
/// # async fn example() -> forge_harness_verifier::Result<()> {
/// let tone = Classifier::load(&Source::folder("models/tone")).await?;
/// let prediction = tone.classify("Thanks, that solved it!").await?;
/// println!("{} at {:.2}", prediction.label(), prediction.confidence());
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Classifier(pub(crate) Arc<ClassifierModel>);

pub(crate) struct ClassifierModel {
    pub network: OnnxModel,
    pub head: ClassifierHead,
    pub max_tokens: usize,
    memo: Memo<Prediction>,
}

impl Classifier {
    /// Downloads and loads the model, unless this process has done so already.
    pub async fn load(source: &Source) -> Result<Self> {
        static CLASSIFIERS: ModelCache<ClassifierModel> = ModelCache::new(ClassifierModel::open);
        CLASSIFIERS.get(source).await.map(Self)
    }

    /// The model's labels, in its own order.
    pub fn labels(&self) -> &[String] {
        &self.0.head.labels
    }

    /// Classifies a text. A text over the model's limit is [`Error::TooLong`].
    pub async fn classify(&self, text: &str) -> Result<Prediction> {
        self.predict(&[text], || text.into()).await
    }

    /// Classifies two texts together, such as a premise and a hypothesis.
    pub async fn classify_pair(&self, first: &str, second: &str) -> Result<Prediction> {
        self.predict(&[first, second], || (first, second).into()).await
    }

    async fn predict(
        &self,
        texts: &[&str],
        input: impl FnOnce() -> tokenizers::Inputs,
    ) -> Result<Prediction> {
        Error::check_size(texts.iter().map(|text| text.len()).sum(), MAX_BYTES, "bytes")?;
        let answer = self.0.memo.get_or_run(texts, || {
            let (model, input) = (self.0.clone(), input());
            move || {
                let tokens = model.network.encode(input)?;
                Error::check_size(tokens.len(), model.max_tokens, "tokens")?;
                model.head.predict(&model.network, &tokens)
            }
        });
        answer.await
    }
}

impl ClassifierModel {
    fn open(source: &Source) -> Result<Self> {
        let config = ModelConfig::read(source)?;
        let activation =
            if config.has_independent_labels() { Activation::Sigmoid } else { Activation::Softmax };
        let (labels, file) = (config.labels()?.into(), config.path.clone());
        let head = ClassifierHead { labels, file, activation };
        let network = OnnxModel::open(&source.file("tokenizer.json")?, &source.onnx()?, "logits")?;
        Ok(Self { network, head, max_tokens: config.max_tokens(), memo: Memo::new() })
    }
}

impl fmt::Debug for Classifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Classifier").field(&self.labels()).finish()
    }
}

/// A classifier's probability for each of its labels.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    labels: Arc<[String]>,
    probabilities: Arc<[f64]>,
}

impl Prediction {
    /// The likeliest label; of two equally likely, the earlier.
    pub fn label(&self) -> &str {
        self.top().0
    }

    /// The probability of the likeliest label.
    pub fn confidence(&self) -> f64 {
        self.top().1
    }

    /// The probability of a label, in any letter case, if the model has it.
    pub fn probability(&self, label: &str) -> Option<f64> {
        self.iter().find(|(name, _)| name.eq_ignore_ascii_case(label)).map(|(_, p)| p)
    }

    /// Every label with its probability, in the model's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.labels.iter().map(String::as_str).zip(self.probabilities.iter().copied())
    }

    fn top(&self) -> (&str, f64) {
        self.iter().fold(("", -1.0), |top, next| if next.1 > top.1 { next } else { top })
    }
}

/// How logits become probabilities.
#[derive(Clone, Copy)]
pub(crate) enum Activation {
    Softmax,
    Sigmoid,
}

/// What a graph's logits stand for.
pub(crate) struct ClassifierHead {
    pub labels: Arc<[String]>,
    /// The file that the labels are from.
    pub file: PathBuf,
    pub activation: Activation,
}

impl ClassifierHead {
    pub(crate) fn predict(&self, network: &OnnxModel, tokens: &ModelInput) -> Result<Prediction> {
        network.run(tokens, |shape, logits| {
            if logits.len() != self.labels.len() {
                let labels = self.labels.len();
                let why = format!("it has {labels} labels, but the model's output is {shape:?}");
                return Err(Error::file(&self.file, why));
            }
            let probabilities = self.activation.apply(logits)?;
            Ok(Prediction { labels: self.labels.clone(), probabilities })
        })
    }
}

impl Activation {
    fn apply(self, logits: &[f32]) -> Result<Arc<[f64]>> {
        if !logits.iter().all(|logit| logit.is_finite()) {
            return Err(Error::inference(format!("its logits are {logits:?}")));
        }
        let logits = logits.iter().map(|&logit| f64::from(logit));
        Ok(match self {
            Self::Sigmoid => logits.map(|logit| 1.0 / (1.0 + (-logit).exp())).collect(),
            Self::Softmax => {
                let max = logits.clone().fold(f64::MIN, f64::max);
                let weights = logits.map(|logit| (logit - max).exp());
                let total: f64 = weights.clone().sum();
                weights.map(|weight| weight / total).collect()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Activation::*;

    #[test]
    fn huge_logits_give_probabilities_and_others_an_error() {
        assert_eq!(*Softmax.apply(&[3e38, 3e38, -3e38]).unwrap(), [0.5, 0.5, 0.0]);
        assert_eq!(*Sigmoid.apply(&[3e38, 0.0, -3e38]).unwrap(), [1.0, 0.5, 0.0]);
        assert!(Softmax.apply(&[0.0, f32::NAN]).is_err());
        assert!(Sigmoid.apply(&[f32::INFINITY]).is_err());
    }
}
