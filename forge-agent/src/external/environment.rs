//! What a child inherits, besides the proxy's address.

use std::{
    collections::HashMap,
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
};

use forge_harness_core::{git::REPOSITORY_VARIABLES, lock};
use tempfile::TempDir;

use crate::{Spec, Turn, calls::Scope};

/// Keeps git, when it is run in a trial's folder, from finding any repository outside it.
pub(super) fn confine_git(child: &mut Command, turn: &Turn) {
    const CEILINGS: &str = "GIT_CEILING_DIRECTORIES";
    for name in REPOSITORY_VARIABLES {
        child.env_remove(name);
    }
    // A worker later serves other trials, whose folders are all under the temporary folder.
    let mut ceilings = vec![absolute(&env::temp_dir())];
    if turn.folder.is_some() {
        ceilings.extend(absolute(turn.dir()).parent().map(Path::to_owned));
    }
    ceilings.retain(|folder| env::join_paths([folder]).is_ok());
    ceilings.extend(env::var_os(CEILINGS).iter().flat_map(env::split_paths));
    child.envs(env::join_paths(ceilings).map(|joined| (CEILINGS, joined)));
}

/// A file that holds exactly the spec's text: its own, or a copy if that has CRLF or a byte order
/// mark. Not every language's way to read a file takes those out.
pub(super) fn spec_file(spec: &Spec, scope: &Scope) -> io::Result<PathBuf> {
    #[derive(Default)]
    struct SpecCopies(Mutex<HashMap<String, TempDir>>);

    let is_longer = |file: fs::Metadata| file.len() > spec.text().len() as u64;
    if !fs::metadata(spec.path()).is_ok_and(is_longer) {
        return Ok(absolute(spec.path()));
    }
    let name = spec.path().file_name().unwrap_or("AGENT.md".as_ref());
    let copies = scope.run().resources().get::<SpecCopies>();
    let mut copies = lock(&copies.0);
    if !copies.contains_key(spec.text()) {
        copies.insert(spec.text().into(), TempDir::with_prefix("forge-spec-")?);
    }
    let copy = absolute(&copies[spec.text()].path().join(name));
    if !copy.exists() {
        forge_harness_core::whole_file::write(&copy, spec.text())?;
    }
    Ok(copy)
}

/// Raises the limit on open files. Each child takes about five, and many systems start a process
/// with a limit of 256 or 1,024.
pub(super) fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        static RAISED: std::sync::Once = std::sync::Once::new();
        RAISED.call_once(|| {
            let limit = getrlimit(Resource::Nofile);
            // Not unlimited: children inherit it, and some close every possible descriptor. macOS
            // may refuse over 10,240.
            let tried = [65_536, 10_240].map(|most| limit.maximum.unwrap_or(most).min(most));
            let _ = tried.into_iter().find(|&wanted| {
                limit.current.is_none_or(|current| current >= wanted)
                    || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit })
                        .is_ok()
            });
        });
    }
}

/// A path that means the same in the child's folder.
pub(super) fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}
