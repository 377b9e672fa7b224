//! Which files an agent may be made of.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use forge_harness_core::Git;

use crate::session::config::RunConfig;

/// Folders that tools fill, and the files by which caches and Python environments mark theirs.
const GENERATED: [&str; 5] = [".git", ".forge", "target", "node_modules", "__pycache__"];
const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// All that git does not ignore in the repository, all in the package, and any `.env` above it.
/// Without git, all in the workspace.
pub struct Listing {
    /// The folder that the files' names are relative to.
    pub top: PathBuf,
    package: PathBuf,
    /// What the harness itself writes, and the settings, so that a budget can be raised.
    ours: Vec<PathBuf>,
}

impl Listing {
    pub fn of(config: &RunConfig) -> Self {
        let (root, settings) = (&config.package.root, &config.settings.run);
        let repository = root.ancestors().find(|folder| folder.join(".git").exists());
        let mut ours = vec![root.join("forge.toml"), settings.calls(root).cache.dir];
        ours.push(config.package.snapshot().with_file_name(""));
        ours.extend(settings.report.iter().map(|report| root.join(report)));
        let top = repository.unwrap_or(&config.package.workspace).into();
        Self { top, package: root.clone(), ours }
    }

    /// Each file's name, and whether git tracks it.
    pub fn files(&self) -> BTreeMap<String, bool> {
        let excluded = GENERATED.map(|name| format!(" -x {name}")).concat();
        let words = format!("ls-files -z -t -c -o --exclude-standard{excluded}");
        let ask = || Git::at(&self.top).run(&words, &[]).ok();
        let listed = self.top.join(".git").exists().then(ask).flatten();
        let mut paths: Vec<_> = self.package.ancestors().map(|it| it.join(".env")).collect();
        paths.retain(|path| path.is_file());
        // What git ignores and is hidden as well belongs to editors and the like.
        match listed {
            Some(_) => walk(&self.package, &|name| !name.starts_with('.'), &mut paths),
            None => walk(&self.top, &|_| true, &mut paths),
        }
        let names = paths.iter().filter_map(|path| {
            let name = path.strip_prefix(&self.top).unwrap_or(path).to_str()?;
            Some((name.replace(std::path::MAIN_SEPARATOR, "/"), false))
        });
        let of_git = listed.iter().flat_map(|listed| listed.split_terminator('\0'));
        let of_git = of_git.filter_map(|entry| entry.split_once(' '));
        let mut files: BTreeMap<_, _> = names.collect();
        files.extend(of_git.map(|(tag, name)| (name.into(), tag != "?")));
        files.retain(|name, _| {
            let path = self.top.join(name);
            !self.ours.iter().any(|ours| path.starts_with(ours))
        });
        files
    }
}

fn walk(folder: &Path, wanted: &dyn Fn(&str) -> bool, files: &mut Vec<PathBuf>) {
    if MARKERS.iter().any(|marker| folder.join(marker).exists()) {
        return;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        match entry.file_type() {
            _ if !wanted(&name) || GENERATED.contains(&&*name) => {}
            Ok(kind) if kind.is_dir() => walk(&entry.path(), wanted, files),
            _ => files.push(entry.path()),
        }
    }
}
