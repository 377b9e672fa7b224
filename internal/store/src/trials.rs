//! From the trials in a journal to the gate and the report.

use std::{
    collections::{BTreeSet, HashMap},
    io,
    path::Path,
    sync::Arc,
};

use forge_harness_core::redact;
use forge_harness_gate::{CaseInfo, Finding, Gate, Purpose, Side, StoredCase, TrialId};

use crate::{
    escape::clip,
    journal::{Divergence, Journal, JournalOffset, Outcome, TrialRecord},
    report::{Divergences, EvidenceCollector, MAX_CASES_WITH_EVIDENCE, Report},
    snapshot::{ObservedCase, Snapshot},
};

/// A trial in a journal.
pub struct Entry {
    /// The trial, as a gate knows it.
    pub id: TrialId,
    /// Where its line starts.
    pub offset: JournalOffset,
    /// All that was recorded of it.
    pub trial: TrialRecord,
}

/// The journal's trials of the cases that `gate` has.
pub fn entries(journal: Journal, gate: &Gate) -> impl Iterator<Item = io::Result<Entry>> + use<> {
    let positions: HashMap<Arc<str>, usize> =
        gate.cases().iter().map(|case| case.id.clone()).zip(0..).collect();
    let locate = move |(offset, trial): (JournalOffset, TrialRecord)| {
        let id =
            TrialId { case: *positions.get(&trial.case)?, side: trial.side, number: trial.number };
        Some(Entry { id, offset, trial })
    };
    journal.filter_map(move |line| line.map(&locate).transpose())
}

/// Has `gate` observe those of its [`entries`] in the journal for which `counts` returns true.
pub fn replay(
    journal: Journal,
    gate: &mut Gate,
    mut counts: impl FnMut(&mut Entry) -> io::Result<bool>,
) -> io::Result<()> {
    for entry in entries(journal, gate) {
        let mut entry = entry?;
        if counts(&mut entry)? {
            gate.identify_baseline(&entry.trial.specs_at);
            gate.observe(entry.id, entry.trial.measurement());
        }
    }
    Ok(())
}

/// A router may pick any number of models. No more than this are named.
const MAX_MODELS: usize = 8;

/// What the snapshot and the report need of a run's trials, besides the scores that the gate keeps.
#[derive(Default)]
pub struct TrialNotes {
    /// What each case asked and checked.
    pub observed: Vec<ObservedCase>,
    /// Whether any trial was the live baseline's.
    pub has_baseline_trials: bool,
    /// The models that answered the candidate live, as the provider named them.
    pub models: BTreeSet<String>,
    divergences: Divergences,
    /// For each case.
    evidence: Vec<EvidenceCollector>,
    passes: Passes,
    /// How many trials were attempted more than once.
    retried: usize,
    /// One of the candidate's own errors that another attempt got past.
    own_error: Option<String>,
}

impl TrialNotes {
    /// Notes on this many cases.
    pub fn new(cases: usize) -> Self {
        Self {
            observed: (0..cases).map(|_| ObservedCase::default()).collect(),
            evidence: (0..cases).map(|_| EvidenceCollector::default()).collect(),
            ..Self::default()
        }
    }

    /// Notes a trial of the case at this position, whose line in the journal starts at `offset`.
    pub fn add(&mut self, case: usize, trial: &TrialRecord, offset: JournalOffset) {
        let is_replay = trial.purpose == Purpose::Replay;
        if trial.side == Side::Candidate {
            // An error ends a trial before its last request.
            let is_telling =
                |it: &&_| trial.outcome != Outcome::Error || **it != Divergence::FewerRequests;
            trial
                .divergence()
                .filter(is_telling)
                .into_iter()
                .for_each(|it| self.divergences.add(it));
            for call in trial.transcript.calls.iter().filter(|call| !(is_replay && call.cached)) {
                let is_new = !call.model.is_empty() && !self.models.contains(&call.model);
                if is_new && self.models.len() < MAX_MODELS {
                    self.models.insert(redact(&call.model).into());
                }
            }
        }
        // These count for nothing but to show that the agent differs from the recording.
        let is_of_base = trial.side == Side::Baseline;
        if is_replay && (trial.outcome == Outcome::Error || is_of_base) {
            return;
        }
        self.observed[case].add(trial);
        self.evidence[case].add(trial, offset);
        if self.passes.requirements != Requirements::Met {
            self.passes = self.passes.and(Passes::of_trial(trial));
        }
        self.has_baseline_trials |= is_of_base;
        self.retried += usize::from(trial.retries > 0);
        if self.own_error.is_none() && trial.side == Side::Candidate {
            self.own_error = trial.own_error.as_ref().map(|error| clip(error, 300).into());
        }
    }

    /// The commonest way in which the candidate's replays differ from the recording.
    pub fn divergence(&self) -> Option<&Divergence> {
        self.divergences.commonest()
    }

