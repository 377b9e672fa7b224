//! The evidence that a verifier needs before it may enforce.

use std::{collections::BTreeMap, fmt, path::Path};

use forge_harness_agent::rules::Thresholds;
use forge_harness_core::{Format, bound, whole_file};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    files::{in_package, read_json},
    verifier_model::ModelIdentity,
};

/// The highest upper bound on its rate of false objections with which a verifier may enforce.
const MAX_FALSE_OBJECTIONS: f64 = 0.005;

/// How often one model, under one set of thresholds, objected to valid input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proof {
    format: Format<1>,
    model: ModelIdentity,
    thresholds: BTreeMap<String, Thresholds>,
    valid_inputs: usize,
    false_objections: usize,
}

impl Proof {
    pub(crate) fn new(
        model: ModelIdentity,
        thresholds: BTreeMap<String, Thresholds>,
        valid_inputs: usize,
        false_objections: usize,
    ) -> Self {
        Self { format: Format, model, thresholds, valid_inputs, false_objections }
    }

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

    /// Writes the proof as JSON, to commit. Under cargo, a relative path starts at the package
    /// folder.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = in_package(path.as_ref());
        let json = serde_json::to_string_pretty(self).map_err(|error| Error::file(&path, error))?;
        whole_file::write(&path, json + "\n").map_err(|error| Error::file(&path, error))
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let json: serde_json::Value = read_json(path)?;
        // The version is checked first, even if a formatter has sorted the committed file's keys.
        let version = json.get("format").map(Format::<1>::deserialize).transpose();
        version.and_then(|_| Self::deserialize(&json)).map_err(|error| Error::file(path, error))
    }

    /// Fails unless this proof lets `model` enforce under these thresholds.
    pub(crate) fn check(
        &self,
        model: &ModelIdentity,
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
