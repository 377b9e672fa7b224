use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;

use crate::{Error, Family, Result, files::read_json};

#[derive(Deserialize)]
struct LabelsFile {
    #[serde(rename = "label_mode")]
    _label_mode: String,
    labels: Vec<String>,
    label2id: BTreeMap<String, usize>,
    id2label: BTreeMap<usize, String>,
}

/// Reads `labels.json`, which states the order of the logits three times.
pub(super) fn read(path: &Path, family: Family) -> Result<Vec<String>> {
    let LabelsFile { labels, label2id, id2label, .. } = read_json(path)?;
    family.check_labels(&labels).map_err(|why| Error::file(path, why))?;
    if id2label != labels.iter().cloned().enumerate().collect() {
        return Err(Error::file(path, "id2label disagrees with labels"));
    }
    if label2id != labels.iter().cloned().zip(0..).collect() {
        return Err(Error::file(path, "label2id disagrees with labels"));
    }
    Ok(labels)
}
