use std::{fmt, sync::Arc};

use crate::{
    Error, Prediction, Result, Source,
    config::ModelConfig,
    engine::{MAX_BYTES, Memo, ModelCache, OnnxModel},
    prediction::{Activation, ClassifierHead},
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
        let head = ClassifierHead {
            labels: config.labels()?.into(),
            file: config.path.clone(),
            activation,
        };
        let network = OnnxModel::open(&source.file("tokenizer.json")?, &source.onnx()?, "logits")?;
        Ok(Self { network, head, max_tokens: config.max_tokens(), memo: Memo::new() })
    }
}

impl fmt::Debug for Classifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Classifier").field(&self.labels()).finish()
    }
}
