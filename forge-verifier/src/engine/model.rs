//! Tokenizes texts and runs an ONNX graph on them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Mutex,
    thread,
};

use forge_harness_core::lock;
use ort::{
    session::Session,
    value::{Tensor, TensorElementType},
};
use serde::Deserialize;
use tokenizers::{EncodeOptions, Encoding, Inputs, Tokenizer, TruncationParams};

use super::runtime::environment;
use crate::{
    Error, Result, Source,
    files::{read_json, read_text},
};

/// The most text that is tokenized at once.
pub(crate) const MAX_BYTES: usize = 1 << 20;

/// A tokenized text or pair.
pub(crate) struct ModelInput {
    ids: Vec<i64>,
    mask: Vec<i64>,
    types: Vec<i64>,
}

impl ModelInput {
    pub(crate) fn len(&self) -> usize {
        self.ids.len()
    }

    /// Pads with masked zeros.
    pub(crate) fn padded_to_multiple_of(mut self, multiple: usize) -> Self {
        let length = self.len().next_multiple_of(multiple);
        for row in [&mut self.ids, &mut self.mask, &mut self.types] {
            row.resize(length, 0);
        }
        self
    }

    fn row(&self, input: &str) -> Option<&[i64]> {
        match input {
            "input_ids" => Some(&self.ids),
            "attention_mask" => Some(&self.mask),
            "token_type_ids" => Some(&self.types),
            _ => None,
        }
    }
}

impl From<&Encoding> for ModelInput {
    fn from(encoding: &Encoding) -> Self {
        let ids: Vec<_> = encoding.ids().iter().map(|&id| id.into()).collect();
        let types = match encoding.type_ids() {
            Some(types) => types.iter().map(|&id| id.into()).collect(),
            None => vec![0; ids.len()],
        };
        Self { mask: vec![1; ids.len()], ids, types }
    }
}

/// A tokenizer and its ONNX graph. All methods block.
///
/// Each text runs alone on one thread. On a CPU that is faster than batching, and no score can
/// depend on what else is being scored.
pub(crate) struct OnnxModel {
    tokenizer: Tokenizer,
    file: PathBuf,
    inputs: Vec<String>,
    output: String,
    /// A worker takes a session or opens a new one, so there are never more sessions than workers.
    idle: Mutex<Vec<Session>>,
}

impl OnnxModel {
    /// Loads a tokenizer and a graph. `output` names the output to read; by default the first.
    pub(crate) fn open(tokenizer: &Path, file: &Path, output: &str) -> Result<Self> {
        let (tokenizer, session) = thread::scope(|scope| {
            let reading = scope.spawn(|| {
                tokenizers::from_str(&read_text(tokenizer)?).map_err(|e| Error::file(tokenizer, e))
            });
            let session = open_session(file);
            let panicked = |_| Err(Error::file(tokenizer, "the tokenizer panicked"));
            (reading.join().unwrap_or_else(panicked), session)
        });
        let (session, tokenizer) = (session?, tokenizer?);
        let known = ModelInput { ids: vec![], mask: vec![], types: vec![] };
        if let Some(input) = session.inputs().iter().find(|input| {
            known.row(input.name()).is_none()
                || input.dtype().tensor_type() != Some(TensorElementType::Int64)
        }) {
            let expected = "input_ids, attention_mask or token_type_ids, in int64";
            let why = format!("its input `{}` is not {expected}", input.name());
            return Err(Error::file(file, why));
        }
        let inputs = session.inputs().iter().map(|input| input.name().to_owned()).collect();
        let outputs = session.outputs();
        let output = (outputs.iter().find(|outlet| outlet.name() == output).or(outputs.first()))
            .ok_or_else(|| Error::file(file, "it has no output"))?
            .name()
            .to_owned();
        Ok(Self { tokenizer, file: file.into(), inputs, output, idle: Mutex::new(vec![session]) })
    }

    /// Tokenizes a text or a pair in full, with the model's special tokens.
    pub(crate) fn encode(&self, texts: impl Into<Inputs>) -> Result<ModelInput> {
        self.encode_with(texts.into(), options())
    }

