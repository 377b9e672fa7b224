//! The one model of a run's result. The terminal report, `report.json`, Markdown, JUnit and the
//! HTML page are views of it.

mod case;
mod checkout;
mod compare;
mod departure;
mod evidence;
mod files;
pub mod github;
pub mod html;
pub mod inert;
#[cfg(feature = "junit")]
pub mod junit;
pub mod markdown;
mod pairwise;
pub mod place;
mod surroundings;
pub mod tables;
pub mod terminal;
mod variant;

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::Path,
    sync::Arc,
};

pub use case::{CaseReport, Mark};
pub use checkout::Checkout;
pub use checkout::{PendingCheckout, git};
pub use departure::Departure;
pub use evidence::{EVIDENCE, Exhibits};
pub use evidence::{Evidence, Exhibit};
pub use files::PAGE;
use forge_harness_core::{Spend, redact, whole_file};
pub use pairwise::{Comparison, Pairwise, Preference};
use serde::{Deserialize, Serialize};
pub use surroundings::variables;
pub use variant::VariantReport;

use crate::{
    journal::{Category, Diagnosis, Hint},
    snapshot::Changes,
};
use forge_harness_gate::{
    Accept, AcceptUse, CaseResult, Decision, Difference, Finding, Group, Reason, Shard, Summary,
    Verdict,
};

const FORMAT: u32 = 1;

/// What came of a run. It serializes as `report.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    format: u32,
    /// The suite's name.
    pub suite: String,
    /// Its package's name.
    pub package: String,
    /// The commit that it tested, unless it ran outside git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkout: Option<Checkout>,
    /// The run's id, which names its folder. A run that could not start has none.
    pub run: Option<String>,
    /// The ids of the two runs, where this is a comparison and so has no verdict of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compared: Option<[String; 2]>,
    /// The workspace's folder from the repository's root, with a closing `/` unless it is empty.
    pub workspace: String,
    /// The suite's source, or the file and line that kept it from starting, from the workspace.
    pub place: String,
    /// The verdict.
    pub verdict: Verdict,
    /// Why, the gravest first.
    pub reasons: Vec<String>,
    /// The gate's own reasons, for programs. The verdict may have others, such as a stale snapshot.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grounds: Vec<Reason>,
    /// What else to know, such as what the verdict does not vouch for.
    pub notes: Vec<String>,
    /// Whether only some of the suite's cases were run.
    pub partial: bool,
    /// The shard that it is of. Its verdict is then not the suite's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// The ids of the shards that it was merged from, each with what it spent.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub merged: BTreeMap<String, Spend>,
    /// Whether it is a promotion with regressions, which a person should look at.
    pub needs_review: bool,
    /// The cases that are proven to be worse.
    pub regressions: Vec<Arc<str>>,
    /// The cases that are proven to be better.
    pub fixed: Vec<Arc<str>>,
    /// The cases with a critical failure.
    pub critical_failures: Vec<Arc<str>>,
    /// The live baseline or, without one, the snapshot.
    pub baseline: AgentReport,
    /// The snapshot, where there is a live baseline too.
    pub snapshot: Option<Summary>,
    /// The candidate.
    pub candidate: AgentReport,
    /// The `#[variant]` agents.
    pub variants: Vec<VariantReport>,
    /// Which agent a judge preferred, where `[pairwise]` is set.
    pub pairwise: Option<Pairwise>,
    /// What the run's model calls cost, judges and recording included, if it made any.
    pub spend: Option<Spend>,
    /// The candidate's score less the baseline's.
    pub difference: Option<Difference>,
    /// The cases with each tag.
    pub tags: BTreeMap<Arc<str>, Group>,
    /// The held-out cases, if there are any.
    pub held_out: Option<Group>,
    /// The candidate's failures by category, the commonest first.
    pub failures: Vec<FailureGroup>,
    /// How the cases differ from those in the snapshot.
    pub changes: Changes,
    /// How the change moves the bar, where the run was held to a base branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub departures: Option<Vec<Departure>>,
    /// What each `[[accept]]` entry did.
    pub accepts: Vec<AcceptUse>,
    /// The entries that would accept what was rejected.
    pub to_accept: Vec<Accept>,
    /// Where to look and what to run next, the free things first.
    pub next: Vec<Step>,
    /// Every case that was selected.
    pub cases: Vec<CaseReport>,
}

/// One agent over the whole suite.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AgentReport {
    /// Its function's name. A snapshot that serves as the baseline has none.
    pub name: Option<String>,
    /// Its figures.
    #[serde(flatten)]
    pub summary: Summary,
}

