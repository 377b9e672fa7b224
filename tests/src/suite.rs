use std::{
    collections::BTreeMap,
    fs::{self, File},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use serde_json::{Value, json};

use crate::command::{Command, target};

/// A scripted candidate, held against its snapshot.
pub const STORED: Suite = Suite::new("stored");
/// A scripted candidate and a scripted baseline.
pub const LIVE: Suite = Suite::new("live");

/// The file `suites/<name>.rs` as a package's test. It can use the folders in `suites/` as modules.
#[derive(Clone, Copy, Debug)]
pub struct Suite {
    pub(crate) name: &'static str,
    features: &'static [&'static str],
}

impl Suite {
    /// With none of `forge-harness`'s features.
    pub const fn new(name: &'static str) -> Self {
        Self { name, features: &[] }
    }

    /// With these features. Each new set builds the harness again, so prefer one that is in use.
    pub const fn features(self, features: &'static [&'static str]) -> Self {
        Self { features, ..self }
    }

    /// Writes it as a package. Packages of one name share one binary, so a test that edits the
    /// sources or the manifest needs a name of its own.
    pub fn write(self, folder: &Path, package: &str) {
        let (name, features) = (self.name, json!(self.features));
        let harness = json!(checkout().join("forge-harness"));
        let manifest = format!(
            r#"[package]
name = "{package}"
edition = "2024"

[dev-dependencies]
anyhow = "1"
forge-harness = {{ path = {harness}, default-features = false, features = {features} }}
serde = {{ version = "1", features = ["derive"] }}
serde_json = "1"
tokio = "1"

[[test]]
name = "{name}"
harness = false

[workspace]
"#
        );
        let suites = checkout().join("tests/suites");
        let entries = fs::read_dir(&suites).unwrap().map(|entry| entry.unwrap().path());
        let file = suites.join(format!("{name}.rs"));
        for source in entries.filter(|path| path.is_dir()).chain([file]) {
            copy(&source, &folder.join("tests").join(source.file_name().unwrap()));
        }
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        copy(&checkout().join("Cargo.lock"), &folder.join("Cargo.lock"));
    }

    /// Builds it once a process, and copies the package to `folder`. Gives the test binary.
    pub(crate) fn install(self, folder: &Path) -> PathBuf {
        static BINARIES: Mutex<BTreeMap<&str, PathBuf>> = Mutex::new(BTreeMap::new());
        let original = scratch().join(self.name);
        // Under nextest, the other tests are other processes.
        let lock = File::create(original.with_extension("lock")).unwrap();
        lock.lock().unwrap();
        let binaries = || BINARIES.lock().unwrap_or_else(PoisonError::into_inner);
        let known = binaries().get(self.name).cloned();
        let binary = known.unwrap_or_else(|| self.build(&original));
        binaries().insert(self.name, binary.clone());
        copy(&original, folder);
        binary
    }

    fn build(self, folder: &Path) -> PathBuf {
        self.write(folder, &format!("{}-suite", self.name));
        let build = "test --no-run --message-format json-render-diagnostics";
        let built = Command::cargo(folder).args(build).run();
        assert!(built.code == Some(0), "{} does not build\n{}", self.name, built.stderr);
        let messages = built.stdout.lines().flat_map(serde_json::from_str::<Value>);
        let mut binaries =
            messages.filter_map(|message| Some(message["executable"].as_str()?.into()));
        binaries.next().expect("cargo names the test binary")
    }
}

/// Keeps the files' times. Cargo knows a package by its name and its path in its workspace, and a
/// source by its time, so it finds the copy already built.
fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            copy(&entry.path(), &to.join(entry.file_name()));
        }
        return;
    }
    fs::create_dir_all(to.parent().unwrap()).unwrap();
    fs::write(to, fs::read(from).unwrap()).unwrap();
    let modified = from.metadata().unwrap().modified().unwrap();
    File::options().write(true).open(to).unwrap().set_modified(modified).unwrap();
}

/// The root of Forge Harness's own workspace.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// A folder for what should have the same path in every run.
pub fn scratch() -> PathBuf {
    let folder = target().join("tmp/forge-harness-tests");
    fs::create_dir_all(&folder).unwrap();
    folder
}
