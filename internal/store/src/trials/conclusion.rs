//! Gives a report its verdict, and says what to run next.

use std::mem;

use forge_harness_core::redact;
use forge_harness_gate::{Circumstances, Verdict, conclude};

use crate::{escape, report::Report};

impl Report {
    /// Has the gate [`conclude`] the run. Nothing else changes a report's verdict.
    #[doc(hidden)]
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

    /// Suggests recording a snapshot, in the way that needs nothing installed. `command` runs the suite.
    #[doc(hidden)]
    pub fn suggest_recording(&mut self, command: &str) {
        self.suggest("record", format!("INSTA_UPDATE=always {command}"));
    }

    /// Suggests running the first red case alone. `command` runs the suite.
    #[doc(hidden)]
    pub fn suggest_rerun(&mut self, command: &str) {
        if let Some(red) = self.cases.iter().find(|case| case.result.red) {
            let name = escape::shell_word(&escape::line(&red.result.id)).into_owned();
            self.suggest("rerun", format!("FORGE_RERUNS=off {command} {name} -- --exact"));
        }
    }
}
