//! Workers that are a plain Python or JavaScript function. A script of ours speaks the protocol.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

/// The language of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Language {
    Python,
    JavaScript,
}

impl Language {
    /// Its name in a suite's file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::JavaScript => "javascript",
        }
    }

    /// Splits `module:function`. Without a name it is the default export, or Python's `answer`.
    pub fn split(self, target: &str) -> (&str, &str) {
        let named = target.rsplit_once(':').filter(|(_, name)| !name.contains(['/', '\\']));
        named.unwrap_or((target, if self == Self::Python { "answer" } else { "default" }))
    }

    /// The interpreter for a function that runs in `folder`. For Python that is the active
    /// environment's, or else that of the nearest `.venv` in the repository.
    pub(super) fn interpreter(self, folder: &Path) -> PathBuf {
        if self == Self::JavaScript {
            return "node".into();
        }
        let (in_venv, on_path) = match cfg!(windows) {
            true => (".venv/Scripts/python.exe", "python"),
            false => (".venv/bin/python", "python3"),
        };
        let own = nearest(folder, in_venv).filter(|_| env::var_os("VIRTUAL_ENV").is_none());
        own.unwrap_or(on_path.into())
    }

    /// The interpreter's arguments, up to the host script's own.
    pub(super) fn host(self, folder: &Path, arguments: &[OsString]) -> Vec<&'static str> {
        if self == Self::Python {
            return vec!["-c", include_str!("host.py")];
        }
        let is_typescript = |word: &OsString| {
            let extension = Path::new(word).extension().unwrap_or_default();
            ["ts", "mts", "cts", "tsx"].iter().any(|it| extension == *it)
        };
        let has_tsx = || nearest(folder, "node_modules/tsx").is_some();
        let loader = (arguments.iter().any(is_typescript) && has_tsx()).then_some("--import=tsx");
        let script = ["--input-type=module", "--eval", include_str!("host.mjs"), "--"];
        loader.into_iter().chain(script).collect()
    }
}

/// `path` from `folder`, or from the nearest folder above it, up to the repository's root.
fn nearest(folder: &Path, path: &str) -> Option<PathBuf> {
    for above in folder.ancestors() {
        if above.join(path).exists() {
            return Some(above.join(path));
        } else if above.join(".git").exists() {
            break;
        }
    }
    None
}
