//! The snapshot's file, and the habits of insta and cargo-insta around it.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use forge_harness_core::whole_file;
use forge_harness_store::{
    run::{PendingSnapshot, RunFolder},
    snapshot::{ParseError, Snapshot, read_if_there},
};

use super::record_scope::RecordScope;
use crate::{
    suite::{CrateInfo, Invalid, Package},
    user_code::catch,
};

/// What the user asked of insta, or by `FORGE_RECORD`.
#[derive(Clone, Copy)]
pub struct InstaMode {
    /// What to record. `cargo insta test` and `INSTA_UPDATE=always` ask for every case.
    pub scope: Option<RecordScope>,
    pub ci: bool,
    destination: Destination,
}

/// Where a new snapshot goes.
#[derive(Clone, Copy)]
enum Destination {
    InPlace,
    /// In place too, by insta, which shows the difference.
    ThroughInsta,
    Pending,
    RunFolder,
}

impl InstaMode {
    pub fn from_env() -> Result<Self, Invalid> {
        let ci = match env::var("CI") {
            Ok(ci) => !matches!(ci.as_str(), "" | "0" | "false"),
            Err(_) => env::var_os("TF_BUILD").is_some(),
        };
        if let scope @ Some(_) = RecordScope::from_env()? {
            return Ok(Self { scope, ci, destination: Destination::InPlace });
        }
        let by_cargo_insta = env::var_os("INSTA_CARGO_INSTA").is_some();
        let (record_all, destination) = match env::var("INSTA_UPDATE").as_deref() {
            Ok("always" | "1" | "force") => (true, Destination::ThroughInsta),
            Ok("no") => (false, Destination::RunFolder),
            // In CI cargo-insta says `no`, unless it was told to accept or review.
            _ if by_cargo_insta => (true, Destination::Pending),
            _ if ci => (false, Destination::RunFolder),
            _ => (false, Destination::Pending),
        };
        Ok(Self { scope: record_all.then_some(RecordScope::All), ci, destination })
    }

    /// Whether every case that runs is to be recorded.
    pub fn records_all(self) -> bool {
        self.scope.is_some_and(|scope| scope != RecordScope::Changed)
    }

    /// For a run that must not change the suite's snapshot, whatever insta is told.
    pub fn only_judging(self) -> Self {
        Self { scope: None, destination: Destination::RunFolder, ..self }
    }
}

/// Where a new snapshot went.
pub enum WrittenSnapshot {
    Accepted(PathBuf),
    Pending(PathBuf),
    WithRun(PathBuf),
}

pub struct SnapshotFile<'a> {
    pub package: &'a Package,
    pub path: PathBuf,
}

impl<'a> SnapshotFile<'a> {
    pub fn of(package: &'a Package) -> Self {
        Self { package, path: package.snapshot() }
    }

    /// Tells `cargo insta test --unreferenced` that the snapshot is in use, however the run ends.
    pub fn mark_referenced(&self) -> io::Result<()> {
        let Some(references) = env::var_os("INSTA_SNAPSHOT_REFERENCES_FILE") else { return Ok(()) };
        let line = format!("{}\n", self.path.display());
        File::options().append(true).create(true).open(references)?.write_all(line.as_bytes())
    }

    /// The accepted snapshot, if there is one.
    pub fn read(&self) -> Result<Option<Snapshot>, Invalid> {
        let shown = self.package.show(&self.path);
        let text = read_if_there(&self.path);
        let text = text.map_err(|error| Invalid(format!("can't read {shown}: {error}")))?;
        text.map(|text| text.parse()).transpose().map_err(|error: ParseError| {
            let remedy = match error.is_conflict() {
                true => "run `forge-harness resolve`",
                false => "restore it from git",
            };
            Invalid(format!("the snapshot does not parse: {shown}:{error}; {remedy}"))
        })
    }

    /// Removes what an earlier run left pending.
    pub fn withdraw_pending(&self) -> io::Result<()> {
        match fs::remove_file(self.pending()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    fn pending(&self) -> PathBuf {
        self.path.with_extension("snap.new")
    }

    pub fn write(
        &self,
        snapshot: &Snapshot,
        mode: InstaMode,
        run: &RunFolder,
    ) -> io::Result<WrittenSnapshot> {
        let package = self.package;
        let pending =
            PendingSnapshot::new(&package.crate_name(), package.file, snapshot, &self.path)?;
        // If the package has moved since it was built, insta would write a wrong `source:`.
        let compiled = package.compiled.filter(|it| package.root == Path::new(it.manifest_dir));
        let with_run = pending.write(run)?;
        let replace = |path: PathBuf, text: &str| {
            fs::create_dir_all(path.with_file_name(""))?;
            whole_file::write(&path, text).map(|()| path)
        };
        match mode.destination {
            Destination::ThroughInsta if let Some(compiled) = compiled => {
                replace(self.path.clone(), &self.assert(compiled, snapshot, run.path())?)
                    .map(WrittenSnapshot::Accepted)
            }
            Destination::InPlace | Destination::ThroughInsta => {
                replace(self.path.clone(), pending.text()).map(WrittenSnapshot::Accepted)
            }
            // Not through insta, which writes a pending snapshot only when it fails the test.
            Destination::Pending => {
                replace(self.pending(), pending.text()).map(WrittenSnapshot::Pending)
            }
            Destination::RunFolder => Ok(WrittenSnapshot::WithRun(with_run)),
        }
    }

    /// Has insta show the difference and make the new file. It writes over the old one, which a
    /// full disk would cut short, so it is given a copy in the run's folder.
    fn assert(&self, compiled: CrateInfo, snapshot: &Snapshot, run: &Path) -> io::Result<String> {
        let folder = tempfile::TempDir::with_prefix_in("insta", run)?;
        let copy = folder.path().join(self.path.file_name().unwrap_or_default());
        if let Some(old) = read_if_there(&self.path)? {
            fs::write(&copy, old)?;
        }
        let mut settings = insta::Settings::new();
        settings.set_snapshot_path(std::path::absolute(folder.path())?);
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        catch(|| {
            settings.bind(|| (compiled.assert_snapshot)(compiled.name, &snapshot.to_string()))
        })
        .map_err(|panic| io::Error::other(format!("insta {panic}")))?;
        fs::read_to_string(copy)
    }
}
