use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use forge_harness_core::{Git, git, lock, package};

/// An agent's instructions, usually the file `AGENT.md`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    path: Arc<Path>,
    text: Arc<str>,
    replaces: Option<Arc<Path>>,
}

impl Spec {
    /// Reads a spec from a file.
    pub fn read(path: impl Into<PathBuf>) -> io::Result<Self> {
        let path = path.into();
        let text = fs::read_to_string(&path).map_err(|error| {
            io::Error::new(error.kind(), format!("can't read the spec {}: {error}", path.display()))
        })?;
        Ok(Self { path: path.into(), text: portable(&text), replaces: None })
    }

    /// Like [`read`](Self::read), but reads each path only once a process.
    pub(crate) fn read_once(path: PathBuf) -> io::Result<Self> {
        static READ: Mutex<BTreeMap<PathBuf, Spec>> = Mutex::new(BTreeMap::new());
        once(&READ, path, |path| Self::read(path))
    }

    /// The text that the spec at `path` has at a git ref. It is read once, and never replaced.
    #[doc(hidden)]
    pub fn text_at(path: impl AsRef<Path>, git_ref: &str) -> io::Result<Arc<str>> {
        static READ: Mutex<BTreeMap<(PathBuf, String), Arc<str>>> = Mutex::new(BTreeMap::new());
        once(&READ, (package::path(path.as_ref()), git_ref.into()), |(path, git_ref)| {
            read_from_git(path, git_ref).map_err(|error| {
                let message =
                    format!("can't read the spec {} at `{git_ref}`: {error}", path.display());
                io::Error::new(error.kind(), message)
            })
        })
    }

    /// Makes this spec take the place of the file `original`, once it is handed over in a
    /// [`Turn`](crate::Turn) or a [`Scope`].
    #[must_use]
    #[doc(hidden)]
    pub fn replacing(mut self, original: impl AsRef<Path>) -> Self {
        self.replaces = Some(package::path(original.as_ref()).into());
        self
    }

    /// Whether it takes the place of the file at `path`.
    pub(crate) fn replaces(&self, path: &Path) -> bool {
        self.replaces.as_deref().is_some_and(|original| {
            let path = package::path(path);
            original == path
                || matches!((original.canonicalize(), path.canonicalize()), (Ok(a), Ok(b)) if a == b)
        })
    }

    /// A file that holds the instructions.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The instructions. Their lines end in LF, however the file was checked out.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// Removes a byte order mark and CRs, so that a spec makes the same requests on every platform.
fn portable(text: &str) -> Arc<str> {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").into()
}

/// The value for `key`, read on first use. The lock is held meanwhile, so that trials that start
/// together read once.
fn once<K: Ord, V: Clone>(
    known: &Mutex<BTreeMap<K, V>>,
    key: K,
    read: impl FnOnce(&K) -> io::Result<V>,
) -> io::Result<V> {
    let mut known = lock(known);
    if let Some(value) = known.get(&key) {
        return Ok(value.clone());
    }
    let value = read(&key)?;
    Ok(known.entry(key).or_insert(value).clone())
}

fn read_from_git(path: &Path, git_ref: &str) -> io::Result<Arc<str>> {
    // The spec's own folder may be gone from the working tree.
    let folder = path.ancestors().skip(1).find(|folder| folder.is_dir()).unwrap_or(path);
    let mut object = OsString::from(format!("{git_ref}:."));
    for part in path.strip_prefix(folder).unwrap_or(path) {
        object.extend(["/".as_ref(), part]);
    }
    // `--filters` gives the text that a checkout would hold, where git stores an LFS pointer.
    let mut command = Git::at(folder).command("cat-file --filters --end-of-options");
    let bytes = git::bytes(command.arg(object)).map_err(|error| match error.kind() {
        io::ErrorKind::Other => {
            io::Error::other(format!("{error} (a CI checkout may need to fetch it)"))
        }
        _ => error,
    })?;
    str::from_utf8(&bytes).map(portable).map_err(io::Error::other)
}
