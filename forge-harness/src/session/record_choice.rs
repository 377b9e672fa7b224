//! Which cases a recording of only some of them has to run.

use std::{collections::HashSet, sync::Arc};

use forge_harness_gate::Accept;
use forge_harness_store::snapshot::Snapshot;

use super::{record_scope::RecordScope, renames::Renames, snapshot_file::SnapshotFile};
use crate::suite::{Invalid, Package, Settings, SuiteCase};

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
