//! The variables that the base is built and run with: the user's, less what leads to the candidate.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use forge_harness_core::{git::REPOSITORY_VARIABLES, whole_file};

use crate::{Worktree, cargo};

/// How the names start of the variables that cargo gives a test, and that describe its package.
const OF_THE_PACKAGE: [&str; 5] =
    ["CARGO_MANIFEST_", "CARGO_PKG_", "CARGO_BIN_EXE_", "NEXTEST", "__NEXTEST"];
/// Others that are only for this process.
const OF_THIS_RUN: [&str; 4] = ["OUT_DIR", "FORGE_BASE", "FORGE_PLAN", "INSTA_WORKSPACE_ROOT"];
/// The variables that say where programs and modules are found.
const SEARCH_PATHS: [&str; 8] = [
    "PATH",
    "PYTHONPATH",
    "NODE_PATH",
    "VIRTUAL_ENV",
    "UV_PROJECT_ENVIRONMENT",
    "CONDA_PREFIX",
    "PWD",
    "FORGE_SPEC",
];

/// How the names start of the variables whose folders the base shares, even inside the checkout.
const OF_THE_TOOLS: [&str; 6] = ["CARGO", "RUST", "FORGE_", "HOME", "USERPROFILE", "GIT_"];

pub(crate) type Variables = BTreeMap<OsString, OsString>;

/// This process's variables, without those that cargo gave it for the package at `root`, and
/// those with which git leads a hook to the user's index.
pub(crate) fn without_cargos(root: &Path) -> Variables {
    let mut variables: Variables = env::vars_os().collect();
    variables.retain(|name, _| {
        let name = name.to_string_lossy();
        !OF_THIS_RUN.contains(&&*name)
            && !REPOSITORY_VARIABLES.contains(&&*name)
            && !OF_THE_PACKAGE.iter().any(|it| name.starts_with(it))
    });
    // Cargo's `[env]` does not replace a variable that is set, so the base's own would be lost.
    for (folder, file) in root.ancestors().filter_map(|it| Some((it, cargo::config_in(it)?))) {
        let text = fs::read_to_string(file).unwrap_or_default();
        let config = text.parse::<toml::Table>().unwrap_or_default();
        for (name, set) in config.get("env").and_then(|it| it.as_table()).into_iter().flatten() {
            let Some(value) = set.get("value").unwrap_or(set).as_str() else { continue };
            let is_cargos = |now: &OsString| now == value || *now == folder.join(value);
            if variables.get(&OsString::from(name)).is_some_and(is_cargos) {
                variables.remove(&OsString::from(name));
            }
        }
    }
    variables
}

/// Points the search paths that lead into the user's checkout at the same places in the worktree.
pub(crate) fn relocate(variables: &mut Variables, worktree: &Worktree) {
    let relocated = |path: PathBuf| {
        let real = path.is_absolute().then(|| dunce::canonicalize(&path).ok()).flatten();
        let inside = real.as_ref().and_then(|real| real.strip_prefix(&worktree.checkout).ok());
        let Some(inside) = inside else { return path };
        // CI services keep cargo itself in the checkout, where they can cache it.
        let is_tool = path.join(format!("cargo{}", env::consts::EXE_SUFFIX)).exists();
        if is_tool { path } else { worktree.root.join(inside) }
    };
    for (name, value) in variables {
        if SEARCH_PATHS.iter().any(|it| name.eq_ignore_ascii_case(it))
            && let Ok(joined) = env::join_paths(env::split_paths(value).map(relocated))
        {
            *value = joined;
        }
    }
}

/// Replaces each other variable that is an absolute path, where `own` gives the base's file for it.
pub(crate) fn relocate_others(variables: &mut Variables, own: impl Fn(&Path) -> Option<PathBuf>) {
    for (name, value) in variables {
        let is_shared = OF_THE_TOOLS.iter().any(|it| name.to_string_lossy().starts_with(it));
        if !is_shared
            && Path::new(value).is_absolute()
            && let Some(own) = own(Path::new(value))
        {
            *value = own.into();
        }
    }
}

/// Has every Python import the base's files where its environment leads to the user's. `folder` is
/// for the module that does so.
pub(crate) fn redirect_python(variables: &mut Variables, folder: PathBuf) -> io::Result<()> {
    fs::create_dir_all(&folder)?;
    whole_file::write(folder.join("sitecustomize.py"), include_str!("sitecustomize.py"))?;
    let path = variables.entry("PYTHONPATH".into()).or_default();
    let theirs = env::split_paths(path).filter(|_| !path.is_empty());
    *path = env::join_paths([folder].into_iter().chain(theirs)).map_err(io::Error::other)?;
    Ok(())
}
