//! A second checkout of the user's repository, in which a suite can be built and run without
//! touching the user's files, index or build.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use forge_harness_core::Git;

use crate::{
    cargo,
    links::{link, link_neighbours, place_among_neighbours, submodules, tracked_as},
};

/// In a worktree's home, the folder that holds it.
const TREE: &str = "tree";
/// In a worktree's home, the file that names its root.
const ROOT: &str = "root";

/// A commit's files, with a `HEAD` and an index of their own. It shares the repository's objects,
/// refs and settings as a linked worktree does, but the repository holds no record of it.
#[derive(Clone, Debug)]
pub struct Worktree {
    /// Where its files are.
    pub root: PathBuf,
    /// The root of the user's checkout.
    pub checkout: PathBuf,
}

impl Worktree {
    /// The worktree of `checkout` in the folder `home`, as it is now. It may not exist yet.
    pub fn at(checkout: &Path, home: &Path) -> io::Result<Self> {
        let root = place_among_neighbours(checkout, &home.join(TREE))?;
        Ok(Self { root, checkout: checkout.into() })
    }

    /// Moves the worktree in `home` to `commit`, and undoes changes to tracked files. Files that
    /// are right already keep their times, so cargo does not build them again. It mends what a
    /// killed process left, so the caller must have `home` to itself.
    pub fn check_out(checkout: &Path, commit: &str, home: &Path) -> io::Result<Self> {
        let worktree = Self::at(checkout, home)?;
        let label = format!("{}\n{}\n", checkout.display(), worktree.root.display());
        let make = || {
            link_neighbours(checkout, &home.join(TREE))?;
            worktree.move_to(commit)
        };
        if fs::read_to_string(home.join(ROOT)).is_ok_and(|it| it == label) && make().is_ok() {
            return Ok(worktree);
        }
        Self::remove(home)?;
        make()?;
        fs::write(home.join(ROOT), label)?;
        Ok(worktree)
    }

    /// Removes the worktree in `home`, without following its links.
    pub fn remove(home: &Path) -> io::Result<()> {
        remove(&home.join(ROOT))?;
        remove(&home.join(TREE))
    }

    /// Runs git in it.
    pub fn git(&self) -> Git {
        Git::at(&self.root)
    }

    /// Checks out `commit`, over any changes to tracked files.
    pub fn move_to(&self, commit: &str) -> io::Result<()> {
        let words = "rev-parse --path-format=absolute --git-common-dir";
        self.move_sharing(Git::at(&self.checkout).run(words, &[])?, commit)
    }

    /// Checks out `commit` of the repository whose git folder is `shared`.
    fn move_sharing(&self, shared: String, commit: &str) -> io::Result<()> {
        let own = self.root.join(".git");
        if !own.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            remove(&own)?;
        }
        // Where refs are kept in a reftable, each worktree has one of its own.
        fs::create_dir_all(own.join("reftable"))?;
        fs::write(own.join("commondir"), shared + "\n")?;
        fs::write(own.join("HEAD"), format!("{commit}\n"))?;
        remove(&own.join("index.lock"))?;
        // Naming both folders keeps git from ever falling back on the user's.
        let git = |words: &str| {
            let words =
                format!("--git-dir=.git --work-tree=. -c core.sparseCheckout=false {words}");
            self.git().run(&words, &[&commit])
        };
        git("read-tree --reset -u --no-recurse-submodules")?;
        git("update-ref --no-deref HEAD").map(drop)
    }

    /// Checks out the submodules that the user has, or had before the change removed them, each at
    /// the commit that this worktree names. The others are empty.
    pub fn check_out_submodules(&self) -> io::Result<()> {
        let users = Git::at(&self.checkout);
        for (commit, path) in submodules(&self.git())? {
            let inner = self.submodule(path.as_ref());
            let named = |why| io::Error::other(format!("the submodule {path}: {why}"));
            if inner.checkout.join(".git").exists() {
                inner.move_to(&commit).map_err(named)?;
                inner.check_out_submodules()?;
                continue;
            }
            let words = "rev-parse --path-format=absolute --git-path";
            let kept = users.run(words, &[&format!("modules/{path}")])?;
            if Path::new(&kept).exists() && !submodules(&users)?.iter().any(|it| it.1 == path) {
                inner.move_sharing(kept, &commit).map_err(named)?;
            } else {
                remove(&inner.root)?;
                fs::create_dir(&inner.root)?;
            }
        }
        Ok(())
    }

    /// The submodule at `path`, from its root.
    pub(crate) fn submodule(&self, path: &Path) -> Self {
        Self { root: self.root.join(path), checkout: self.checkout.join(path) }
    }

    /// Points the tracked links that name a path in the user's checkout at the same path in here.
    pub(crate) fn relocate_links(&self) -> io::Result<()> {
        for (_, path) in tracked_as("120000 ", &self.git())? {
            let path = self.root.join(path);
            let target = fs::read_link(&path).unwrap_or_default();
            if let Ok(inside) = target.strip_prefix(&self.checkout) {
                remove(&path)?;
                link(&self.root.join(inside), &path)?;
            }
        }
        Ok(())
    }

    /// The files and whole folders in it that git does not track, from its root.
    pub(crate) fn untracked(&self) -> io::Result<Vec<PathBuf>> {
        let listed = self.git().run("ls-files -z --others --directory", &[])?;
        Ok(listed.split_terminator('\0').map(|path| path.trim_end_matches('/').into()).collect())
    }

    /// Removes all that git does not track.
    pub fn clean(&self) -> io::Result<()> {
        self.untracked()?.iter().try_for_each(|path| remove(&self.root.join(path)))
    }
}

/// Removes a file, a link or a whole folder, if it is there.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    let removed = match path.symlink_metadata() {
        Err(_) => return Ok(()),
        Ok(it) if it.is_file() => fs::remove_file(path),
        // This removes a link itself, and not what it leads to.
        Ok(_) => fs::remove_dir_all(path).or_else(|error| fs::remove_file(path).or(Err(error))),
    };
    removed.map_err(|why| io::Error::other(format!("can't remove {}: {why}", path.display())))
}

/// Stops cargo's search for a workspace at this folder. It would otherwise go on up, out of `.git`,
/// and find the user's. With none up there it is left alone, since the mark also makes members of
/// the packages below it, and one with a workspace of its own can't be.
pub fn mark_as_workspace(folder: &Path) -> io::Result<()> {
    let path = folder.join("Cargo.toml");
    let text = fs::read_to_string(&path)?;
    let manifest = text.parse::<toml::Table>().map_err(io::Error::other)?;
    let is_workspace = |folder: &Path| cargo::manifest(folder).contains_key("workspace");
    let is_in_another = || folder.ancestors().skip(1).any(is_workspace);
    if !manifest.contains_key("workspace") && !path.is_symlink() && is_in_another() {
        fs::write(path, text + "\n[workspace]\n")?;
    }
    Ok(())
}
