//! Finds the commit that a change is judged against.

use std::{
    ffi::OsStr,
    fmt, io,
    path::{Path, PathBuf},
};

use forge_harness_core::{Digest, Git};

/// What builds and runs write, and installed dependencies. A change to these is no edit.
const NO_EDITS: [&str; 7] = [
    "**/.forge/**",
    "**/*.snap.new",
    "**/__pycache__/**",
    "**/node_modules/**",
    "**/.venv/**",
    "**/.env",
    "**/.DS_Store",
];

/// The user's checkout.
#[derive(Clone, Debug)]
pub struct Repository {
    /// Its root, as a canonical path.
    pub top: PathBuf,
    /// Its git folder. A linked worktree has one of its own.
    pub git_dir: PathBuf,
}

/// A commit, and the name by which it was found. It displays as `main (1a2b3c4)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Revision {
    /// A branch, a tag, `HEAD` or the like.
    pub name: String,
    /// The commit's full id.
    pub commit: String,
}

impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.commit.starts_with(&self.name) {
            true => write!(f, "{:.7}", self.commit),
            false => write!(f, "{} ({:.7})", self.name, self.commit),
        }
    }
}

impl Repository {
    /// The repository that `folder` is in. `None` outside git, and before the first commit.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().find(|folder| folder.join(".git").exists())?;
        let words = "rev-parse --show-toplevel --absolute-git-dir --verify HEAD";
        let printed = Git::at(folder).run(words, &[]).ok()?;
        let mut paths = printed.lines().map(dunce::canonicalize);
        Some(Self { top: paths.next()?.ok()?, git_dir: paths.next()?.ok()? })
    }

    fn git(&self) -> Git {
        Git::at(&self.top)
    }

    /// A path in the checkout, from its root. The file itself need not exist.
    pub fn relative(&self, path: &Path) -> Option<PathBuf> {
        let (known, real) =
            path.ancestors().find_map(|it| Some((it, dunce::canonicalize(it).ok()?)))?;
        let inside = real.strip_prefix(&self.top).ok()?;
        Some(inside.iter().chain(path.strip_prefix(known).ok()?).collect())
    }

    /// The commit of this name. A CI checkout may have a branch only as `origin`'s.
    pub fn revision(&self, name: &str) -> io::Result<Revision> {
        let words = "rev-parse --verify --quiet --end-of-options";
        let find = |name: &str| self.git().run(words, &[&format!("{name}^{{commit}}")]).ok();
        let commit = find(name).or_else(|| find(&format!("origin/{name}"))).ok_or_else(|| {
            io::Error::other(format!("there is no commit `{name}`; a CI checkout has to fetch it"))
        })?;
        Ok(Revision { name: name.into(), commit })
    }

    /// Where `HEAD` left the revision of this name.
    pub fn merge_base(&self, name: &str) -> io::Result<Revision> {
        self.newest_in_common(name, &[self.revision(name)?.commit])
    }

    /// Where `HEAD` left the default branch, or `HEAD` itself on that branch. `None` if there is
    /// no telling which branch that is.
    pub fn default_base(&self) -> io::Result<Option<Revision>> {
        let words = "for-each-ref --format=%(refname)%00%(HEAD)%00%(symref) refs/heads \
                     refs/remotes/origin/HEAD refs/remotes/origin/main refs/remotes/origin/master";
        let listed = self.git().run(words, &[])?;
        let refs: Vec<Vec<_>> = listed.lines().map(|line| line.split('\0').collect()).collect();
        let names = || refs.iter().map(|fields| fields[0]);
        let of_origin =
            refs.iter().filter_map(|it| it.get(2)?.strip_prefix("refs/remotes/origin/"));
        let tips = |name| [format!("refs/heads/{name}"), format!("refs/remotes/origin/{name}")];
        let usual = ["main", "master"].into_iter();
        let usual = usual.filter(|name| names().any(|it| tips(*name).contains(&it.into())));
        let current = refs.iter().find(|fields| fields.get(1) == Some(&"*"));
        let current = current.and_then(|fields| fields[0].strip_prefix("refs/heads/"));
        // In a CI clone, the only branch is whichever is being tested.
        let is_alone =
            || refs.len() == 1 && self.git().run("remote", &[]).is_ok_and(|it| it.is_empty());
        let Some(name) = of_origin.chain(usual).next().or_else(|| current.filter(|_| is_alone()))
        else {
            return Ok(None);
        };
        if current == Some(name) {
            return self.revision("HEAD").map(Some);
        }
        // Either of the two may be ahead of the other.
        let [local, remote] = tips(name);
        let has_remote = names().any(|it| it == remote || it == "refs/remotes/origin/HEAD");
        let tips = [names().any(|it| it == local).then_some(local), has_remote.then_some(remote)];
        self.newest_in_common(name, &Vec::from_iter(tips.into_iter().flatten())).map(Some)
    }

    fn newest_in_common(&self, name: &str, tips: &[String]) -> io::Result<Revision> {
        let tips: Vec<_> = tips.iter().map(|tip| tip as &dyn AsRef<OsStr>).collect();
        let commit = self.git().run("merge-base HEAD", &tips).map_err(|_| {
            io::Error::other(format!(
                "HEAD has no commit in common with `{name}`; a shallow clone has to fetch its \
                 history, as with `fetch-depth: 0`"
            ))
        })?;
        Ok(Revision { name: name.into(), commit })
    }

    /// Whether the checkout has commits or edits that `commit` lacks. The files and folders in
    /// `outputs` are not compared.
    pub fn differs_from(&self, commit: &str, outputs: &[PathBuf]) -> io::Result<bool> {
        let outputs = outputs.iter().filter_map(|path| self.relative(path));
        let outputs = outputs.filter(|path| !path.as_os_str().is_empty());
        let outputs = outputs.map(|path| format!(":(exclude,literal){}", in_git(&path)));
        let skipped: Vec<_> =
            NO_EDITS.iter().map(|it| format!(":(exclude,glob){it}")).chain(outputs).collect();
        let list = |words: &str| {
            let mut git = self.git().command(&format!("--no-literal-pathspecs {words} --"));
            forge_harness_core::git::text(git.args(&skipped))
        };
        if !list(&format!("diff-tree -r --name-only {commit} HEAD"))?.is_empty() {
            return Ok(true);
        }
        // Unlike `git diff`, this leaves the index alone.
        let status = list("status --porcelain -z --no-renames --untracked-files=all")?;
        // Cargo writes a lock file where none is committed.
        let is_lock = |entry: &str| entry.starts_with("??") && entry.ends_with("Cargo.lock");
        Ok(!status.split_terminator('\0').all(is_lock))
    }

    /// A digest of the files of `commit`, apart from those whose names have one of these extensions.
    pub fn files_digest(&self, commit: &str, without: &[&str]) -> io::Result<Digest> {
        let listed = self.git().run("ls-tree -r -z --full-tree", &[&commit])?;
        let is_left_out =
            |entry: &str, end| entry.strip_suffix(end).is_some_and(|it| it.ends_with('.'));
        let counts = |entry: &&str| !without.iter().any(|end| is_left_out(entry, *end));
        Ok(listed.split('\0').filter(counts).fold(Digest::default(), Digest::and))
    }

    /// Whether `commit` is `later` or in its history.
    pub fn is_ancestor(&self, commit: &str, later: &str) -> bool {
        self.git().run("merge-base --is-ancestor --end-of-options", &[&commit, &later]).is_ok()
    }

    /// Whether the index has a file at or under `path`.
    pub fn tracks(&self, path: &Path) -> bool {
        let listed = self.relative(path).map(|path| self.git().run("ls-files --", &[&path]));
        listed.is_some_and(|listed| listed.is_ok_and(|files| !files.is_empty()))
    }

    /// Whether a Rust file in `folder` has this text at `commit`.
    pub fn mentions(&self, commit: &str, folder: &Path, text: &str) -> bool {
        let words = "--no-literal-pathspecs grep --quiet --fixed-strings -e";
        Git::at(folder).run(words, &[&text, &commit, &"--", &"*.rs"]).is_ok()
    }

    /// The text that the file at `path` has at `commit`, if it is there.
    pub fn read(&self, commit: &str, path: &Path) -> Option<String> {
        let object = format!("{commit}:{}", in_git(&self.relative(path)?));
        self.git().run("cat-file blob", &[&object]).ok()
    }
}

/// A relative path as git spells it.
fn in_git(path: &Path) -> String {
    Vec::from_iter(path.iter().map(OsStr::to_string_lossy)).join("/")
}
