//! Fills the cache ahead of use, such as for a machine that will be offline.

use std::path::{Path, PathBuf};

use crate::{
    Family, Precision, Result, Source,
    artifact::VerifierFiles,
    engine::{library, on_own_thread},
};

/// Fetches the default verifiers of these families, and ONNX Runtime. Returns each one's folder.
pub async fn pull(families: &[Family], precision: Precision) -> Result<Vec<PathBuf>> {
    let families = families.to_vec();
    let pulling = on_own_thread(move || {
        let folder = |family| {
            let artifact = VerifierFiles::read(&Source::verifier(family).precision(precision))?;
            Ok(folder_of(&artifact.onnx_file))
        };
        let folders = families.into_iter().map(folder).collect::<Result<_>>()?;
        library().and(Ok(folders))
    });
    pulling.await
}

/// Fetches an embedding model or a classifier, and ONNX Runtime. Returns the model's folder.
pub async fn pull_model(source: &Source) -> Result<PathBuf> {
    let source = source.clone();
    let pulling = on_own_thread(move || {
        let config = source.file("config.json")?;
        source.file("tokenizer.json")?;
        source.onnx()?;
        library().and(Ok(folder_of(&config)))
    });
    pulling.await
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().unwrap_or(file).into()
}
