//! What earns a verifier the right to enforce.

use std::{collections::BTreeMap, fmt, fs, io, path::Path};

use forge_harness_agent::rules::{Action, Mode, Thresholds};
use forge_harness_core::{bound, version, whole_file};
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::{Error, OnnxVerifier, Result, Serializer, VerifierInput, files::in_package};

const FORMAT: u32 = 1;

/// The most false objections that an enforcing verifier may make, by the upper bound.
const MAX_FALSE_OBJECTIONS: f64 = 0.005;

/// How many inputs are on their way at once: enough to keep every worker busy.
const IN_FLIGHT: usize = 64;

/// How often one model, under one set of thresholds, objected to valid input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proof {
    format: u32,
    model: Identity,
    thresholds: BTreeMap<String, Thresholds>,
    valid_inputs: usize,
    false_objections: usize,
}

/// All that decides a verifier's probabilities.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub onnx_sha256: String,
    pub tokenizer_sha256: String,
    pub serializer: Serializer,
    pub max_length: usize,
}

impl OnnxVerifier {
    /// Counts how many of these inputs, all known to be valid, it would nudge or block if it
    /// enforced. Inputs that the model reads as the same text count once, and one that can't be
    /// judged is an error.
    pub async fn calibrate(
        &self,
        valid: impl IntoIterator<Item = impl Into<VerifierInput>>,
    ) -> Result<Proof> {
        let (model, thresholds) = self.model().await?;
        let mut distinct = BTreeMap::new();
        for (number, input) in (1..).zip(valid.into_iter().map(Into::into)) {
            distinct.entry(model.serialize(&input)?.text).or_insert((number, input));
        }
        let valid_inputs = distinct.len();
        let judged = distinct.into_values().map(|(number, input): (usize, _)| async move {
            let judged = self.judge(&input).await;
            judged.map_err(|error| Error::Setting(format!("valid input {number}: {error}")))
        });
        let mut judged = stream::iter(judged).buffered(IN_FLIGHT);
        let mut false_objections = 0;
        while let Some(judgement) = judged.next().await {
            let action = Mode::Enforce.action(&judgement?.finding);
            false_objections += usize::from(action >= Action::Advise);
        }
        let model = model.identity.clone();
        Ok(Proof { format: FORMAT, model, thresholds, valid_inputs, false_objections })
    }
}

impl Proof {
    /// How many distinct valid inputs were judged.
    pub fn valid_inputs(&self) -> usize {
        self.valid_inputs
    }

    /// How many of them were objected to.
    pub fn false_objections(&self) -> usize {
        self.false_objections
    }

    /// The rate of false objections is at most this, with 95% confidence.
    pub fn upper_bound(&self) -> f64 {
        bound::upper_bound(self.false_objections as u64, self.valid_inputs as u64, 0.95)
    }

    /// Writes it as JSON, to be committed. Under cargo, a relative path starts at the package folder.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = in_package(path.as_ref());
        let json = serde_json::to_string_pretty(self).map_err(|error| Error::file(&path, error))?;
        whole_file::write(&path, json + "\n").map_err(|error| Error::file(&path, error))
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let read = || {
            let json = fs::read_to_string(path)?;
            version::check(&json, FORMAT)?;
            io::Result::Ok(serde_json::from_str(&json)?)
        };
        read().map_err(|error| Error::file(path, error))
    }

    /// Whether it lets this model enforce under these thresholds.
    pub(crate) fn check(
        &self,
        model: &Identity,
        thresholds: &BTreeMap<String, Thresholds>,
    ) -> Result<()> {
        Err(Error::Setting(if self.model != *model {
            format!("its proof is of another model ({}), not {model}; calibrate it", self.model)
        } else if self.thresholds != *thresholds {
            "its proof was made under other thresholds; calibrate again".into()
        } else if self.upper_bound() > MAX_FALSE_OBJECTIONS {
            format!(
                "its proof shows {self}, and enforcing needs at most 0.5%, which takes 598 valid \
                 inputs with no objection, or more with some"
            )
        } else {
            return Ok(());
        }))
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, of, bound) = (self.false_objections, self.valid_inputs, self.upper_bound());
        write!(f, "{count} false objections in {of} valid inputs (at most {:.3}%)", bound * 100.0)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { onnx_sha256, tokenizer_sha256, serializer, max_length } = self;
        write!(f, "weights {onnx_sha256:.16}, tokenizer {tokenizer_sha256:.16}, ")?;
        write!(f, "{serializer:?} in {max_length} tokens")
    }
}
