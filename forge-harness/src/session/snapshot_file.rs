//! The snapshot's file, and the habits of insta and cargo-insta around it.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use forge_harness_core::whole_file;
use forge_harness_store::snapshot::{ParseError, Pending, Snapshot, read_if_there};

use crate::{
    suite::{Invalid, Package},
    trial::catch,
};

/// What the user asked of insta.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    /// `cargo insta test` or `INSTA_UPDATE=always`: record every case afresh.
    pub afresh: bool,
    pub ci: bool,
    target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    InPlace,
    Pending,
    RunFolder,
}

impl Mode {
    pub fn from_env() -> Self {
        let ci = match env::var("CI") {
            Ok(ci) => !matches!(ci.as_str(), "" | "0" | "false"),
            Err(_) => env::var_os("TF_BUILD").is_some(),
        };
        let by_cargo_insta = env::var_os("INSTA_CARGO_INSTA").is_some();
        let (afresh, target) = match env::var("INSTA_UPDATE").as_deref() {
            Ok("always" | "1" | "force") => (true, Target::InPlace),
            Ok("no") => (false, Target::RunFolder),
            // In CI cargo-insta says `no`, unless it was told to accept or review.
            _ if by_cargo_insta => (true, Target::Pending),
            _ if ci => (false, Target::RunFolder),
            _ => (false, Target::Pending),
        };
        Self { afresh, ci, target }
    }

    /// For a run that has no say over the tree's snapshot, whatever insta is told.
    pub fn only_judging(self) -> Self {
        Self { afresh: false, target: Target::RunFolder, ..self }
    }
}

/// Where a new snapshot went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Written {
    Accepted(PathBuf),
    Pending(PathBuf),
    WithRun(PathBuf),
}

pub struct SnapshotFile<'a> {
    package: &'a Package,
    path: PathBuf,
}

impl<'a> SnapshotFile<'a> {
    pub fn of(package: &'a Package) -> Self {
        Self::at(package, package.snapshot())
    }

    pub fn at(package: &'a Package, path: PathBuf) -> Self {
        Self { package, path }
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
            let remedy = if error.is_conflict() {
                "run `forge-harness resolve`"
            } else {
                "restore it from git"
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

    pub fn write(&self, snapshot: &Snapshot, mode: Mode, run: &Path) -> io::Result<Written> {
        let compiled = self.package.compiled;
        let pending = Pending::new(compiled.name, compiled.file, snapshot, &self.path)?;
        let with_run = pending.write(run)?;
        let replace = |path: PathBuf, text: &str| {
            fs::create_dir_all(path.with_file_name(""))?;
            whole_file::write(&path, text).map(|()| path)
        };
        match mode.target {
            // insta knows only the tree that the binary was built in, and would put the way from
            // there to here into the file.
            Target::InPlace if self.package.root != Path::new(compiled.manifest_dir) => {
                replace(self.path.clone(), pending.text()).map(Written::Accepted)
            }
            Target::InPlace => {
                replace(self.path.clone(), &self.assert(snapshot, run)?).map(Written::Accepted)
            }
            // insta leaves a pending snapshot only by failing.
            Target::Pending => replace(self.pending(), pending.text()).map(Written::Pending),
            Target::RunFolder => Ok(Written::WithRun(with_run)),
        }
    }

    /// Has insta show the difference and make the new file. It writes over the old one, which a
    /// full disk would cut short, so it is given a copy in the run's folder.
    fn assert(&self, snapshot: &Snapshot, run: &Path) -> io::Result<String> {
        let (compiled, folder) =
            (self.package.compiled, tempfile::TempDir::with_prefix_in("insta", run)?);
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
