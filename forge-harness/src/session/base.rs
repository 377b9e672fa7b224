//! Which base a run has, and what the report says of it.

use std::{
    cell::Cell,
    env, fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use forge_harness_base::{BaseBuild, Repository, Revision};
use forge_harness_gate::{Accept, BaseInfo};
use forge_harness_store::{
    journal::JournalHeader,
    report::{BaseReport, BaseStatus},
};
use serde::Deserialize;

use crate::{
    base::BaseAgent,
    suite::{Invalid, Package, Settings},
};

/// In the folder `FORGE_BASE`, the file with the id of the base branch's commit.
const COMMIT: &str = "commit";

/// The agent at the commit that the change is judged against.
pub struct Base {
    pub agent: Arc<BaseAgent>,
    /// The `[[accept]]` entries that it has itself.
    accepts: Vec<Accept>,
    /// Set once the run goes on as if it had no base.
    is_dropped: Cell<bool>,
}

/// What looking for a base gives.
pub enum Search {
    Found(Base),
    /// There is none, and the report is to say why.
    Hindered(String),
    None,
}

impl Base {
    /// The base of a run. A suite with a `#[baseline]` has one only if the user asks for it.
    pub fn find(
        package: &Package,
        settings: &Settings,
        has_baseline: bool,
        has_snapshot: bool,
    ) -> Result<Search, Invalid> {
        let against = settings.run.against.as_deref();
        let keeps_baseline = has_baseline && against.is_none();
        // A replay has only the calls of an earlier run, and a base would ask for more.
        let is_asked_for = against.is_some() && settings.base.is_none();
        let is_unwanted = (keeps_baseline && settings.base.is_none())
            || (settings.run.sends_nothing() && has_snapshot && !is_asked_for);
        if !settings.run.may_have_base() || is_unwanted {
            return Ok(Search::None);
        }
        let refused = |why: io::Error| Invalid(format!("bad `against`: {why}"));
        let Some(repository) = Repository::around(&package.root) else {
            let why = "this suite is in no git repository that has a commit";
            return against.map_or(Ok(Search::None), |_| Err(refused(io::Error::other(why))));
        };
        let revision = match (against, &settings.base) {
            (_, Some(branch)) => of_the_action(&repository, &branch.folder, against),
            (Some(name), None) => Ok(Some(repository.merge_base(name).map_err(refused)?)),
            (None, None) => repository.default_base(),
        };
        let changed = revision.and_then(|revision| {
            let Some(revision) = revision else { return Ok(None) };
            // A change can't choose its own baseline by adding one.
            if keeps_baseline && has_own_baseline(&repository, &revision.commit, package) {
                return Ok(None);
            }
            // Even an empty pull request needs a verdict.
            let differs = settings.base.is_some()
                || repository.differs_from(&revision.commit, &outputs(package, settings))?;
            Ok(Some((differs, revision)))
        });
        Ok(match changed {
            Ok(Some((true, revision))) => {
                Search::Found(Self::at(repository, revision, package, settings, !has_snapshot)?)
            }
            Ok(Some((false, revision))) if against.is_some() || !has_snapshot => {
                Search::Hindered(format!("there is no base, as nothing differs from {revision}"))
            }
            Ok(_) => Search::None,
            Err(why) => Search::Hindered(format!("there is no base: {why}")),
        })
    }

    /// The base whose replies are in an earlier run's journal, for a rescoring.
    pub fn of_earlier(
        header: &JournalHeader,
        package: &Package,
        settings: &Settings,
        has_snapshot: bool,
    ) -> Option<Self> {
        let (commit, shown) = (header.base.clone()?, header.baseline.as_deref()?);
        let name = shown.rsplit_once(" (").map_or(shown, |(name, _)| name).into();
        let repository = Repository::around(&package.root)?;
        Self::at(repository, Revision { name, commit }, package, settings, !has_snapshot).ok()
    }

    fn at(
        repository: Repository,
        revision: Revision,
        package: &Package,
        settings: &Settings,
        is_required: bool,
    ) -> Result<Self, Invalid> {
        #[derive(Deserialize)]
        struct Accepts {
            accept: Vec<Accept>,
        }

        let read = |file| repository.read(&revision.commit, &package.root.join(file));
        let own = (!settings.gate.accepts.is_empty()).then(|| read("forge.toml")).flatten();
        let own = own.and_then(|text| toml::from_str::<Accepts>(&text).ok());
        // This much is known without a checkout.
        let has_suite = match package.compiled {
            Some(_) => read("Cargo.toml").is_some_and(|text| text.contains("forge")),
            None => source_at(&repository, &revision.commit, package).is_some(),
        };
        let mut agent = agent_in(repository, revision, package, settings)?;
        agent.is_required = is_required;
        if !has_suite {
            agent.fail("it has no such suite");
        }
        let accepts = own.map(|it| it.accept).unwrap_or_default();
        Ok(Self { agent: agent.into(), accepts, is_dropped: Cell::new(!has_suite) })
    }

    /// Whether it is the run's live baseline.
    pub fn is_live(&self) -> bool {
        !self.is_dropped.get()
    }

    /// Makes the run go on without it.
    pub fn drop_out(&self) {
        self.is_dropped.set(true);
    }

    pub fn info(&self) -> BaseInfo {
        BaseInfo { revision: self.agent.revision.to_string(), accepts: self.accepts.clone() }
    }

    /// `has_trials` is whether the run has trials of it, which a resumed run may have from before.
    pub fn report(&self, has_trials: bool) -> BaseReport {
        let status = match self.agent.failure() {
            Some(why) => BaseStatus::Failed(why.into()),
            None if has_trials || self.agent.is_ready() => BaseStatus::Ran,
            None => BaseStatus::NotRun,
        };
        let revision = &self.agent.revision;
        BaseReport::new(revision.to_string(), revision.commit.clone(), status)
    }
}

/// The suite's agent at `revision`, whatever the setting `against` says.
pub fn agent_in(
    repository: Repository,
    revision: Revision,
    package: &Package,
    settings: &Settings,
) -> Result<BaseAgent, Invalid> {
    let outside = || Invalid(format!("{} is outside its repository", package.root.display()));
    let folder = repository.relative(&package.root).ok_or_else(outside)?;
    let workspace = repository.relative(&package.workspace).unwrap_or_else(|| folder.clone());
    let mut build = BaseBuild::new(repository, &revision.commit, folder);
    (build.workspace, build.suite) = (workspace, package.suite().into());
    (build.package, build.setup) = (package.name.into(), settings.run.base_setup.clone());
    build.file =
        Path::new(package.file).file_name().filter(|_| package.compiled.is_none()).map(Into::into);
    if let Some(folder) = &settings.run.base_dir {
        build.store = package.root.join(folder);
    }
    Ok(BaseAgent::new(revision, build))
}

fn source_at(repository: &Repository, commit: &str, package: &Package) -> Option<String> {
    repository.read(commit, &package.workspace.join(package.file))
}

/// Whether the suite names a baseline at `commit` too.
fn has_own_baseline(repository: &Repository, commit: &str, package: &Package) -> bool {
    if package.compiled.is_some() {
        return repository.mentions(commit, &package.root, "baseline]");
    }
    let is_key = |line: &str| line.trim_start_matches(['"', '[']).starts_with("baseline");
    source_at(repository, commit, package).is_some_and(|text| text.lines().any(is_key))
}

/// The commit that the action names, since its clone is usually too shallow for a merge-base. One
/// with `against` takes its place, unless that is the very commit that is being judged.
pub fn of_the_action(
    repository: &Repository,
    folder: &Path,
    against: Option<&str>,
) -> io::Result<Option<Revision>> {
    let Ok(commit) = fs::read_to_string(folder.join(COMMIT)) else { return Ok(None) };
    if let Some(named) = against.and_then(|name| repository.merge_base(name).ok())
        && named.commit != repository.revision("HEAD")?.commit
    {
        return Ok(Some(named));
    }
    let revision = repository.revision(commit.trim())?;
    let branch = env::var("GITHUB_BASE_REF").ok().filter(|name| !name.is_empty());
    Ok(Some(Revision { name: branch.unwrap_or(revision.name), ..revision }))
}

/// What cargo and the harness write, which is no edit even where git does not ignore it.
pub fn outputs(package: &Package, settings: &Settings) -> Vec<PathBuf> {
    let (root, run) = (&package.root, &settings.run);
    let binary = env::current_exe().unwrap_or_default();
    let target = binary.ancestors().find(|folder| folder.join(".rustc_info.json").exists());
    let mut outputs = vec![package.workspace.join("target"), package.snapshot()];
    outputs.extend([run.calls(root).cache.dir, root.join(&run.recordings_dir)]);
    outputs.push(package.committed_recording());
    outputs.extend(target.map(Into::into));
    outputs.extend(run.report.iter().chain(&run.base_dir).map(|path| root.join(path)));
    outputs
}
