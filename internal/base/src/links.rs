//! Links from a worktree to what the user has around and in the checkout.

use std::{
    fs, io,
    path::{Component, Path, PathBuf},
};

use forge_harness_core::Git;

/// The names of the untracked folders that builds and runs write to.
pub const OUTPUT_FOLDERS: [&str; 3] = ["target", ".forge", "__pycache__"];

/// Whether a build or a run wrote this folder.
pub(crate) fn is_output(path: &Path) -> bool {
    OUTPUT_FOLDERS.iter().any(|name| path.ends_with(name)) || path.join(".rustc_info.json").exists()
}

/// The checkout and the folders above it that a worktree mirrors, outermost first.
fn mirrored(checkout: &Path) -> io::Result<Vec<&Path>> {
    let mut folders: Vec<_> = checkout.ancestors().take(levels_used_above(checkout)? + 1).collect();
    folders.reverse();
    Ok(folders)
}

/// Where a worktree of `checkout` goes in `mirror`.
pub(crate) fn place_among_neighbours(checkout: &Path, mirror: &Path) -> io::Result<PathBuf> {
    let names = mirrored(checkout)?.into_iter().skip(1).filter_map(Path::file_name);
    Ok(names.fold(mirror.into(), |place: PathBuf, name| place.join(name)))
}

/// Mirrors the folders around `checkout` in `mirror`, as links, so that a path such as `../shared`
/// also works from the worktree.
pub(crate) fn link_neighbours(checkout: &Path, mirror: &Path) -> io::Result<()> {
    let mut mirror = mirror.to_owned();
    for pair in mirrored(checkout)?.windows(2) {
        fs::create_dir_all(&mirror)?;
        for entry in fs::read_dir(pair[0]).into_iter().flatten().flatten() {
            if entry.path() != pair[1] && entry.file_name() != ".git" {
                // Few neighbours are needed, and Windows refuses a link to some of its own files.
                let _ = link(&entry.path(), &mirror.join(entry.file_name()));
            }
        }
        mirror.push(pair[1].file_name().unwrap_or_default());
    }
    Ok(())
}

/// How many folders above the checkout the paths in its manifests lead, and at least 1.
fn levels_used_above(checkout: &Path) -> io::Result<usize> {
    let files = Git::at(checkout).run("ls-files -z", &[])?;
    let mut most = 1;
    for manifest in files.split('\0').map(Path::new).filter(|it| it.ends_with("Cargo.toml")) {
        let text = fs::read_to_string(checkout.join(manifest)).unwrap_or_default();
        for quoted in text.split(['"', '\'']) {
            let ups = Path::new(quoted).components().filter(|it| *it == Component::ParentDir);
            most = most.max(ups.count().saturating_sub(manifest.components().count() - 1));
        }
    }
    Ok(most)
}

/// The commit and the path of each submodule.
pub(crate) fn submodules(git: &Git) -> io::Result<Vec<(String, String)>> {
    tracked_as("160000 ", git)
}

/// The folders from `root` that have an index: its own, and each submodule that is checked out.
pub(crate) fn repositories(root: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = vec![PathBuf::new()];
    for (_, path) in submodules(&Git::at(root))? {
        let inner = root.join(&path);
        if inner.join(".git").exists() && !inner.is_symlink() {
            folders.extend(repositories(&inner)?.iter().map(|it| Path::new(&path).join(it)));
        }
    }
    Ok(folders)
}

/// The object and the path of each entry in the index that has this mode.
pub(crate) fn tracked_as(mode: &str, git: &Git) -> io::Result<Vec<(String, String)>> {
    let tracked = git.run("ls-files -z --stage", &[])?;
    let parse = |entry: &str| {
        let (commit, rest) = entry.strip_prefix(mode)?.split_once(' ')?;
        Some((commit.into(), rest.split_once('\t')?.1.into()))
    };
    Ok(tracked.split('\0').filter_map(parse).collect())
}

/// Gives the worktree at `root` all the untracked files and submodules of `checkout`. Folders and
/// large files are links, so what is written there reaches the user's.
pub fn link_untracked(checkout: &Path, root: &Path) -> io::Result<()> {
    let git = Git::at(checkout);
    let (untracked, submodules) =
        (git.run("ls-files -z --others --directory", &[])?, submodules(&git)?);
    for path in untracked.split_terminator('\0').chain(submodules.iter().map(|it| &*it.1)) {
        let path = path.trim_end_matches('/');
        let (from, to) = (checkout.join(path), root.join(path));
        // A submodule is checked out as an empty folder.
        let _ = fs::remove_dir(&to);
        if !is_output(&from) && to.symlink_metadata().is_err() {
            copy_or_link(&from, &to).map_err(|why| {
                io::Error::other(format!("can't bring {path} into the worktree: {why}"))
            })?;
        }
    }
    Ok(())
}

/// A small file is copied, since cargo may write to one such as `Cargo.lock`.
fn copy_or_link(from: &Path, to: &Path) -> io::Result<()> {
    const LARGE: u64 = 1 << 20;
    fs::create_dir_all(to.with_file_name(""))?;
    match from.metadata() {
        Ok(it) if it.is_file() && it.len() < LARGE => {
            fs::copy(from, to).map(drop).or_else(|_| link(from, to))
        }
        Ok(it) if it.is_file() => link(from, to).or_else(|_| fs::copy(from, to).map(drop)),
        _ => link(from, to),
    }
}

#[cfg(unix)]
pub(crate) fn link(from: &Path, to: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(from, to)
}

/// On Windows a symbolic link needs a privilege that most users lack. These kinds of link need none.
#[cfg(windows)]
pub(crate) fn link(from: &Path, to: &Path) -> io::Result<()> {
    let from = to.with_file_name("").join(from);
    if from.is_file() { fs::hard_link(from, to) } else { junction::create(from, to) }
}