    /// Where in the journal the live baseline's best trial of a case is.
    pub fn baseline_trial(&self, case: usize) -> Option<JournalOffset> {
        self.evidence[case].pick(Side::Baseline)
    }

    /// Whether no agent and no snapshot passes a case that an error message would fail. That says
    /// nothing of a partial run, or of one shard.
    pub fn pass_nothing(&self, cases: &[CaseInfo]) -> bool {
        let stored = cases.iter().filter_map(|case| case.stored.as_ref());
        let passes = stored.map(Passes::of_stored).fold(self.passes, Passes::and);
        // Only a case that requires something can make up for trials that meet no requirement.
        !passes.any || (self.passes.requirements == Requirements::Unmet && passes.are_worthless())
    }

    /// Fills in a report's failures and retries, and each case's latency, cost and evidence.
    pub fn add_to(&self, report: &mut Report, journal: &Path) -> io::Result<()> {
        report.group_failures(self.evidence.iter().map(|evidence| &*evidence.diagnoses));
        if report.needs_review {
            let note = "this promotion has regressions, so a person should review it";
            report.notes.push(note.into());
        }
        if self.retried > 0 {
            let example = self.own_error.as_ref().map(|error| format!(", such as: {error}"));
            let (retried, example) = (self.retried, example.unwrap_or_default());
            report.notes.push(format!("trials retried after an error: {retried}{example}"));
        }
        let (mut journal, mut shown) = (Journal::open(journal)?, [0; 2]);
        for (case, evidence) in report.cases.iter_mut().zip(&self.evidence) {
            evidence.fill_in_means(case);
            let shown = &mut shown[usize::from(case.result.red)];
            let passed = matches!(case.result.finding, Finding::Passed | Finding::Fixed);
            if !passed && *shown < MAX_CASES_WITH_EVIDENCE {
                *shown += 1;
                case.evidence = Some(Box::new(evidence.read(&mut journal, case.result.red)?));
            }
        }
        Ok(())
    }
}

/// How the names of the checks start that an error message passes as well as a good answer does.
const ONLY_FORBID: [&str; 4] = ["not_", "never_", "no_calls", "max_"];

/// How an agent did on the trials that require something of it, rather than only forbid something.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Requirements {
    #[default]
    None,
    Unmet,
    /// At least one such trial passed.
    Met,
}

/// The best that some trials did.
#[derive(Clone, Copy, Default)]
struct Passes {
    any: bool,
    requirements: Requirements,
}

impl Passes {
    fn of_trial(trial: &TrialRecord) -> Self {
        Self::of(trial.checks.iter().map(|(_, check)| &*check.name), trial.outcome == Outcome::Pass)
    }

    fn of_stored(case: &StoredCase) -> Self {
        Self::of(case.checks.iter().map(|check| &*check.id.name), case.total.passed > 0)
    }

    fn of<'a>(mut checks: impl Iterator<Item = &'a str>, passed: bool) -> Self {
        let only_forbid = checks.all(|name| ONLY_FORBID.iter().any(|it| name.starts_with(it)));
        let requirements = match (only_forbid, passed) {
            (true, _) => Requirements::None,
            (false, true) => Requirements::Met,
            (false, false) => Requirements::Unmet,
        };
        Self { any: passed, requirements }
    }

    fn and(self, other: Self) -> Self {
        let requirements = self.requirements.max(other.requirements);
        Self { any: self.any || other.any, requirements }
    }

    /// Whether there is no pass, or none that an error message would not have earned.
    fn are_worthless(self) -> bool {
        !self.any || self.requirements == Requirements::Unmet
    }
}

/// Whether a snapshot has no pass, or none that an error message would not have earned. No agent can
/// score below such a baseline, so it would pass them all.
pub fn snapshot_passes_nothing(snapshot: &Snapshot) -> bool {
    let passes = snapshot.cases.values().map(|line| Passes::of_stored(&line.stored()));
    passes.fold(Passes::default(), Passes::and).are_worthless()
}

#[cfg(test)]
mod tests {
    use forge_harness_gate::{CheckId, StoredCheck, Tally};

    use super::*;

    #[test]
    fn only_a_stored_pass_that_requires_something_makes_up_for_trials_without_one() {
        let stored = |name: &str, passed| {
            let total = Tally::pass_or_fail(passed, 3);
            let id = CheckId { name: name.into(), ordinal: 1 };
            let checks = vec![StoredCheck { id, weight: 1.0, critical: false, tally: total }];
            CaseInfo { stored: Some(StoredCase { total, checks }), ..CaseInfo::new(name) }
        };
        let passes = Passes { any: true, requirements: Requirements::Unmet };
        let notes = TrialNotes { passes, ..TrialNotes::default() };
        assert!(notes.pass_nothing(&[CaseInfo::new("unrecorded")]));
        assert!(notes.pass_nothing(&[stored("not_regex", 3), stored("regex", 0)]));
        assert!(!notes.pass_nothing(&[stored("regex", 1)]));
    }
}
