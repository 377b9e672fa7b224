//! How the harness fills in a report. None of this is public API.

use std::{cmp::Reverse, collections::BTreeMap, mem};

use forge_harness_core::redact;
use forge_harness_gate::{CaseResult, Circumstances, Decision, Finding, Reason, Verdict, conclude};

use super::{AgentReport, CaseReport, FailureGroup, NextStep, Report, VariantReport};
use crate::{escape, journal::Diagnosis};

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
    }

    /// Concludes the run again, after an error of the harness. A proven reject stays one.
    pub fn invalidate(&mut self, why: String) {
        self.conclude(Circumstances { errors: vec![why], ..Circumstances::default() });
    }

    /// Adds a [`NextStep`].
    pub fn suggest(&mut self, label: &str, text: String) {
        self.next.push(NextStep { label: label.into(), text });
    }

    /// Suggests recording a snapshot, in the way that needs nothing installed. `command` runs the suite.
    pub fn suggest_recording(&mut self, command: &str) {
        self.suggest("record", format!("INSTA_UPDATE=always {command}"));
    }

    /// Suggests running the first red case alone. `command` runs the suite.
    pub fn suggest_rerun(&mut self, command: &str) {
        if let Some(red) = self.cases.iter().find(|case| case.result.red) {
            let name = escape::shell_word(&escape::line(&red.result.id)).into_owned();
            self.suggest("rerun", format!("FORGE_RERUNS=off {command} {name} -- --exact"));
        }
    }
}