/// The cases in which the candidate made one kind of mistake.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailureGroup {
    /// The kind of mistake.
    pub category: Category,
    /// What would help the first of them.
    pub hint: Hint,
    /// The cases.
    pub cases: Vec<Arc<str>>,
}

/// A path to look at, or a command to run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// What it is for, in a word.
    pub label: String,
    /// The path or command.
    pub text: String,
}

impl Report {
    /// The report of a run that could not start.
    pub fn invalid(suite: &str, reason: String) -> Self {
        Self {
            format: FORMAT,
            suite: suite.into(),
            package: String::new(),
            checkout: None,
            run: None,
            compared: None,
            workspace: String::new(),
            place: String::new(),
            verdict: Verdict::Invalid,
            reasons: vec![redact(&reason).into()],
            grounds: Vec::new(),
            notes: Vec::new(),
            partial: false,
            shard: None,
            merged: BTreeMap::new(),
            needs_review: false,
            regressions: Vec::new(),
            fixed: Vec::new(),
            critical_failures: Vec::new(),
            baseline: AgentReport::default(),
            snapshot: None,
            candidate: AgentReport::default(),
            variants: Vec::new(),
            pairwise: None,
            spend: None,
            difference: None,
            tags: BTreeMap::new(),
            held_out: None,
            failures: Vec::new(),
            changes: Changes::default(),
            departures: None,
            accepts: Vec::new(),
            to_accept: Vec::new(),
            next: Vec::new(),
            cases: Vec::new(),
        }
    }

    /// The report of what the gate decided.
    pub fn of(suite: &str, decision: Decision) -> Self {
        let ids = |is: fn(&CaseResult) -> bool| {
            decision.cases.iter().filter(|case| is(case)).map(|case| case.id.clone()).collect()
        };
        let agent = |summary| AgentReport { name: None, summary };
        Self {
            verdict: decision.verdict,
            reasons: decision.reasons.iter().map(ToString::to_string).collect(),
            grounds: decision.reasons,
            notes: decision.caveats.iter().map(ToString::to_string).collect(),
            needs_review: decision.needs_review,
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
            ..Self::invalid(suite, String::new())
        }
    }

    /// Adds a reason why the run is invalid. A proven reject stays one.
    pub fn invalidate(&mut self, reason: String) {
        let reason = redact(&reason).into_owned();
        match self.verdict {
            Verdict::Reject => return self.reasons.push(reason),
            Verdict::Invalid => self.reasons.insert(0, reason),
            Verdict::Promote | Verdict::Hold => self.reasons = vec![reason],
        }
        (self.verdict, self.needs_review) = (Verdict::Invalid, false);
    }

    /// The word that heads it, such as `REJECT`.
    fn title(&self) -> String {
        match self.compared {
            Some(_) => "COMPARED".into(),
            None if self.awaits_merge() => "SHARD".into(),
            None => self.verdict.to_string().to_uppercase(),
        }
    }

    /// Whether it is a shard's that found nothing wrong, which is no pass.
    fn awaits_merge(&self) -> bool {
        self.shard.is_some() && self.verdict == Verdict::Hold
    }

    pub fn suggest(&mut self, label: &str, text: String) {
        self.next.push(Step { label: label.into(), text });
    }

    /// Groups the cases by their diagnoses, which go with `self.cases`.
    pub fn group_failures<'a>(&mut self, diagnoses: impl Iterator<Item = &'a [Diagnosis]>) {
        let mut groups = BTreeMap::new();
        for (case, diagnoses) in self.cases.iter().zip(diagnoses) {
            for Diagnosis { category, hint } in diagnoses {
                let new =
                    || FailureGroup { category: *category, hint: hint.clone(), cases: Vec::new() };
                groups.entry(category).or_insert_with(new).cases.push(case.result.id.clone());
            }
        }
        self.failures = groups.into_values().collect();
        self.failures.sort_by_key(|group| std::cmp::Reverse(group.cases.len()));
    }

    /// Writes it as JSON, making the folder if need be.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path.with_file_name(""))?;
        whole_file::write_with(path, |file| {
            serde_json::to_writer(&mut *file, self)?;
            writeln!(file)
        })
    }

    /// Reads a `report.json`.
    pub fn read(path: &Path) -> io::Result<Self> {
        let text = fs::read_to_string(path)?;
        forge_harness_core::version::check(&text, FORMAT)?;
        Ok(serde_json::from_str(&text)?)
    }
}
