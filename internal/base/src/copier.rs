//! Copies one of the user's files or folders into the base's worktree, as far as it has changed.

use std::{
    collections::HashSet,
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
};

use crate::{Worktree, links::link, worktree::remove};

/// Whether a package manager installs into this folder.
pub(crate) fn is_environment(folder: &Path) -> bool {
    folder.ends_with("node_modules")
        || ["pyvenv.cfg", "conda-meta"].iter().any(|marker| folder.join(marker).exists())
}

pub(crate) struct Copier<'a> {
    pub worktree: &'a Worktree,
    /// The folder that the worktree is in.
    pub home: &'a Path,
}

impl Copier<'_> {
    /// What a folder holds, unless it is a build, cargo's home, another checkout or the base itself.
    fn entries(&self, folder: &Path) -> Vec<(PathBuf, Metadata)> {
        let is_left_out = folder == self.home
            || folder.join(".rustc_info.json").exists()
            || folder.join(".git").is_file()
            || folder.join(".package-cache").exists()
            || self.home.parent() == Some(folder);
        let entries = fs::read_dir(folder).into_iter().filter(|_| !is_left_out).flatten().flatten();
        entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))).collect()
    }

    /// How many of `room` bytes are left after a copy of `path`, if it fits.
    pub fn room_after(&self, path: &Path, entry: &Metadata, room: u64) -> Option<u64> {
        if !entry.is_dir() {
            return room.checked_sub(entry.len());
        }
        let mut entries = self.entries(path).into_iter();
        entries.try_fold(room, |room, (path, entry)| self.room_after(&path, &entry, room))
    }

    pub fn copy(&self, from: &Path, entry: &Metadata, to: &Path) -> io::Result<()> {
        let there = to.symlink_metadata().ok().filter(|it| it.file_type() == entry.file_type());
        if entry.is_dir() {
            if there.is_none() {
                remove(to)?;
                let folder = &mut fs::DirBuilder::new();
                // A folder that keeps its files from other users has to do so here too.
                #[cfg(unix)]
                {
                    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
                    folder.mode(entry.mode() | 0o700);
                }
                folder.create(to)?;
            }
            let entries = self.entries(from);
            let names: HashSet<_> = entries.iter().filter_map(|it| it.0.file_name()).collect();
            for extra in fs::read_dir(to)?.flatten().filter(|it| !names.contains(&*it.file_name()))
            {
                remove(&extra.path())?;
            }
            return entries.iter().try_for_each(|(from, entry)| {
                self.copy(from, entry, &to.join(from.file_name().unwrap_or_default()))
            });
        }
        let time = entry.modified()?;
        if entry.is_file() && there.is_some_and(|it| it.modified().is_ok_and(|it| it == time)) {
            return Ok(());
        }
        remove(to)?;
        if entry.is_symlink() {
            let Worktree { root, checkout } = self.worktree;
            let target = fs::read_link(from)?;
            return link(
                &target.strip_prefix(checkout).map_or(target.clone(), |it| root.join(it)),
                to,
            );
        }
        // A socket or a pipe can't be copied, and what the user can't read, no agent of theirs needs.
        let Some(mut source) = entry.is_file().then(|| File::open(from).ok()).flatten() else {
            return Ok(());
        };
        let mut copy = File::create_new(to)?;
        copy.set_permissions(entry.permissions())?;
        match self.relocated(from, entry) {
            Some(text) => io::copy(&mut text.as_bytes(), &mut copy)?,
            None => io::copy(&mut source, &mut copy)?,
        };
        // Last, so that a copy that was cut short is made again.
        copy.set_modified(time)
    }

    /// The text for the base, of a file that names the user's folders: `.env`, a script of a Python
    /// environment, or the pointer that `pip install -e` leaves.
    fn relocated(&self, file: &Path, entry: &Metadata) -> Option<String> {
        const SMALL: u64 = 1 << 20;
        let folder = file.parent().filter(|_| entry.len() < SMALL)?;
        let is_pointer = file.file_name()?.to_str()?.split('.').take(2).eq(["", "env"])
            || folder.ends_with("site-packages")
            || (folder.ends_with("bin") && folder.parent().is_some_and(is_environment));
        let text = is_pointer.then(|| fs::read_to_string(file).ok())??;
        let Worktree { root, checkout } = self.worktree;
        let (from, to) = (checkout.to_str()?, root.to_str()?);
        // The path of a folder beside the checkout may start with the checkout's.
        let goes_on =
            |rest: &str| rest.starts_with(|c: char| c.is_alphanumeric() || "-_.".contains(c));
        let mut pieces = text.split(from);
        let first = pieces.next()?.to_owned();
        Some(pieces.fold(first, |all, rest| all + if goes_on(rest) { from } else { to } + rest))
    }
}
