use std::collections::BTreeMap;

use forge_harness_core::Digest;
use serde::{Deserialize, Serialize};

use super::{Calibration, Mistake};

const FORMAT: u32 = 1;

/// A calibration as it is saved. All but `format` may be absent, so that a newer one is named as such.
#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    format: u32,
    subject: Option<String>,
    /// For readers of the file. They are worked out again from the counts when it is loaded.
    #[serde(skip_deserializing)]
    figures: Figures,
    digest: Option<Digest>,
    confusion: Option<BTreeMap<String, BTreeMap<String, u32>>>,
    errors: Option<BTreeMap<String, u32>>,
    #[serde(default)]
    mistakes: Vec<Mistake>,
}

#[derive(Default, Serialize)]
struct Figures {
    accuracy: f64,
    precision: f64,
    recall: f64,
    f1: f64,
    kappa: f64,
    false_objections: u64,
    good_samples: u64,
    false_objections_upper_bound: f64,
}

fn converted<A, B>(map: BTreeMap<String, A>, convert: impl Fn(A) -> B) -> BTreeMap<String, B> {
    map.into_iter().map(|(label, value)| (label, convert(value))).collect()
}

impl From<Calibration> for Stored {
    fn from(it: Calibration) -> Self {
        let objections = it.false_objections();
        let figures = Figures {
            accuracy: it.accuracy(),
            precision: it.precision(),
            recall: it.recall(),
            f1: it.f1(),
            kappa: it.kappa(),
            false_objections: objections.count,
            good_samples: objections.of,
            false_objections_upper_bound: objections.upper_bound(),
        };
        let narrow = |counts| converted(counts, |n| u32::try_from(n).unwrap_or(u32::MAX));
        Self {
            format: FORMAT,
            subject: it.subject,
            figures,
            digest: Some(it.digest),
            confusion: Some(converted(it.confusion, narrow)),
            errors: Some(narrow(it.errors)),
            mistakes: it.mistakes,
        }
    }
}

impl TryFrom<Stored> for Calibration {
    type Error = String;

    fn try_from(it: Stored) -> Result<Self, String> {
        forge_harness_core::version::admit(it.format, FORMAT).map_err(|error| error.to_string())?;
        // Counts are read as `u32`, so that no sum of them overflows.
        let widen = |counts| converted(counts, u64::from);
        Ok(Self {
            subject: it.subject,
            digest: it.digest.ok_or("missing field `digest`")?,
            confusion: converted(it.confusion.ok_or("missing field `confusion`")?, widen),
            errors: widen(it.errors.ok_or("missing field `errors`")?),
            mistakes: it.mistakes,
        })
    }
}
