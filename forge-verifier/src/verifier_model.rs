//! Loads a verifier's model, and runs it on serialized input.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    Error, Prediction, Result, Source, VerifierInput,
    artifact::{Serialized, Serializer, VerifierFiles},
    classifier::{Activation, ClassifierHead},
    engine::{MAX_BYTES, Memo, OnnxModel},
    files::Checksum,
};

/// forge-guardrails pads to a multiple of this, and padding changes a quantized model's scores.
const PADDING_MULTIPLE: usize = 8;

/// A verifier's files, loaded.
pub(crate) struct VerifierModel {
    pub files: VerifierFiles,
    pub identity: ModelIdentity,
    network: OnnxModel,
    head: ClassifierHead,
    memo: Memo<VerifierOutput>,
}

/// Everything that determines a verifier's probabilities.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ModelIdentity {
    pub onnx_sha256: String,
    pub tokenizer_sha256: String,
    pub serializer: Serializer,
    pub max_length: usize,
}

#[derive(Clone)]
pub(crate) struct VerifierOutput {
    pub prediction: Prediction,
    pub tokens_cut: usize,
}

impl VerifierModel {
    pub(crate) fn open(source: &Source) -> Result<Self> {
        let files = VerifierFiles::read(source)?;
        let VerifierFiles { manifest, tokenizer_file, onnx_file, .. } = &files;
        let network = OnnxModel::open(tokenizer_file, onnx_file, "logits")?;
        let head = ClassifierHead {
            labels: files.labels.as_slice().into(),
            file: files.labels_file.clone(),
            activation: Activation::Softmax,
        };
        // A trial run, so that labels that don't fit the graph are an error at load time.
        head.predict(&network, &network.encode("a")?.padded_to_multiple_of(PADDING_MULTIPLE))?;
        let identity = ModelIdentity {
            onnx_sha256: Checksum::sha256_of_file(onnx_file)?.to_string(),
            tokenizer_sha256: Checksum::sha256_of_file(tokenizer_file)?.to_string(),
            serializer: manifest.serializer,
            max_length: manifest.max_tokens,
        };
        Ok(Self { files, identity, network, head, memo: Memo::new() })
    }

    pub(crate) fn serialize(&self, input: &VerifierInput) -> Result<Serialized> {
        self.files.manifest.serializer.serialize(input)
    }

    pub(crate) async fn predict(
        self: &Arc<Self>,
        serialized: Serialized,
    ) -> Result<VerifierOutput> {
        let (text, judged_end) = (serialized.text, serialized.judged_end?);
        Error::check_size(text.len(), MAX_BYTES, "bytes")?;
        let (judged, after) = text.split_at(judged_end);
        let answer = self.memo.get_or_run(&[judged, after], || {
            let (model, text) = (self.clone(), text.clone());
            move || model.run(&text, judged_end)
        });
        answer.await
    }

    /// Truncates on the right, as forge-guardrails does, but never into the judged text.
    fn run(&self, text: &str, judged_end: usize) -> Result<VerifierOutput> {
        let limit = self.files.manifest.max_tokens;
        let mut tokens = self.network.encode(text)?;
        let tokens_cut = tokens.len().saturating_sub(limit);
        if tokens_cut > 0 {
            Error::check_size(self.network.encode(&text[..judged_end])?.len(), limit, "tokens")?;
            tokens = self.network.encode_truncated(text, limit)?;
        }
        let tokens = tokens.padded_to_multiple_of(PADDING_MULTIPLE);
        Ok(VerifierOutput { prediction: self.head.predict(&self.network, &tokens)?, tokens_cut })
    }
}

impl fmt::Display for ModelIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { onnx_sha256, tokenizer_sha256, serializer, max_length } = self;
        write!(f, "weights {onnx_sha256:.16}, tokenizer {tokenizer_sha256:.16}, ")?;
        write!(f, "{serializer:?} in {max_length} tokens")
    }
}
