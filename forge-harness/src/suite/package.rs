//! The cargo package that a suite belongs to, or the folder of one that is a file.

use std::{
    env,
    path::{Path, PathBuf},
};

use forge_harness_store::{escape, snapshot};

use super::registry::{Invalid, Items};

/// What `main!` knows of the crate that it is expanded in.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct CrateInfo {
    pub package: &'static str,
    pub name: &'static str,
    pub manifest_dir: &'static str,
    pub file: &'static str,
    /// insta's assertion, expanded there so that the snapshot's `source:` names the user's file.
    pub assert_snapshot: fn(name: &str, body: &str),
}

/// Where a suite that is a file is. Its folder takes the place of a package's.
#[doc(hidden)]
pub struct FileInfo {
    pub package: &'static str,
    pub suite: &'static str,
    /// Its path from the `workspace`.
    pub file: &'static str,
    pub workspace: PathBuf,
}

pub struct Package {
    pub name: &'static str,
    suite: &'static str,
    /// The suite's source, from the workspace.
    pub file: &'static str,
    /// The package folder, where relative paths start.
    pub root: PathBuf,
    /// The workspace folder, where `file!()` starts.
    pub workspace: PathBuf,
    /// `None` for a suite that is a file.
    pub compiled: Option<CrateInfo>,
    items: Result<Items, Invalid>,
}

impl Package {
    pub fn of_crate(compiled: CrateInfo) -> Self {
        let CrateInfo { package: name, file, .. } = compiled;
        let from_cargo = env::var_os("CARGO_MANIFEST_DIR");
        let root = PathBuf::from(from_cargo.unwrap_or_else(|| compiled.manifest_dir.into()));
        let holds_source = |folder: &&Path| folder.join(file).is_file();
        let workspace = root.ancestors().find(holds_source).unwrap_or(&root).to_owned();
        // The crate's name has lost any dashes.
        let path = Path::new(file);
        let names = [path.file_stem(), path.parent().and_then(Path::file_name)];
        let mut names = names.into_iter().flatten().filter_map(|name| name.to_str());
        let suite = names.find(|it| it.replace('-', "_") == compiled.name).unwrap_or(compiled.name);
        let (compiled, items) = (Some(compiled), Ok(Items::linked()));
        Self { name, suite, file, root, workspace, compiled, items }
    }

    pub fn of_file(info: FileInfo, items: Result<Items, Invalid>) -> Self {
        let FileInfo { package: name, suite, file, workspace } = info;
        let root = workspace.join(file).parent().unwrap_or(&workspace).components().collect();
        Self { name, suite, file, root, workspace, compiled: None, items }
    }

    /// Its tasks and agents, unless its file can't be read.
    pub fn items(&self) -> Result<&Items, Invalid> {
        self.items.as_ref().map_err(Clone::clone)
    }

    /// The suite's name as `cargo test --test` takes it.
    pub fn suite(&self) -> &'static str {
        self.suite
    }

    /// The suite's name as a crate has it, which its snapshot goes by.
    pub fn crate_name(&self) -> String {
        self.suite.replace('-', "_")
    }

    /// The arguments with which cargo finds this suite, or else its file.
    pub fn target(&self) -> String {
        let Self { name, suite, file, .. } = self;
        match self.compiled {
            None if file.starts_with('-') => escape::shell_word(&format!("./{file}")).into(),
            None => escape::shell_word(file).into(),
            Some(_) if self.root == self.workspace => format!("--test {suite}"),
            Some(_) => format!("-p {name} --test {suite}"),
        }
    }

    /// The accepted snapshot, in `snapshots/` beside the suite's source.
    pub fn snapshot(&self) -> PathBuf {
        snapshot::path(&self.workspace.join(self.file), &self.crate_name())
    }

    /// The recording that is committed with the snapshot, if the settings ask for one.
    pub fn committed_recording(&self) -> PathBuf {
        self.snapshot().with_extension(snapshot::RECORDING_EXTENSION)
    }

    /// Formats a path relative to the workspace, as cargo does.
    pub fn show(&self, path: &Path) -> String {
        path.strip_prefix(&self.workspace).unwrap_or(path).display().to_string()
    }
}
