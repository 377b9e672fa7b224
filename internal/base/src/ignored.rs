//! Copies the files that git ignores, such as `.env` and `.venv`, into the base's worktree. They are
//! never linked, so nothing that the base writes reaches the user's.

use std::{
    collections::HashSet,
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
};

use forge_harness_core::Git;

use crate::{
    Worktree,
    links::{is_output, link},
    worktree::remove,
};

/// The most that is copied. A base without its data would be too easy to beat, so more is an error.
const MOST_BYTES: u64 = 4 << 30;

/// Whether a package manager installs into this folder.
pub(crate) fn is_environment(folder: &Path) -> bool {
    folder.ends_with("node_modules")
        || ["pyvenv.cfg", "conda-meta"].iter().any(|marker| folder.join(marker).exists())
}

/// The user's files and whole folders that the base is given, from the checkout's root.
pub(crate) struct Ignored(Vec<PathBuf>);

impl Ignored {
    /// A base that sets itself up gets only hidden files, such as `.env`, and `Cargo.lock`. The
    /// rest may be built from the candidate's sources.
    pub fn list(checkout: &Path, sets_itself_up: bool) -> io::Result<Self> {
        let words = "status --porcelain -z --no-renames --ignored --untracked-files=normal";
        let status = Git::at(checkout).run(words, &[])?;
        let wanted = |entry: &str| {
            let path = PathBuf::from(entry.get(3..)?.trim_end_matches('/'));
            let (name, whole) = (path.file_name()?.to_str()?, checkout.join(&path));
            let is_ignored = entry.starts_with("!!")
                || (entry.starts_with("??")
                    && ([".env", "Cargo.lock"].contains(&name) || is_environment(&whole)));
            let is_setting = whole.is_file() && (name.starts_with('.') || name == "Cargo.lock")
                || path.iter().any(|it| it == ".cargo");
            (is_ignored && !is_output(&whole) && (is_setting || !sets_itself_up)).then_some(path)
        };
        Ok(Self(status.split_terminator('\0').filter_map(wanted).collect()))
    }

    /// Whether the file at this path from the root is one of them, or in one.
    pub fn holds(&self, path: &Path) -> bool {
        self.0.iter().any(|ignored| path.starts_with(ignored))
    }

    /// Removes the worktree's other untracked files.
    pub fn remove_others(&self, worktree: &Worktree) -> io::Result<()> {
        let others = worktree.untracked()?.into_iter().filter(|path| !self.0.contains(path));
        others.into_iter().try_for_each(|path| remove(&worktree.root.join(path)))
    }

    /// Brings the worktree's copies up to date, and forgets the paths at which the base has files
    /// of its own. `home` is the folder that the worktree is in.
    pub fn copy_to(&mut self, worktree: &Worktree, home: &Path) -> io::Result<()> {
        let Worktree { root, checkout } = worktree;
        let copies: HashSet<_> = worktree.untracked()?.into_iter().collect();
        self.0.retain(|path| {
            let to = root.join(path);
            let folder =
                to.parent().filter(|it| dunce::canonicalize(it).is_ok_and(|real| real == *it));
            folder.is_some() && (copies.contains(path) || to.symlink_metadata().is_err())
        });
        // An entry that is itself a link is followed.
        let entries =
            || self.0.iter().filter_map(|it| Some((it, checkout.join(it).metadata().ok()?)));
        let copier = Copier { worktree, home };
        let mut room = MOST_BYTES;
        for (path, entry) in entries() {
            room = copier.room_after(&checkout.join(path), &entry, room).ok_or_else(|| {
                io::Error::other(format!(
                    "with {}, the files that git ignores are over {} GiB, which is too much to \
                     copy; set `base_setup` to a command that gets what the base needs",
                    path.display(),
                    MOST_BYTES >> 30
                ))
            })?;
        }
        entries().try_for_each(|(path, entry)| {
            let copied = copier.copy(&checkout.join(path), &entry, &root.join(path));
            copied.map_err(|why| io::Error::other(format!("can't copy {}: {why}", path.display())))
        })
    }
}

struct Copier<'a> {
    worktree: &'a Worktree,
    home: &'a Path,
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

    fn room_after(&self, path: &Path, entry: &Metadata, room: u64) -> Option<u64> {
        if !entry.is_dir() {
            return room.checked_sub(entry.len());
        }
        let mut entries = self.entries(path).into_iter();
        entries.try_fold(room, |room, (path, entry)| self.room_after(&path, &entry, room))
    }

    fn copy(&self, from: &Path, entry: &Metadata, to: &Path) -> io::Result<()> {
        let there = to.symlink_metadata().ok().filter(|it| it.file_type() == entry.file_type());
        if entry.is_dir() {
            if there.is_none() {
                remove(to)?;
                fs::create_dir(to)?;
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

    /// The text for the base, of a file by which a Python environment names the user's folders: a
    /// script's first line, or the pointer that `pip install -e` leaves.
    fn relocated(&self, file: &Path, entry: &Metadata) -> Option<String> {
        const SMALL: u64 = 1 << 20;
        let folder = file.parent().filter(|_| entry.len() < SMALL)?;
        let is_pointer = folder.ends_with("site-packages")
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
