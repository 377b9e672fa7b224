use std::{collections::BTreeMap, path::Path};

use forge_harness_agent::rules::Thresholds;
use serde::Deserialize;

use crate::{Error, Family, Result, files::read_json};

/// The format requires modes and actions. They are ignored, since the user alone chooses the mode.
#[derive(Deserialize)]
struct ThresholdsFile {
    schema_version: String,
    #[serde(rename = "mode")]
    _mode: String,
    #[serde(rename = "default_action")]
    _default_action: String,
    labels: BTreeMap<String, LabelThresholds>,
}

#[derive(Deserialize)]
struct LabelThresholds {
    #[serde(rename = "action")]
    _action: String,
    advisory_min_confidence: f32,
    enforce_min_confidence: f32,
}

/// Reads `thresholds.json`, and returns the thresholds of all labels but the first, "valid".
pub(super) fn read(
    path: &Path,
    family: Family,
    labels: &[String],
) -> Result<BTreeMap<String, Thresholds>> {
    let file: ThresholdsFile = read_json(path)?;
    let (found, known) = (&file.schema_version, family.format("thresholds", 1));
    if *found != known {
        return Err(Error::file(path, format!("schema_version is {found:?}, not {known:?}")));
    }
    let mut thresholds = Vec::new();
    for label in labels {
        let refuse = |why| Error::file(path, format!("the label `{label}` {why}"));
        let entry = file.labels.get(label).ok_or_else(|| refuse("has no thresholds"))?;
        let (advisory, enforce) = (entry.advisory_min_confidence, entry.enforce_min_confidence);
        if !(advisory.is_finite() && enforce.is_finite()) {
            return Err(refuse("has a threshold that is not finite"));
        }
        thresholds.push((label.clone(), Thresholds { advisory, enforce }));
    }
    Ok(thresholds.into_iter().skip(1).collect())
}
