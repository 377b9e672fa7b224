//! A Hugging Face model's `config.json`.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;

use crate::{Error, Result, Source, files::read_json};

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
