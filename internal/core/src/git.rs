//! Runs git.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

/// The variables that tell git where a repository is. Git sets them for a hook or an alias, and
/// they would point git in any other folder back at the user's repository.
pub const REPOSITORY_VARIABLES: [&str; 11] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// The repository that a folder is in. Its commands run no hook and take no optional lock.
#[derive(Clone, Debug)]
pub struct Git {
    folder: PathBuf,
}

impl Git {
    /// Runs git in `folder`.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// Where its commands run.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A command to add to and run. `words` is split at spaces, so pass paths and names as arguments.
    pub fn command(&self, words: &str) -> Command {
        let mut git = Command::new("git");
        for name in REPOSITORY_VARIABLES {
            git.env_remove(name);
        }
        git.current_dir(&self.folder).stdin(Stdio::null()).env("GIT_OPTIONAL_LOCKS", "0");
        git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
        // Git for Windows otherwise refuses paths of over 260 characters.
        git.args(["-c", "core.longpaths=true"]).args(words.split(' '));
        git
    }

    /// The text that git prints for these words and arguments, without the last line break.
    pub fn run(&self, words: &str, arguments: &[&dyn AsRef<OsStr>]) -> io::Result<String> {
        text(self.command(words).args(arguments.iter().map(|it| it.as_ref())))
    }
}

/// Runs a command and returns its standard output. If it fails, the error holds its standard error.
pub fn bytes(command: &mut Command) -> io::Result<Vec<u8>> {
    let ran = command.output();
    let program = command.get_program().display();
    let ran =
        ran.map_err(|why| io::Error::new(why.kind(), format!("can't run {program}: {why}")))?;
    if !ran.status.success() {
        let why = String::from_utf8_lossy(&ran.stderr);
        return Err(io::Error::other(format!("{program}: {}", why.trim())));
    }
    Ok(ran.stdout)
}

/// [`bytes`] as text, without the last line break.
pub fn text(command: &mut Command) -> io::Result<String> {
    Ok(String::from_utf8_lossy(&bytes(command)?).trim_end_matches(['\r', '\n']).into())
}
