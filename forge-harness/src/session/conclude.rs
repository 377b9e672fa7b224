//! From the gate's decision to the report, with the snapshot's part in the verdict.

use std::io;

use forge_harness_agent::calls::Run;
use forge_harness_core::{Spend, redact, whole_file};
use forge_harness_gate::{Baselines, Finding, Gate, Policy, Reason, Verdict};
use forge_harness_store::{
    report::{CaseReport, PAGE, Report, html::Transcripts, inert},
    snapshot::{Changes, Snapshot},
};

use super::{
    Origin, Session,
    no_passes::{self, Demands},
    recording::Recorded,
    snapshot_file::Written,
};
use crate::{run::Halt, session::SnapshotFile};

impl Session<'_> {
    pub(super) fn conclude(mut self, recorded: Result<Recorded, Halt>, calls: &Run) -> Report {
        let (mut decision, mut snapshot, halt) = match recorded {
            Ok(Recorded { decision, snapshot }) => (decision, snapshot, None),
            Err(halt) => (self.gate.decision(), None, Some(halt)),
        };
        if halt.is_some() {
            decision.reasons.retain(|reason| *reason != Reason::Interrupted);
        }
        let set_up = !matches!(halt, Some(Halt::Setup(..)));
        let halt = halt.map(|halt| redact(&halt.to_string()).into_owned());
        // While something else fails the run, recording would fail too, and is no remedy.
        let fails = |it: &Reason| *it != Reason::NoBaseline && it.verdict().exit_code() != 0;
        if halt.is_some() || decision.reasons.iter().any(fails) {
            decision.reasons.retain(|reason| *reason != Reason::NoBaseline);
        }
        let mut lacks_baseline = decision.reasons.contains(&Reason::NoBaseline);
        let (changes, finished) = (self.changes(), self.gate.is_finished());
        let departures = self.departures();
        let noted = self.leave_shard_note(halt.clone());
        // The report is as large as these, and takes their place in memory.
        self.gate = Gate::new(Vec::new(), Baselines::default(), Policy::default());
        self.notes.shapes = Vec::new();
        let mut report = Report::of(self.package.suite(), decision);
        (report.changes, report.departures) = (changes, departures);
        self.describe(&mut report);
        report.set_variants(std::mem::take(&mut self.variants));
        report.pairwise = self.pairwise.take();
        report.spend = Some(calls.spend()).filter(|spend| *spend != Spend::default());
        report.notes.extend(calls.warnings());
        if report.spend.is_some() {
            calls.prune_cache();
        }
        if let Some(halt) = halt {
            report.invalidate(halt);
        }
        if let Err(error) = self.add_evidence(&mut report) {
            report.invalidate(format!("can't read the journal back: {error}"));
        }
        if self.lacks_a_pass(&report, &mut snapshot, lacks_baseline) {
            // Recording is no remedy, so the lack of a baseline is not worth a word.
            if std::mem::take(&mut lacks_baseline) {
                report.reasons.clear();
            }
            no_passes::refuse(&mut report);
        }
        // `cargo insta test --accept` takes whatever is pending, even after a reject.
        if self.mode.afresh
            && !self.request.partial
            && let Err(error) = SnapshotFile::of(self.package).withdraw_pending()
        {
            report.invalidate(format!("can't remove the pending snapshot: {error}"));
        }
        let written = snapshot.and_then(|snapshot| self.write(&snapshot, &mut report));
        let printed = crate::libtest::console::release();
        if !printed.is_empty() && whole_file::write(self.folder.output(), printed).is_ok() {
            report.suggest("output", self.package.show(&self.folder.output()));
        }
        self.settle_snapshot(&mut report, written, lacks_baseline);
        if set_up {
            let unmeasured = |case: &CaseReport| case.result.finding == Finding::Unmeasured;
            let complete = finished && !report.cases.iter().any(unmeasured);
            if complete {
                // Without the note, `last` would only give this run's verdict again.
                let _ = self.folder.complete();
            } else if let Some(watch) = self.watch.take() {
                watch.finish();
            }
            self.suggest_runs(&mut report, complete);
        }
        self.conclude_shard(&mut report, noted);
        if let Err(error) = report.save(&self.folder.path, Transcripts::Of(&self.folder.journal()))
        {
            report.invalidate(format!("can't write the report: {error}"));
        }
        report
    }

    /// Whether the run would be green on a baseline that passes nothing, or make one. Takes away a
    /// snapshot of that kind.
    fn lacks_a_pass(&self, report: &Report, snapshot: &mut Option<Snapshot>, first: bool) -> bool {
        if self.settings.run.allow_no_passes || self.request.slice.is_some() {
            return false;
        }
        let empty = snapshot.take_if(|new| no_passes::in_snapshot(new));
        let unmet = !report.partial
            && self.notes.demands == Demands::Unmet
            && self.accepted.as_ref().is_none_or(|old| Demands::of_snapshot(old) != Demands::Met);
        (empty.is_some() && (self.mode.afresh || first))
            || (report.verdict.exit_code() == 0 && (unmet || no_passes::in_whole(report)))
    }

    fn suggest_runs(&self, report: &mut Report, complete: bool) {
        let command = self.package.command("cargo test");
        if !complete && !self.is_rescoring() && !report.partial {
            let afresh = if self.mode.afresh { "INSTA_UPDATE=always " } else { "" };
            report.suggest("resume", format!("{afresh}FORGE_RESUME={} {command}", self.folder.id));
        }
        suggest_rerun(report, &command);
    }

    pub(super) fn is_rescoring(&self) -> bool {
        matches!(self.origin, Origin::Rescored(_))
    }

    fn describe(&self, report: &mut Report) {
        report.run = Some(self.folder.id.clone());
        super::place::locate(report, self.package);
        report.checkout = self.checkout.wait();
        report.partial = self.request.partial;
        report.baseline.name = self.agents.baseline.map(|agent| agent.name.into());
        report.candidate.name = Some(self.agents.candidate.name.into());
        if report.partial && report.verdict != Verdict::Hold {
            report.notes.push("this run is partial".into());
        }
        if let Origin::Rescored(earlier) = &self.origin {
            report.notes.push(format!("no agent ran: these are the replies of {}", earlier.id));
        }
        report.suggest("report", self.package.show(&self.folder.report().with_file_name(PAGE)));
    }

    fn add_evidence(&self, report: &mut Report) -> io::Result<()> {
        let folder = super::place::folder_of(self.package);
        for (case, source) in report.cases.iter_mut().zip(&self.request.cases) {
            super::place::describe(case, source, &folder);
        }
        self.notes.attest(report, &self.folder.journal())
    }

    fn write(&self, snapshot: &Snapshot, report: &mut Report) -> Option<Written> {
        let written = SnapshotFile::of(self.package).write(snapshot, self.mode, &self.folder.path);
        written
            .map_err(|error| report.invalidate(format!("can't write the snapshot: {error}")))
            .ok()
    }

    fn settle_snapshot(&self, report: &mut Report, written: Option<Written>, lacks_baseline: bool) {
        // Whoever asked for a recording has got all that was missing.
        let recorded = self.mode.afresh && written.is_some();
        if recorded && lacks_baseline {
            report.verdict = Verdict::Hold;
            report.reasons = vec!["recorded the first snapshot".into()];
        }
        // In CI nobody is there to see what a recording let through.
        // A rescoring is for trying edits out, and can't record them.
        if report.changes.is_out_of_date() && (!recorded || self.mode.ci) && !self.is_rescoring() {
            report.invalidate(out_of_date(&report.changes));
        }
        if self.mode.afresh && written.is_none() {
            report.notes.extend(self.why_unrecorded(report).map(String::from));
        }
        match written {
            Some(Written::Accepted(path)) => report.suggest("written", self.package.show(&path)),
            Some(Written::Pending(path)) => {
                report.suggest("pending", self.package.show(&path));
                report
                    .suggest("accept", "cargo insta review   # or drop .new from its name".into());
            }
            Some(Written::WithRun(path)) => {
                report.suggest("pending", self.package.show(&path));
                report.suggest("accept", "forge-harness accept <that file's folder>".into());
            }
            None if self.wants_recording(report, lacks_baseline) => {
                suggest_recording(report, &self.package.command("cargo test"))
            }
            None => {}
        }
    }

    /// `None` where a recording only came out the same as the snapshot.
    fn why_unrecorded(&self, report: &Report) -> Option<&'static str> {
        let unmeasured = |case: &CaseReport| case.result.finding == Finding::Unmeasured;
        if !self.settings.gate.reruns {
            Some("nothing is recorded while reruns are off")
        } else if report.partial {
            Some("nothing is recorded unless the whole suite runs")
        } else if report.verdict.exit_code() != 0 {
            Some("nothing is recorded unless the run passes")
        } else if report.cases.iter().any(unmeasured) {
            Some("nothing is recorded unless every case is measured")
        } else {
            None
        }
    }

    fn wants_recording(&self, report: &Report, lacks_baseline: bool) -> bool {
        let holds_promotion = self.agents.baseline.is_some()
            && self.accepted.as_ref().is_some_and(|old| old.verdict == Verdict::Promote);
        let changes = &report.changes;
        lacks_baseline
            || changes.is_out_of_date()
            || !changes.added.is_empty()
            || (report.verdict == Verdict::Promote && !holds_promotion)
    }
}

pub(super) fn out_of_date(changes: &Changes) -> String {
    let (removed, edited) = (changes.removed.len(), changes.edited.len());
    format!("the snapshot is out of date until it is reviewed: {removed} removed, {edited} edited")
}

/// `command` runs the whole suite. This way of recording needs nothing installed.
pub(super) fn suggest_recording(report: &mut Report, command: &str) {
    report.suggest("record", format!("INSTA_UPDATE=always {command}"));
}

/// `command` runs the whole suite.
pub(super) fn suggest_rerun(report: &mut Report, command: &str) {
    if let Some(red) = report.cases.iter().find(|case| case.result.red) {
        let name = inert::shell_word(&inert::line(&red.result.id)).into_owned();
        report.suggest("rerun", format!("FORGE_RERUNS=off {command} {name} -- --exact"));
    }
}
