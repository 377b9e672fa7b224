//! What may make two runs of one commit test different agents. When in doubt they differ, so that an
//! edit between them never passes for flakiness.

use std::{env, fs, path::Path};

use forge_harness_core::Digest;

use super::checkout::git;

/// The starts of the names of variables that choose no agent: our own, and those that differ in
/// every job of a CI service.
const INCIDENTAL_STARTS: &str = "FORGE_ INSTA_ NEXTEST_ GITHUB_ RUNNER_ ACTIONS_ Image CI_ GITLAB_ \
                                 BUILDKITE_ CIRCLE_";
/// Those that a shell or a machine sets by itself.
const INCIDENTAL: &str =
    "_ PWD OLDPWD SHLVL HOSTNAME INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID";
/// Those of our own that change what a trial comes to.
const SETTINGS: &str = "FORGE_SPEC FORGE_TIMEOUT";
/// Reports are published, and a digest would let a weak secret be guessed.
const SECRET_ENDS: &str = "KEY TOKEN SECRET PASSWORD PASS";

/// Those of a run in the package at `folder`.
pub fn surroundings(folder: &Path, ci: bool) -> Digest {
    build(ci).join(variables()).join(untracked(folder))
}

fn build(ci: bool) -> Digest {
    let binary = env::current_exe().unwrap_or_default();
    // cargo names it for its features and compiler. In CI, every job builds it anew.
    let name = Digest::of(binary.file_name().unwrap_or_default().as_encoded_bytes());
    if ci { name } else { name.join(stamp(&binary)) }
}

/// Covers the variables that may choose the agent.
pub fn variables() -> Digest {
    let mut all: Vec<_> = env::vars_os().collect();
    all.sort();
    all.iter().fold(Digest::default(), |digest, (name, value)| {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        // A URL's login is a secret too.
        let value =
            value.rsplit_once('@').filter(|it| it.0.contains("://")).map_or(&*value, |it| it.1);
        if matters(&name) { digest.and(&*name).and(value) } else { digest }
    })
}

fn matters(name: &str) -> bool {
    let is_incidental = INCIDENTAL.split(' ').any(|it| name == it)
        || INCIDENTAL_STARTS.split(' ').any(|start| name.starts_with(start))
        || SECRET_ENDS.split(' ').any(|end| name.ends_with(end));
    !is_incidental || SETTINGS.split(' ').any(|it| name == it)
}

/// The package's files that git neither tracks nor ignores, and any `.env` that an agent would find.
fn untracked(folder: &Path) -> Digest {
    let listed = git(folder, "ls-files -z --others --exclude-standard -x .forge -x *.snap.new");
    let files = listed.iter().flat_map(|it| it.split_terminator('\0')).map(|it| folder.join(it));
    let settings = folder.ancestors().map(|it| it.join(".env")).filter(|it| it.is_file());
    files.chain(settings).fold(Digest::default(), |digest, file| digest.join(stamp(&file)))
}

fn stamp(file: &Path) -> Digest {
    fs::metadata(file).map(|file| Digest::of_stamp(&file)).unwrap_or_default()
}
