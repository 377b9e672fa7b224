//! The trials' temporary folders, and keeping the files of a trial that did not pass.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use forge_harness_core::{redact, secret::overwrite_keys};
use forge_harness_store::journal::TEMP_PREFIX;

/// The subfolder of a run's folder for the text files that failed trials wrote, redacted.
pub const TRIALS: &str = "trials";
/// The subfolder for their other files. Those may hide an API key, so they are never uploaded.
const PRIVATE: &str = "private";
/// A larger file is moved without being read.
const LARGEST_READ: u64 = 8 << 20;

/// The parent of the trials' folders, made on first use.
///
/// It is outside any repository and cargo workspace. git and cargo search all parent folders, so an
/// agent's `git reset --hard` would otherwise erase the user's own edits.
#[derive(Debug, Default)]
pub struct TempRoot(OnceLock<Result<PathBuf, String>>);

impl TempRoot {
    pub fn path(&self) -> io::Result<&Path> {
        let made = self.0.get_or_init(|| make_root().map_err(|error| error.to_string()));
        made.as_deref().map_err(|why| io::Error::other(why.clone()))
    }

    /// Removes the folder. `Drop` would not do: a thread that is stuck in an agent never drops it.
    pub fn remove(&self) {
        if let Some(Ok(root)) = self.0.get() {
            let _ = fs::remove_dir_all(root);
        }
    }
}

fn make_root() -> io::Result<PathBuf> {
    let is_project =
        |folder: &Path| [".git", "Cargo.toml"].iter().any(|it| folder.join(it).exists());
    let is_outside =
        |temp: &PathBuf| temp.canonicalize().is_ok_and(|it| !it.ancestors().any(is_project));
    let choices = [env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    let temp = choices.into_iter().find(is_outside).ok_or_else(|| {
        io::Error::other("set TMPDIR to a folder that is outside any repository and cargo package")
    })?;
    let mut root = tempfile::Builder::new();
    #[cfg(unix)]
    root.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    Ok(root.prefix(TEMP_PREFIX).tempdir_in(temp)?.keep())
}

/// Copies a trial's `folder` into the `run` folder, under `name`.
pub fn keep(folder: &Path, run: &Path, name: &Path) -> io::Result<()> {
    // The agent may have replaced the folder with a link to the user's files.
    if !folder.symlink_metadata()?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    let (public, private) = (run.join(TRIALS).join(name), run.join(PRIVATE).join(name));
    fs::create_dir_all(&public)?;
    // Errors are ignored, so that one unreadable or vanishing file does not cost the others.
    for entry in fs::read_dir(folder)?.flatten() {
        let file = redact(&entry.file_name().to_string_lossy()).into_owned();
        let _ = match entry.file_type() {
            Ok(kind) if kind.is_dir() => keep(&entry.path(), run, &name.join(file)),
            _ => keep_file(&entry.path(), &public.join(&file), &private.join(&file)),
        };
    }
    Ok(())
}

fn keep_file(file: &Path, public: &Path, private: &Path) -> io::Result<()> {
    let metadata = file.symlink_metadata()?;
    let make_parent = || fs::create_dir_all(private.with_file_name(""));
    if metadata.is_symlink() {
        // An upload would follow the link, so it goes into the private folder.
        #[cfg(unix)]
        make_parent().and(std::os::unix::fs::symlink(fs::read_link(file)?, private))?;
    } else if metadata.len() > LARGEST_READ {
        make_parent()?;
        fs::rename(file, private).or_else(|_| fs::copy(file, private).map(drop))?;
    } else if metadata.is_file() {
        let mut bytes = fs::read(file)?;
        let kept = match str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => fs::write(public, &*redact(text)).map(|()| public),
            _ => {
                overwrite_keys(&mut bytes);
                make_parent().and_then(|()| fs::write(private, bytes)).map(|()| private)
            }
        };
        fs::set_permissions(kept?, metadata.permissions())?;
    }
    Ok(())
}
