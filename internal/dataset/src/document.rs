//! A file that holds settings beside its rows, as a suite's does.

use std::path::Path;

use forge_harness_core::json_tree;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::{
    DatasetError, Row, digest,
    error::Result,
    field::{FieldValue, Notation},
    file::{self, LineFinder},
    format,
    loader::Loader,
};

/// One object in JSON, TOML or YAML. Its values are read as a row's are, and an error names its line.
pub struct Document {
    /// The file, as messages show it.
    file: String,
    /// Each value is on the line that it has in the file.
    json: String,
}

impl Document {
    /// Reads the file at `path`, which starts at `root`.
    pub fn read(root: &Path, path: &Path) -> Result<Self> {
        let (file, path) = (file::shown(root, path), root.join(path));
        let read = || {
            let cause = "its name has to end in .yaml, .json or .toml";
            let json = format::read_as_json(&path, None)?.ok_or(DatasetError::new(cause))?;
            let mut documents = serde_json::Deserializer::from_str(&json).into_iter::<&RawValue>();
            match (documents.next(), documents.next()) {
                (Some(Err(error)), _) | (_, Some(Err(error))) => {
                    Err(format::syntax_in(&json, &error).at(error.line()))
                }
                (Some(Ok(_)), Some(Ok(second))) => {
                    let line = LineFinder::new(&json).of(second.get());
                    Err(DatasetError::new("a second document starts here").at(line))
                }
                (Some(Ok(only)), None) if only.get().starts_with('{') => Ok(json),
                _ => Err(DatasetError::new("it has to be a mapping of keys to values")),
            }
        };
        let json = read().map_err(|error| error.in_file(&file))?;
        Ok(Self { file, json })
    }

    /// The whole of it as a `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let whole = FieldValue::new(Notation::Json, self.json.trim());
        // Making a digest refuses a key that is given twice, and nesting past the limit.
        let parsed = digest::of_value(Default::default(), whole, &[]).and(T::deserialize(whole));
        parsed.map_err(|error| self.place(error.into()))
    }

    /// An error in the value at `path`, such as `checks[2]`.
    pub fn error(&self, path: &str, cause: impl std::fmt::Display) -> DatasetError {
        self.place(DatasetError::new(cause).in_field(path))
    }

    /// The line on which the value at `path` starts, or else the nearest one around it.
    pub fn line(&self, path: &str) -> usize {
        LineFinder::new(&self.json).of(DatasetError::new("").in_field(path).value_in(&self.json))
    }

    /// The rows under `key`: a row, a path or glob from `root`, or a list of those.
    pub fn rows<T: DeserializeOwned>(
        &self,
        key: &str,
        root: &Path,
        encoding: Option<&str>,
    ) -> Result<Vec<Row>> {
        let value = json_tree::fields(&self.json).ok().and_then(|mut all| all.remove(key));
        let items = value.map(|it| json_tree::items(it.get()).unwrap_or(vec![it]));
        let items = items.filter(|items| !items.is_empty());
        let items = items.ok_or_else(|| self.error(key, "there is no row"))?;
        let (mut loader, mut lines) = (Loader::of::<T>(), LineFinder::new(&self.json));
        let is_row = |item: &RawValue| !item.get().starts_with('"');
        for run in items.chunk_by(|a, b| is_row(a) && is_row(b)) {
            loader = match json_tree::string(run[0].get()) {
                Ok(Some(pattern)) => loader.add_files(root, &pattern, encoding)?,
                _ => loader.add(Some(&self.file), |builder| {
                    builder.expect_rows(run.len())?;
                    let mut rows = run.iter().map(|row| row.get());
                    rows.try_for_each(|row| format::read_row(row, lines.of(row), builder))
                })?,
            };
        }
        loader.finish()
    }

    fn place(&self, error: DatasetError) -> DatasetError {
        let line = LineFinder::new(&self.json).of(error.value_in(self.json.trim()));
        error.in_file(&self.file).at(line)
    }
}
