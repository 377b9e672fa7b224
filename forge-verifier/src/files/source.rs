//! Where a model is, and which commits and checksums the default ones are pinned to.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Mutex,
};

use forge_harness_core::lock;

use super::{
    Checksum, cache_dir,
    checksum::Receipt,
    download::{self, HubFile},
    in_package,
};
use crate::{Error, Family, Result};

/// Which of a model's two files to run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// 32-bit floats.
    #[default]
    Full,
    /// 8-bit integers: smaller and faster, but its scores stray from the full model's.
    Quantized,
}

/// Where a model is: a commit of a repository on the Hugging Face hub, or a folder.
///
/// Nothing is read or checked until the model is loaded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[must_use]
pub struct Source {
    location: ModelLocation,
    pub(crate) precision: Precision,
    onnx_file: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum ModelLocation {
    Hub { repo: String, commit: String },
    Folder(PathBuf),
}

impl Source {
    /// A repository such as `owner/name`, at a full commit hash. A branch is refused, because
    /// scores would move with it.
    pub fn hub(repo: impl Into<String>, commit: impl Into<String>) -> Self {
        Self::at(ModelLocation::Hub { repo: repo.into(), commit: commit.into() })
    }

    /// A folder. Under cargo, a relative path starts at the package folder.
    pub fn folder(path: impl AsRef<Path>) -> Self {
        Self::at(ModelLocation::Folder(in_package(path.as_ref())))
    }

    /// The default embedding model, all-MiniLM-L6-v2.
    pub fn minilm() -> Self {
        Self::hub(MINILM.0, MINILM.1)
    }

    /// The default entailment model, nli-deberta-v3-small.
    pub fn nli_deberta() -> Self {
        Self::hub(NLI_DEBERTA.0, NLI_DEBERTA.1)
    }

    /// The default verifier of a family.
    pub fn verifier(family: Family) -> Self {
        let (repo, commit) = match family {
            Family::ToolCall => TOOL_CALL,
            Family::FinalResponse => FINAL_RESPONSE,
        };
        Self::hub(repo, commit)
    }

    fn at(location: ModelLocation) -> Self {
        Self { location, precision: Precision::Full, onnx_file: None }
    }

    /// Runs the full or the quantized file.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Names the ONNX file within the repository or folder, if it is not the usual one. A verifier
    /// ignores this, since its manifest names the file.
    pub fn onnx_file(self, name: impl Into<String>) -> Self {
        Self { onnx_file: Some(name.into()), ..self }
    }

    /// Identifies the weights on any machine: the commit and file of a hub model, or the SHA-256 of
    /// a folder's ONNX file, which is read once a process.
    pub fn fingerprint(&self) -> Result<String> {
        static HASHED: Mutex<BTreeMap<Source, String>> = Mutex::new(BTreeMap::new());
        if self.is_on_hub() {
            return Ok(format!("{self}/{}", self.onnx_name()));
        }
        let mut hashed = lock(&HASHED);
        if let Some(sha256) = hashed.get(self) {
            return Ok(sha256.clone());
        }
        let sha256 = Checksum::sha256_of_file(&self.onnx()?)?.to_string();
        hashed.insert(self.clone(), sha256.clone());
        Ok(sha256)
    }

    pub(crate) fn is_on_hub(&self) -> bool {
        matches!(self.location, ModelLocation::Hub { .. })
    }

    /// The ONNX file of a model in the hub's usual layout.
    pub(crate) fn onnx(&self) -> Result<PathBuf> {
        self.file(&self.onnx_name())
    }

    fn onnx_name(&self) -> String {
        self.onnx_file.clone().unwrap_or_else(|| {
            self.in_onnx_folder(match self.precision {
                Precision::Full => "model.onnx",
                Precision::Quantized => "model_quantized.onnx",
            })
        })
    }

    /// The relative path of a file that repositories keep under `onnx/`. A local folder may be a
    /// whole repository, or only that subfolder.
    pub(crate) fn in_onnx_folder(&self, name: &str) -> String {
        match &self.location {
            ModelLocation::Folder(folder) if folder.join(name).exists() => name.into(),
            ModelLocation::Folder(folder) if !folder.join("onnx").is_dir() => name.into(),
            _ => format!("onnx/{name}"),
        }
    }