    /// Like [`encode`](Self::encode), but truncated on the right to `limit` tokens.
    pub(crate) fn encode_truncated(&self, text: &str, limit: usize) -> Result<ModelInput> {
        self.encode_with(text.into(), options().with_truncation(TruncationParams::new(limit)))
    }

    /// How many tokens a text has, without the special ones.
    pub(crate) fn count(&self, text: &str) -> Result<usize> {
        Ok(self.encode_with(text.into(), options().with_add_special_tokens(false))?.len())
    }

    fn encode_with(&self, texts: Inputs, options: EncodeOptions) -> Result<ModelInput> {
        let encodings = self.tokenizer.encode(texts, &options).wait().map_err(Error::inference)?;
        encodings.first().map(ModelInput::from).ok_or_else(|| Error::inference("no tokens"))
    }

    /// Runs the graph, and hands the output's shape and values to `read`.
    pub(crate) fn run<T>(
        &self,
        tokens: &ModelInput,
        read: impl FnOnce(&[i64], &[f32]) -> Result<T>,
    ) -> Result<T> {
        let inputs = self.inputs.iter().map(|name| {
            let row = tokens.row(name).unwrap_or_default().to_vec();
            Ok((name.as_str(), Tensor::from_array(([1, row.len()], row))?))
        });
        let inputs: Vec<_> = inputs.collect::<ort::Result<_>>().map_err(Error::inference)?;
        let idle = lock(&self.idle).pop();
        let mut session = idle.map_or_else(|| open_session(&self.file), Ok)?;
        let result = session.run(inputs).map_err(Error::inference).and_then(|outputs| {
            let output = outputs[self.output.as_str()].try_extract_tensor();
            let (shape, values) = output.map_err(Error::inference)?;
            read(shape, values)
        });
        lock(&self.idle).push(session);
        result
    }
}

/// Turns off the padding and truncation that a tokenizer file may ask for, which would cut text
/// silently. A `[SEP]` that an agent writes is read as text, and does not end the sequence.
fn options() -> EncodeOptions {
    EncodeOptions::default().without_padding().without_truncation().with_encode_special_tokens(true)
}

fn open_session(file: &Path) -> Result<Session> {
    let environment = environment()?;
    let open = || -> ort::Result<Session> {
        Session::builder(&environment)?
            .with_intra_threads(1)?
            // The runtime would keep a memory plan for each input length, and few lengths repeat.
            .with_memory_pattern(false)?
            .commit_from_file(file)
    };
    open().map_err(|error| Error::file(file, error))
}

/// A Hugging Face model's `config.json`.
#[derive(Deserialize)]
pub(crate) struct ModelConfig {
    #[serde(skip)]
    pub path: PathBuf,
    max_position_embeddings: Option<usize>,
    #[serde(default)]
    id2label: BTreeMap<usize, String>,
    problem_type: Option<String>,
}

impl ModelConfig {
    pub(crate) fn read(source: &Source) -> Result<Self> {
        let path = source.file("config.json")?;
        let config = Self { path: path.clone(), ..read_json(&path)? };
        if config.max_tokens() < 16 {
            return Err(Error::file(&path, "max_position_embeddings is under 16"));
        }
        Ok(config)
    }

    pub(crate) fn max_tokens(&self) -> usize {
        // RoBERTa and similar models reserve two positions: they state 514, and read 512.
        self.max_position_embeddings.map_or(512, |n| if n % 8 == 2 { n - 2 } else { n })
    }

    /// The labels, in the order of the logits.
    pub(crate) fn labels(&self) -> Result<Vec<String>> {
        if self.id2label.is_empty() || !self.id2label.keys().copied().eq(0..self.id2label.len()) {
            return Err(Error::file(&self.path, "id2label must name every label, from 0 up"));
        }
        Ok(self.id2label.values().cloned().collect())
    }

    /// Whether each label's probability is independent (sigmoid), or all sum to 1 (softmax).
    pub(crate) fn has_independent_labels(&self) -> bool {
        self.id2label.len() == 1
            || self.problem_type.as_deref() == Some("multi_label_classification")
    }
}
