//! The model of a run's result. [`view`](crate::view) renders it.

mod advisory;
mod bar_change;
mod base;
mod case;
mod checkout;
pub mod compare;
pub mod place;
mod recording;
mod replay;

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs,
    io::{self, Write},
    mem,
    path::Path,
    sync::Arc,
};

pub use advisory::{PairwiseCase, PairwiseReport, Preference, VariantReport};
pub use bar_change::BarChange;
pub use base::{BaseReport, BaseStatus};
pub use case::{CaseMark, CaseReport, Evidence, TrialExcerpt};
pub(crate) use case::{EvidenceCollector, MAX_CASES_WITH_EVIDENCE};
pub use checkout::{Checkout, CheckoutQuery, variables_digest};
use forge_harness_core::{Format, Spend, redact, whole_file};
use forge_harness_gate::{
    Accept, AcceptUse, CaseResult, Circumstances, Decision, Difference, Finding, GroupSummary,
    Reason, Shard, Summary, Verdict, conclude,
};
pub use recording::run_command;
pub(crate) use replay::Divergences;
pub use replay::ReplayReport;
use serde::{Deserialize, Serialize};

use crate::{
    escape,
    journal::{Category, Diagnosis, Hint},
    snapshot::SnapshotChanges,
};

/// A run's result. It serializes as `report.json`.
// A new field needs `#[serde(default)]`, so that stored reports still open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    format: Format<1>,
    /// The suite's name.
    pub suite: String,
    /// The name of the suite's package.
    pub package: String,
    /// The commit that was tested, unless the suite is outside git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkout: Option<Checkout>,
    /// The run's id, which names its folder. A run that could not start has none.
    pub run: Option<String>,
    /// The ids of the two runs, if this is a comparison. A comparison has no verdict of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compared: Option<[String; 2]>,
    /// The workspace's folder relative to the repository. It is empty or ends in `/`.
    pub workspace: String,
    /// The suite's file, or the `file:line` that kept it from starting, relative to the workspace.
    pub place: String,
    /// The verdict.
    pub verdict: Verdict,
    /// The reasons for the verdict as text, the most serious first.
    pub reasons: Vec<String>,
    /// The same reasons, typed. Reports that older releases stored may lack some or all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grounds: Vec<Reason>,
    /// Remarks that don't decide the verdict, such as what it does not cover.
    pub notes: Vec<String>,
    /// Whether only some of the suite's cases were run.
    pub partial: bool,
    /// Which shard ran, if this is one. The verdict is then not the suite's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// For a merged run, the run id of each shard and what that shard spent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub merged: BTreeMap<String, Spend>,
    /// Whether this is a promotion with regressions, which a person should look at.
    pub needs_review: bool,
    /// The cases that are proven to be worse.
    pub regressions: Vec<Arc<str>>,
    /// The cases that are proven to be better.
    pub fixed: Vec<Arc<str>>,
    /// The cases that have yet to be recorded, to lock in a score above the snapshot's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub risen: Vec<Arc<str>>,
    /// The cases that are below the snapshot because the model has changed, and not the agent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drifted: Vec<Arc<str>>,
    /// The cases with a critical failure.
    pub critical_failures: Vec<Arc<str>>,
    /// The agent at another commit that the run had as its live baseline, if it had one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<BaseReport>,
    /// The recording that told which cases the change reaches, if a change was judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplayReport>,
    /// The live baseline or, without one, the snapshot.
    pub baseline: AgentReport,
    /// The snapshot, where there is a live baseline too.
    pub snapshot: Option<Summary>,
    /// The candidate.
    pub candidate: AgentReport,
    /// The `#[variant]` agents.
    pub variants: Vec<VariantReport>,
    /// Which agent a judge preferred, where `[pairwise]` is set.
    pub pairwise: Option<PairwiseReport>,
    /// What the run's model calls cost, judges and recording included, if it made any.
    pub spend: Option<Spend>,
    /// The candidate's score minus the baseline's.
    pub difference: Option<Difference>,
    /// The scores of the cases with each tag.
    pub tags: BTreeMap<Arc<str>, GroupSummary>,
    /// The scores of the held-out cases, if there are any.
    pub held_out: Option<GroupSummary>,
    /// The candidate's failures by category, the commonest first.
    pub failures: Vec<FailureGroup>,
    /// How the cases differ from those in the snapshot.
    pub changes: SnapshotChanges,
    /// How the change moves the bar, where the run was held to a base branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub departures: Option<Vec<BarChange>>,
    /// What each `[[accept]]` entry did.
    pub accepts: Vec<AcceptUse>,
    /// The entries that would accept what was rejected.
    pub to_accept: Vec<Accept>,
    /// Where to look and what to run next, the free things first.
    pub next: Vec<NextStep>,
    /// Every case that was selected.
    pub cases: Vec<CaseReport>,
}

/// One agent over the whole suite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AgentReport {
    /// The name of the agent's function. A snapshot that serves as the baseline has none.
    pub name: Option<String>,
    /// Its score, latency and cost.
    #[serde(flatten)]
    pub summary: Summary,
}

/// The cases in which the candidate made one kind of mistake.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailureGroup {
    /// The kind of mistake.
    pub category: Category,
    /// The hint of the first of the cases.
    pub hint: Hint,
    /// The cases.
    pub cases: Vec<Arc<str>>,
}

/// A path to look at, or a command to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NextStep {
    /// What it is for, in a word.
    pub label: String,
    /// The path or command.
    pub text: String,
}

