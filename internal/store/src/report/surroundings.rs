//! What, besides the commit, may make two runs test different agents.
//!
//! The history counts a case as flaky when runs of the same code disagree. Any variable may pick an
//! agent's model or prompt, so all count but those known not to: when in doubt, two runs differ.

use std::{env, fs, path::Path};

use forge_harness_core::{Digest, Git, secret::names_a_key};

/// The harness's own variables, and those that differ in every job of a CI service.
const IGNORED_PREFIXES: &str =
    "FORGE_ INSTA_ NEXTEST_ GITHUB_ RUNNER_ ACTIONS_ Image CI_ GITLAB_ BUILDKITE_ CIRCLE_";
/// Variables that a shell or a machine sets by itself.
const IGNORED: &str = "_ PWD OLDPWD SHLVL HOSTNAME INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID";
/// The harness's variables that do change a trial's outcome.
const SETTINGS: [&str; 2] = ["FORGE_SPEC", "FORGE_TIMEOUT"];

/// A digest of the test binary, the variables, and the untracked files of the package at `folder`.
pub fn digest(folder: &Path, ci: bool) -> Digest {
    let binary = env::current_exe().unwrap_or_default();
    // The name has cargo's hash of the features and the compiler. In CI, the time differs each job.
    let name = Digest::of(binary.file_name().unwrap_or_default().as_encoded_bytes());
    let build = if ci { name } else { name.join(stamp(&binary)) };
    build.join(variables_digest()).join(untracked(folder))
}

/// A digest of the environment, without keys and without what only identifies a shell or a CI job.
pub fn variables_digest() -> Digest {
    let mut all: Vec<_> = env::vars_os().collect();
    all.sort();
    all.iter().fold(Digest::default(), |digest, (name, value)| {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let after_login = value.rsplit_once('@').filter(|(login, _)| login.contains("://"));
        let value = after_login.map_or(&*value, |(_, rest)| rest);
        if counts(&name) { digest.and(&*name).and(value) } else { digest }
    })
}

fn counts(name: &str) -> bool {
    let is_ignored = IGNORED.split(' ').any(|it| name == it)
        || IGNORED_PREFIXES.split(' ').any(|prefix| name.starts_with(prefix));
    // Reports are published, and a weak key or password could be guessed from a digest.
    SETTINGS.contains(&name) || !(is_ignored || names_a_key(name))
}

/// The package's files that git neither tracks nor ignores, and any `.env` that an agent would find.
fn untracked(folder: &Path) -> Digest {
    let words = "ls-files -z --others --exclude-standard -x .forge -x *.snap.new";
    let listed = Git::at(folder).run(words, &[]).unwrap_or_default();
    let files = listed.split_terminator('\0').map(|file| folder.join(file));
    let dotenvs = folder.ancestors().map(|it| it.join(".env")).filter(|it| it.is_file());
    files.chain(dotenvs).fold(Digest::default(), |digest, file| digest.join(stamp(&file)))
}

fn stamp(file: &Path) -> Digest {
    fs::metadata(file).map(|file| Digest::of_stamp(&file)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_goes_into_the_digest_however_it_is_named() {
        let left_out = ["API_KEY", "API_KEY_2", "MYSQL_PWD", "api_key", "GITHUB_RUN_ID", "SHLVL"];
        assert_eq!(left_out.into_iter().find(|name| counts(name)), None);
        assert!(["MODEL", "MAX_TOKENS", "FORGE_SPEC"].into_iter().all(counts));
    }
}
