//! Where trials have their folders, and how the folder of one that did not pass is kept.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use forge_harness_core::{redact, secret::overwrite_keys};

/// In a run's folder: what failed trials wrote that is text, without keys.
pub const TRIALS: &str = "trials";
/// In a run's folder: the rest of what they wrote. It may hide a key, so it is never uploaded.
const PRIVATE: &str = "private";
/// A larger file is moved without being read.
const LARGEST_READ: u64 = 8 << 20;

/// The parent of the trials' folders, made on first use.
///
/// It is outside any repository and cargo workspace. git and cargo look for those in every folder
/// above, so an agent's `git reset --hard` would otherwise erase the user's own edits.
#[derive(Debug, Default)]
pub struct TempRoot(OnceLock<Result<PathBuf, String>>);

impl TempRoot {
    pub fn path(&self) -> io::Result<&Path> {
        let made = self.0.get_or_init(|| make_root().map_err(|error| error.to_string()));
        made.as_deref().map_err(|why| io::Error::other(why.clone()))
    }

    /// Not on drop, since a thread that is stuck in an agent holds it for ever.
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
    Ok(root.prefix("forge-trials-").tempdir_in(temp)?.keep())
}

/// Takes all in `folder` into the folder of the `run`, under `name`.
pub fn keep(folder: &Path, run: &Path, name: &Path) -> io::Result<()> {
    // The agent may have put a link to the user's files in its place.
    if !folder.symlink_metadata()?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    let (public, private) = (run.join(TRIALS).join(name), run.join(PRIVATE).join(name));
    fs::create_dir_all(&public)?;
    // One file that can't be read, or that the agent still removes, must not cost the others.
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
    let about = file.symlink_metadata()?;
    let make_parent = || fs::create_dir_all(private.with_file_name(""));
    if about.is_symlink() {
        // An upload would follow it to wherever it points.
        #[cfg(unix)]
        make_parent().and(std::os::unix::fs::symlink(fs::read_link(file)?, private))?;
    } else if about.len() > LARGEST_READ {
        make_parent()?;
        fs::rename(file, private).or_else(|_| fs::copy(file, private).map(drop))?;
    } else if about.is_file() {
        let mut bytes = fs::read(file)?;
        let kept = match str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => fs::write(public, &*redact(text)).map(|()| public),
            _ => {
                overwrite_keys(&mut bytes);
                make_parent().and_then(|()| fs::write(private, bytes)).map(|()| private)
            }
        };
        fs::set_permissions(kept?, about.permissions())?;
    }
    Ok(())
}
