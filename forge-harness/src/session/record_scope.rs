//! Which cases the user asks to have recorded.

use std::{collections::HashSet, env, sync::Arc};

use forge_harness_gate::Accept;
use forge_harness_store::snapshot::Snapshot;

use super::{renames::Renames, snapshot_file::SnapshotFile};
use crate::suite::{Invalid, Package, Settings, SuiteCase};

const VARIABLE: &str = "FORGE_RECORD";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecordScope {
    /// Every case.
    All,
    /// The cases without a line. No others run.
    New,
    /// The added, edited and removed cases. All run, since only that shows an edited check.
    Changed,
    /// The cases that the filters select.
    Selected,
}

impl RecordScope {
    /// What `FORGE_RECORD` asks for.
    pub fn from_env() -> Result<Option<Self>, Invalid> {
        let value = |name| env::var_os(name).filter(|value| !value.is_empty());
        let Some(text) = value(VARIABLE) else { return Ok(None) };
        // It would narrow a run whose verdict has to cover every case.
        if let Some(other) = ["FORGE_SHARD", "FORGE_BASE"].iter().find(|it| value(it).is_some()) {
            return Err(Invalid(format!("a run with {other} records nothing; unset {VARIABLE}")));
        }
        let mut scopes = [Self::All, Self::New, Self::Changed, Self::Selected].into_iter();
        scopes.find(|scope| text == scope.name()).map(Some).ok_or_else(|| {
            let text = text.display();
            Invalid(format!("{VARIABLE}: expected all, new, changed or selected, not `{text}`"))
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::All => "all",
            Self::New => "new",
            Self::Changed => "changed",
            Self::Selected => "selected",
        }
    }

    /// The variable that asks for it, as written before a command.
    pub fn assignment(self) -> String {
        match self {
            Self::All => "INSTA_UPDATE=always".into(),
            _ => format!("{VARIABLE}={}", self.name()),
        }
    }

    /// Whether it records from a run of only some cases, and keeps the lines of the others.
    pub fn allows_partial_run(self) -> bool {
        matches!(self, Self::New | Self::Selected)
    }
}

/// The cases whose drops are accepted against a snapshot. The entries lapse when it changes, so
/// every recording has to include these cases, or their regressions would be red again.
pub struct AcceptedDrops<'a> {
    /// `None` stands for the suite's score.
    cases: HashSet<Option<&'a str>>,
}

impl<'a> AcceptedDrops<'a> {
    pub fn of(accepts: &'a [Accept], snapshot: &Snapshot) -> Self {
        let digest = (!accepts.is_empty()).then(|| snapshot.digest());
        let holding = accepts.iter().filter(|entry| entry.snapshot == digest);
        Self { cases: holding.map(|entry| entry.case.as_deref()).collect() }
    }

    pub fn cover(&self, id: &str) -> bool {
        self.cases.contains(&None) || self.cases.contains(&Some(id))
    }

    pub fn are_none(&self) -> bool {
        self.cases.is_empty()
    }
}

/// The ids of the cases to run for a recording of `scope`, given which ones the filters select.
pub fn choose_cases(
    scope: RecordScope,
    package: &Package,
    suite: &[Arc<SuiteCase>],
    is_selected: impl Fn(&Arc<SuiteCase>) -> bool,
) -> Result<HashSet<Arc<str>>, Invalid> {
    let recordable = || suite.iter().filter(|case| case.task.ignored.is_none());
    let mut chosen: HashSet<_> =
        recordable().filter(|case| is_selected(case)).map(|case| case.id.clone()).collect();
    let Some(snapshot) = SnapshotFile::of(package).read()? else { return Ok(chosen) };
    if scope == RecordScope::New {
        let renames = Renames::find(&snapshot, suite.iter());
        chosen.retain(|id| renames.line(&snapshot, id).is_none());
    }
    if !chosen.is_empty() {
        let settings = Settings::load(&package.root)?;
        let accepted = AcceptedDrops::of(&settings.gate.accepts, &snapshot);
        chosen.extend(recordable().map(|case| &case.id).filter(|id| accepted.cover(id)).cloned());
    }
    Ok(chosen)
}
