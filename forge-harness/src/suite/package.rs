//! The cargo package that a suite belongs to.

use std::{
    env,
    path::{Path, PathBuf},
};

use forge_harness_store::snapshot;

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

pub struct Package {
    pub compiled: CrateInfo,
    /// The package folder, where relative paths start.
    pub root: PathBuf,
    /// The workspace folder, where `file!()` starts.
    pub workspace: PathBuf,
}

impl Package {
    pub fn locate(compiled: CrateInfo) -> Self {
        let from_cargo = env::var_os("CARGO_MANIFEST_DIR");
        let root = PathBuf::from(from_cargo.unwrap_or_else(|| compiled.manifest_dir.into()));
        let holds_source = |folder: &&Path| folder.join(compiled.file).is_file();
        let workspace = root.ancestors().find(holds_source).unwrap_or(&root).to_owned();
        Self { compiled, root, workspace }
    }

    /// The suite's name as `cargo test --test` takes it. The crate's name has lost any dashes.
    pub fn suite(&self) -> &'static str {
        let path = Path::new(self.compiled.file);
        let names = [path.file_stem(), path.parent().and_then(Path::file_name)];
        let mut names = names.into_iter().flatten().filter_map(|name| name.to_str());
        let name = self.compiled.name;
        names.find(|it| it.replace('-', "_") == name).unwrap_or(name)
    }

    /// The command that runs this suite, from anywhere in its workspace.
    pub fn command(&self, cargo: &str) -> String {
        format!("{cargo} {}", self.target())
    }

    /// The arguments with which cargo finds this suite.
    pub fn target(&self) -> String {
        let suite = self.suite();
        if self.root == self.workspace {
            format!("--test {suite}")
        } else {
            format!("-p {} --test {suite}", self.compiled.package)
        }
    }

    /// The accepted snapshot, in `snapshots/` beside the test file.
    pub fn snapshot(&self) -> PathBuf {
        snapshot::path(&self.workspace.join(self.compiled.file), self.compiled.name)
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