impl Report {
    /// Reads a `report.json`. One in a newer format is refused.
    pub fn read(path: &Path) -> io::Result<Self> {
        whole_file::read_json(path)
    }

    /// Writes the report as JSON, and makes the folder if need be.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path.with_file_name(""))?;
        whole_file::write_with(path, |file| self.write_json(file))
    }

    pub(crate) fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, self)?;
        writeln!(out)
    }
}

// How the harness fills in a report. None of this is public API.
#[doc(hidden)]
impl Report {
    /// The report of a run that could not start.
    pub fn invalid(suite: &str, reason: String) -> Self {
        let why = redact(&reason).into_owned();
        Self {
            suite: suite.into(),
            verdict: Verdict::Invalid,
            reasons: vec![why.clone()],
            grounds: vec![Reason::HarnessError { why }],
            ..Self::default()
        }
    }

    /// The report of what the gate decided.
    pub fn of(suite: &str, decision: Decision) -> Self {
        let ids = |is: fn(&CaseResult) -> bool| {
            decision.cases.iter().filter(|case| is(case)).map(|case| case.id.clone()).collect()
        };
        let agent = |summary| AgentReport { name: None, summary };
        Self {
            suite: suite.into(),
            verdict: decision.verdict,
            reasons: decision.reasons.iter().map(ToString::to_string).collect(),
            grounds: decision.reasons,
            notes: decision.caveats.iter().map(ToString::to_string).collect(),
            needs_review: decision.needs_review,
            risen: decision.risen,
            drifted: decision.drifted,
            regressions: ids(|case| case.finding.is_regression()),
            fixed: ids(|case| matches!(case.finding, Finding::Fixed)),
            critical_failures: ids(|case| matches!(case.finding, Finding::CriticalFailure(_))),
            baseline: agent(decision.baseline.unwrap_or_default()),
            snapshot: decision.snapshot,
            candidate: agent(decision.candidate),
            difference: decision.difference,
            tags: decision.tags,
            held_out: decision.held_out,
            accepts: decision.accepts,
            to_accept: decision.to_accept,
            cases: decision.cases.into_iter().map(CaseReport::new).collect(),
            ..Self::default()
        }
    }

    /// Fills `failures` from the diagnoses of each case, given in the order of `cases`.
    pub(crate) fn group_failures<'a>(&mut self, diagnoses: impl Iterator<Item = &'a [Diagnosis]>) {
        let mut groups = BTreeMap::new();
        for (case, diagnoses) in self.cases.iter().zip(diagnoses) {
            for Diagnosis { category, hint } in diagnoses {
                let new =
                    || FailureGroup { category: *category, hint: hint.clone(), cases: Vec::new() };
                groups.entry(category).or_insert_with(new).cases.push(case.result.id.clone());
            }
        }
        self.failures = groups.into_values().collect();
        self.failures.sort_by_key(|group| Reverse(group.cases.len()));
    }

    /// Sets `variants`, with a note for each that met an error.
    pub fn set_variants(&mut self, variants: Vec<VariantReport>) {
        for VariantReport { name, error, .. } in &variants {
            let note = |error| format!("the variant {name} met an error: {error}");
            self.notes.extend(error.iter().map(note));
        }
        self.variants = variants;
    }

    /// Sets `base`, and names the baseline after it if the scores there are the base's. It
    /// `judges_alone` if the gate had it and no snapshot.
    pub fn set_base(&mut self, base: BaseReport, judges_alone: bool) {
        if judges_alone || (self.snapshot.is_some() && self.baseline.name.is_none()) {
            self.baseline.name = Some(base.revision.clone());
        }
        if judges_alone && base.status == BaseStatus::Ran {
            let note = "without a snapshot, changes outside git (a variable, a model, a shared \
                        environment) are not seen";
            self.notes.push(note.into());
        }
        self.base = Some(base);
    }

    /// Has the gate [`conclude`] the run. Nothing else changes a report's verdict.
    pub fn conclude(&mut self, mut run: Circumstances) {
        for text in run.stops.iter_mut().chain(&mut run.errors) {
            *text = redact(text).into_owned();
        }
        let mut evidence = self.cases.iter().filter_map(|case| case.evidence.as_ref());
        let answer = evidence.find_map(|it| it.candidate.as_ref()?.answer.as_deref());
        run.sample_answer = answer.map(|answer| escape::clip(answer, 200).into());
        self.grounds = conclude(mem::take(&mut self.grounds), run);
        self.reasons = self.grounds.iter().map(ToString::to_string).collect();
        self.verdict = Verdict::of(&self.grounds);
        self.needs_review &= self.verdict == Verdict::Promote;
        self.risen.retain(|_| self.verdict.passes());
    }

    /// Concludes the run again, after an error of the harness. A proven reject stays one.
    pub fn invalidate(&mut self, why: String) {
        self.conclude(Circumstances { errors: vec![why], ..Circumstances::default() });
    }

    /// Adds a [`NextStep`].
    pub fn suggest(&mut self, label: &str, text: String) {
        self.next.push(NextStep { label: label.into(), text });
    }

    /// Suggests running the first red case alone. `command` runs the suite.
    pub fn suggest_rerun(&mut self, command: &str) {
        if let Some(red) = self.cases.iter().find(|case| case.result.red) {
            let name = escape::shell_word(&escape::line(&red.result.id)).into_owned();
            self.suggest("rerun", format!("FORGE_RERUNS=off {command} {name} -- --exact"));
        }
    }

    /// Whether every case was measured.
    pub fn is_all_measured(&self) -> bool {
        self.cases.iter().all(|case| case.result.finding != Finding::Unmeasured)
    }
}
