//! The files that git ignores, such as `.env` and `.venv`, which the base gets as copies. They are
//! never linked, so nothing that the base writes reaches the user's.

use std::{
    collections::HashSet,
    fs, io, mem,
    path::{Path, PathBuf},
};

use forge_harness_core::Git;

use crate::{
    Worktree,
    copier::{Copier, is_environment},
    links::{is_output, repositories},
};

/// The most that is copied. A base without its data would be too easy to beat, so more is an error.
const MOST_BYTES: u64 = 4 << 30;

/// The user's files and whole folders that the base is given, from the checkout's root.
pub(crate) struct Ignored(Vec<PathBuf>);

impl Ignored {
    /// A base that sets itself up gets only hidden files, such as `.env`, and `Cargo.lock`. The
    /// rest may be built from the candidate's sources.
    pub fn list(checkout: &Path, sets_itself_up: bool) -> io::Result<Self> {
        let words = "status --porcelain -z --no-renames --ignored --untracked-files=normal";
        let wanted = |folder: &Path, entry: &str| {
            let path = folder.join(entry.get(3..)?.trim_end_matches('/'));
            let (name, whole) = (path.file_name()?.to_str()?, checkout.join(&path));
            let is_ignored = entry.starts_with("!!")
                || (entry.starts_with("??")
                    && ([".env", "Cargo.lock"].contains(&name) || is_environment(&whole)));
            let is_setting = whole.is_file() && (name.starts_with('.') || name == "Cargo.lock")
                || path.iter().any(|it| it == ".cargo");
            let is_built = is_output(&whole) || is_built_javascript(&whole);
            (is_ignored && !is_built && (is_setting || !sets_itself_up)).then_some(path)
        };
        let mut paths = Vec::new();
        for folder in repositories(checkout)? {
            let status = Git::at(checkout.join(&folder)).run(words, &[])?;
            paths.extend(status.split_terminator('\0').filter_map(|it| wanted(&folder, it)));
        }
        Ok(Self(paths))
    }

    /// Whether the file at this path from the root is one of them, or in one.
    pub fn holds(&self, path: &Path) -> bool {
        self.0.iter().any(|ignored| path.starts_with(ignored))
    }

    /// Forgets the paths at which the base has files of its own, and returns the worktree's
    /// untracked files that are no copies.
    pub fn fit_to(&mut self, worktree: &Worktree) -> io::Result<Vec<PathBuf>> {
        let Worktree { root, checkout } = worktree;
        let mut untracked = HashSet::new();
        for folder in repositories(root)? {
            let listed = worktree.submodule(&folder).untracked()?;
            untracked.extend(listed.into_iter().map(|path| folder.join(path)));
        }
        let is_tracked = |path: &Path| {
            root.join(path).symlink_metadata().is_ok()
                && !path.ancestors().any(|it| untracked.contains(it))
        };
        // Cargo would take the folder of a package that the change adds for a broken one.
        let can_hold = |folder: &Path| match is_tracked(folder) {
            true => is_folder(&root.join(folder)),
            false => !checkout.join(folder).join("Cargo.toml").exists(),
        };
        // Git names a whole folder where it can, so the two checkouts may name different depths.
        let mut pending = mem::take(&mut self.0);
        while let Some(path) = pending.pop() {
            if is_tracked(&path) {
                let inside = children(checkout, &path).into_iter();
                pending.extend(inside.filter(|it| !is_output(&checkout.join(it))));
            } else if path.ancestors().skip(1).all(can_hold) {
                self.0.push(path);
            }
        }
        let copies: HashSet<_> = self.0.iter().map(PathBuf::as_path).collect();
        let holders: HashSet<_> = self.0.iter().flat_map(|it| it.ancestors()).collect();
        let (mut pending, mut others) = (Vec::from_iter(untracked), Vec::new());
        while let Some(path) = pending.pop() {
            if copies.contains(&*path) {
                continue;
            }
            match holders.contains(&*path) && is_folder(&root.join(&path)) {
                true => pending.extend(children(root, &path)),
                false => others.push(path),
            }
        }
        Ok(others)
    }

    /// Brings the worktree's copies up to date. `home` is the folder that the worktree is in.
    pub fn copy_to(&self, worktree: &Worktree, home: &Path) -> io::Result<()> {
        let Worktree { root, checkout } = worktree;
        // An entry that is a link is followed, unless the base has its own of what it leads to.
        let entry = |path: &Path| {
            let from = checkout.join(path);
            let is_own = |real: &Path| !self.holds(real) && root.join(real).exists();
            match dunce::canonicalize(&from).ok()?.strip_prefix(checkout).is_ok_and(is_own) {
                true => from.symlink_metadata().ok(),
                false => from.metadata().ok(),
            }
        };
        // A link that `base_setup` has made may lead to the user's own folder.
        let is_inside =
            |path: &&PathBuf| !path.ancestors().skip(1).any(|it| root.join(it).is_symlink());
        let entries = || self.0.iter().filter(is_inside).filter_map(|it| Some((it, entry(it)?)));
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
            let to = root.join(path);
            let copied = fs::create_dir_all(to.with_file_name(""))
                .and_then(|()| copier.copy(&checkout.join(path), &entry, &to));
            copied.map_err(|why| io::Error::other(format!("can't copy {}: {why}", path.display())))
        })
    }
}

/// A copy of such a folder would have the base run the candidate's code.
fn is_built_javascript(path: &Path) -> bool {
    ["dist", "build", "out", "lib"].iter().any(|name| path.ends_with(name))
        && path.with_file_name("package.json").exists()
}

/// Whether this is a folder, and not a link to one.
fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.is_dir())
}

/// What a folder holds. All paths are from `root`.
fn children(root: &Path, folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name()).filter(|name| name != ".git");
    names.map(|name| folder.join(name)).collect()
}
