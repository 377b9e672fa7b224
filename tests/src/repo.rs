use std::{
    env, fs,
    path::{Path, PathBuf},
    process,
    sync::Once,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Command, Suite, checkout};

/// A user's repo, outside the checkout. It is removed when dropped.
///
/// Its runs have no base, whose first build is slow, unless a test empties `FORGE_AGAINST`.
pub struct Repo {
    folder: TempDir,
    suite: Option<(Suite, PathBuf)>,
}

impl Repo {
    /// One that holds `suite`, already built. Leave its sources and manifest as they are.
    pub fn new(suite: Suite) -> Self {
        let repo = Self::empty();
        Self { suite: Some((suite, suite.install(repo.root()))), ..repo }
    }

    /// One that holds `suite` and these [`cases`](Self::cases).
    pub fn with_cases(suite: Suite, words: &str) -> Self {
        let repo = Self::new(suite);
        repo.cases(words);
        repo
    }

    /// One with no files.
    pub fn empty() -> Self {
        let temp = env::temp_dir().canonicalize().unwrap();
        Self { folder: TempDir::with_prefix_in("forge-repo-", temp).unwrap(), suite: None }
    }

    /// Real cargo, with these words: `test -- --list`, `insta accept`, `nextest run`.
    pub fn cargo(&self, words: &str) -> Command {
        if words.starts_with("insta") {
            fetch_for_all_platforms();
        }
        Command::cargo(self.root()).env("FORGE_AGAINST", "off").args(words)
    }

    /// The suite's binary, started as `cargo test -- <words>` starts it but without cargo's delay.
    pub fn test(&self, words: &str) -> Command {
        Command::new(&self.suite().1, self.root())
            .env("CARGO_MANIFEST_DIR", self.root())
            .env("FORGE_AGAINST", "off")
            .args(words)
    }

    /// Records a snapshot of the scripted candidate, and forgets the calls that it took.
    #[track_caller]
    pub fn record(&self, candidate: &str) -> &Self {
        self.test("").candidate(candidate).env("INSTA_UPDATE", "always").run().exits(0);
        self.take_calls();
        assert!(self.has(&self.snapshot()), "nothing was recorded");
        self
    }

    /// Gives the scripted task a case for each word, which is its id and its input. It expects
    /// `right`. `word:critical` sets that mark, and `word:check=graded` that field.
    pub fn cases(&self, words: &str) -> &Self {
        self.rows(words.split_whitespace().map(|word| {
            let mut parts = word.split(':');
            let id = parts.next();
            let mut row = json!({"id": id, "input": id, "expected": "right"});
            for part in parts {
                match part.split_once('=') {
                    Some((field, text)) => row[field] = text.into(),
                    None => row[part] = true.into(),
                }
            }
            row
        }))
    }

    /// Gives the scripted task these rows.
    pub fn rows(&self, rows: impl IntoIterator<Item = Value>) -> &Self {
        let lines: String = rows.into_iter().map(|row| format!("{row}\n")).collect();
        self.write("tests/cases.jsonl", lines)
    }

    /// The scripted agents' calls since it was last asked, such as `candidate a`.
    pub fn take_calls(&self) -> Vec<String> {
        let calls = fs::read_to_string(self.path("calls.log")).unwrap_or_default();
        self.write("calls.log", "");
        calls.lines().map(Into::into).collect()
    }

    /// The path of the accepted snapshot, from the root.
    pub fn snapshot(&self) -> String {
        format!("tests/snapshots/{}.snap", self.suite().0.name)
    }

    /// The path of the pending snapshot, from the root.
    pub fn pending(&self) -> String {
        self.snapshot() + ".new"
    }

    /// Has the base that is kept in `home` use the dependencies that these tests have compiled. Give
    /// its commit's package a name of its own, or its build replaces the candidate's.
    #[cfg(unix)]
    pub fn share_builds(&self, home: &str) {
        fs::create_dir_all(self.path(home)).unwrap();
        let target = crate::command::target();
        std::os::unix::fs::symlink(target, self.path(home).join("target")).unwrap();
    }

    /// Its folder.
    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// A path in it.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root().join(path)
    }

    /// Whether it has this file or folder.
    pub fn has(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    /// The text of a file.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).expect(path)
    }

    /// Writes a file, making its folder if need be.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
        self
    }

    /// Replaces text that a file must have.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "{path} lacks {old:?}:\n{text}");
        self.write(path, text.replace(old, new))
    }

    fn suite(&self) -> &(Suite, PathBuf) {
        self.suite.as_ref().expect("an empty repo has no suite; use `cargo`")
    }
}

/// cargo-insta runs `cargo metadata`, which reads the crates of every platform. The repos' cargo is
/// offline, and building the tests has fetched only this platform's.
fn fetch_for_all_platforms() {
    static FETCHED: Once = Once::new();
    FETCHED.call_once(|| {
        let mut cargo = process::Command::new(env!("CARGO"));
        cargo.args(["fetch", "--quiet", "--locked"]).current_dir(checkout()).status().unwrap();
    });
}