    /// The path of one of the model's files, which is downloaded if need be. This blocks.
    pub(crate) fn file(&self, name: &str) -> Result<PathBuf> {
        let (repo, commit) = match &self.location {
            ModelLocation::Folder(folder) => {
                let path = folder.join(name);
                return path.metadata().map_err(|error| Error::file(&path, error)).and(Ok(path));
            }
            ModelLocation::Hub { repo, commit } => (repo, commit),
        };
        let refuse = |why: &str| Err(Error::Setting(format!("the model {self}: {why}")));
        if repo.split('/').count() != 2 || !is_plain_path(repo) {
            return refuse("a repository is named `owner/name`");
        }
        if commit.len() != 40 || !commit.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return refuse(
                "give the 40 digits of a commit from the repository's history, \
                 so that the scores can't change under you",
            );
        }
        if !is_plain_path(name) {
            return refuse(&format!("{name:?} is not the name of a file inside it"));
        }
        let path = cache_dir()?.join("models").join(repo).join(commit).join(name);
        let pinned = pinned_sha256(repo, commit, name).and_then(Checksum::parse);
        download::ensure(&HubFile { repo, commit, name, pinned }, &path)?;
        Ok(path)
    }
}

/// Whether a name can go into a URL and under the cache folder as it is.
fn is_plain_path(path: &str) -> bool {
    path.split('/').all(|part| {
        !matches!(part, "" | "." | "..")
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-+".contains(&byte))
    })
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            ModelLocation::Hub { repo, commit } => write!(f, "{repo}@{commit}"),
            ModelLocation::Folder(folder) => folder.display().fmt(f),
        }
    }
}

// The repositories and commits of the default models.
const MINILM: (&str, &str) =
    ("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9");
const NLI_DEBERTA: (&str, &str) =
    ("cross-encoder/nli-deberta-v3-small", "fa2804872c3b4bd748f38c0185cc85775361e735");
const TOOL_CALL: (&str, &str) = (
    "cowWhySo/toolcall-verifier-classifier-production",
    "f4f5cfe96aa93fd6b3bf028157895b7ec0113c89",
);
const FINAL_RESPONSE: (&str, &str) = (
    "cowWhySo/final-response-verifier-classifier-production",
    "bb11f0aaece9cae6f9b553e7522cb6d75d9cafbc",
);

/// The pinned SHA-256 of a file. A file without one is checked against the checksum that the hub
/// announces for it.
fn pinned_sha256(repo: &str, commit: &str, file: &str) -> Option<&'static str> {
    Some(match ((repo, commit), file) {
        (MINILM, "onnx/model.onnx") => {
            "759c3cd2b7fe7e93933ad23c4c9181b7396442a2ed746ec7c1d46192c469c46e"
        }
        (MINILM, "onnx/model_quantized.onnx") => {
            "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
        }
        (MINILM, "tokenizer.json") => {
            "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"
        }
        (MINILM, "config.json") => {
            "7135149f7cffa1a573466c6e4d8423ed73b62fd2332c575bf738a0d033f70df7"
        }
        (NLI_DEBERTA, "tokenizer.json") => {
            "5124ef2ead1a10a717703bc436de7f353da76d6340e4587719b42b1693707964"
        }
        (NLI_DEBERTA, "config.json") => {
            "885d0dceae8fa5c136da9209121ec9eb11160488e840de3bc1f29353674e5712"
        }
        _ => return None,
    })
}

/// Whether a file was downloaded from a default verifier's repository, at any commit. This goes by
/// the file's receipt, so it also holds in a copy of the folder.
pub(crate) fn is_from_default_verifier(file: &Path) -> bool {
    Receipt::beside(file).is_some_and(|receipt| {
        [TOOL_CALL.0, FINAL_RESPONSE.0].iter().any(|repo| repo.eq_ignore_ascii_case(&receipt.repo))
    })
}
