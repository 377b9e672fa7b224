//! How a [`Calibration`] is serialized.

use std::collections::BTreeMap;

use forge_harness_core::{Digest, Format};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::figures::{Calibration, LabelCounts, Mistake};

#[derive(Serialize, Deserialize)]
struct StoredCalibration {
    format: Format<1>,
    subject: Option<String>,
    /// Only for people who read the file. Loading works them out again from the counts.
    #[serde(skip_deserializing)]
    figures: StoredFigures,
    digest: Digest,
    confusion: BTreeMap<String, LabelCounts>,
    errors: LabelCounts,
    #[serde(default)]
    mistakes: Vec<Mistake>,
}

#[derive(Default, Serialize)]
struct StoredFigures {
    accuracy: f64,
    precision: f64,
    recall: f64,
    f1: f64,
    kappa: f64,
    false_objections: u64,
    good_samples: u64,
    false_objections_upper_bound: f64,
}

impl Serialize for Calibration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let objections = self.false_objections();
        let figures = StoredFigures {
            accuracy: self.accuracy(),
            precision: self.precision(),
            recall: self.recall(),
            f1: self.f1(),
            kappa: self.kappa(),
            false_objections: objections.count,
            good_samples: objections.of,
            false_objections_upper_bound: objections.upper_bound(),
        };
        let Self { subject, digest, confusion, errors, mistakes } = self.clone();
        StoredCalibration { format: Format, subject, figures, digest, confusion, errors, mistakes }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Calibration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredCalibration { subject, digest, confusion, errors, mistakes, .. } =
            StoredCalibration::deserialize(deserializer)?;
        Ok(Self { subject, digest, confusion, errors, mistakes })
    }
}
