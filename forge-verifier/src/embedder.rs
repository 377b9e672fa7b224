//! Turns texts into vectors.

use std::{fmt, sync::Arc};

use crate::{
    Error, Result, Source,
    engine::{MAX_BYTES, Memo, ModelCache, ModelConfig, ModelInput, OnnxModel},
    split,
};

/// The longest text, as a multiple of the model's limit.
const MAX_WINDOWS: usize = 64;

/// Turns texts into vectors whose angle says how alike their meanings are. Clones share the model.
#[derive(Clone)]
pub struct Embedder(Arc<EmbedderModel>);

struct EmbedderModel {
    network: OnnxModel,
    max_tokens: usize,
    memo: Memo<Embedding>,
}

/// A text as a vector.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Embedding {
    /// The mean of its tokens' vectors, scaled to length 1. MiniLM's has 384 numbers.
    pub vector: Arc<[f32]>,
    /// How many tokens the model read.
    pub tokens: usize,
    /// How many windows the text was read in: more than 1 if it is over the model's limit.
    pub windows: usize,
}

impl Embedding {
    /// The cosine similarity, from -1 to 1, of two embeddings by the same model.
    pub fn cosine(&self, other: &Self) -> f64 {
        let pairs = self.vector.iter().zip(&*other.vector);
        pairs.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>().clamp(-1.0, 1.0)
    }
}

impl Embedder {
    /// Downloads and loads the model, unless this process has done so already.
    pub async fn load(source: &Source) -> Result<Self> {
        static EMBEDDERS: ModelCache<EmbedderModel> = ModelCache::new(EmbedderModel::open);
        EMBEDDERS.get(source).await.map(Self)
    }

    /// Embeds a text, without truncating it. A text over the model's limit is read in windows, and
    /// one over 64 times that limit is [`Error::TooLong`].
    pub async fn embed(&self, text: &str) -> Result<Embedding> {
        Error::check_size(text.len(), MAX_BYTES, "bytes")?;
        let answer = self.0.memo.get_or_run(&[text], || {
            let (model, text) = (self.0.clone(), text.to_owned());
            move || model.embed(&text)
        });
        answer.await
    }
}

impl EmbedderModel {
    fn open(source: &Source) -> Result<Self> {
        let max_tokens = ModelConfig::read(source)?.max_tokens();
        let tokenizer = source.file("tokenizer.json")?;
        let network = OnnxModel::open(&tokenizer, &source.onnx()?, "last_hidden_state")?;
        Ok(Self { network, max_tokens, memo: Memo::new() })
    }

    fn embed(&self, text: &str) -> Result<Embedding> {
        let windows = self.windows(text)?;
        let mut sum = Vec::new();
        for tokens in &windows {
            // Nothing is padded, so every token's vector belongs in the mean.
            self.network.run(tokens, |shape, values| {
                let &[1, _, width @ (1..)] = shape else {
                    let why = format!("its output is {shape:?}, not a vector for each token");
                    return Err(Error::Inference(why));
                };
                sum.resize(width as usize, 0.0);
                for vector in values.chunks_exact(sum.len()) {
                    add(&mut sum, vector);
                }
                Ok(())
            })?;
        }
        let length = sum.iter().map(|x| x * x).sum::<f64>().sqrt();
        if !length.is_normal() {
            return Err(Error::Inference(format!("it gave a vector of length {length}")));
        }
        Ok(Embedding {
            vector: sum.iter().map(|x| (x / length) as f32).collect(),
            tokens: windows.iter().map(ModelInput::len).sum(),
            windows: windows.len(),
        })
    }

    fn windows(&self, text: &str) -> Result<Vec<ModelInput>> {
        let whole = self.network.encode(text)?;
        if whole.len() <= self.max_tokens {
            return Ok(vec![whole]);
        }
        Error::check_size(whole.len(), MAX_WINDOWS * self.max_tokens, "tokens")?;
        let room = self.max_tokens.saturating_sub(self.network.encode("")?.len());
        let count = |text: &str| self.network.count(text);
        let windows = split::windows(split::sentences(text), room, &count)?;
        windows.iter().map(|window| self.network.encode(window)).collect()
    }
}

/// An indexed loop, because tests are debug builds, where iterators cost several times as much.
fn add(sum: &mut [f64], vector: &[f32]) {
    let mut at = 0;
    while at < sum.len() {
        sum[at] += vector[at] as f64;
        at += 1;
    }
}

impl fmt::Debug for Embedder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embedder").field("max_tokens", &self.0.max_tokens).finish_non_exhaustive()
    }
}
