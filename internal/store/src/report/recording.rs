//! Tells the reader of a report the cheapest way to record what the snapshot lacks.

use std::sync::Arc;

use forge_harness_gate::{Reason, Verdict};

use super::Report;
use crate::{escape, snapshot::SnapshotChanges};

/// A command names no more cases than this.
const MAX_NAMED: usize = 12;

/// The command that runs the suite of a `target`, which is cargo's arguments for it or its file.
pub fn run_command(target: &str) -> String {
    format!("{} {target}", if is_file(target) { "forge-harness run" } else { "cargo test" })
}

fn is_file(target: &str) -> bool {
    !target.starts_with('-')
}

impl Report {
    /// Suggests locking in the cases that have risen, if any have.
    #[doc(hidden)]
    pub fn suggest_accepting(&mut self) {
        if let Some(run) = self.run.as_ref().filter(|_| !self.risen.is_empty()) {
            self.suggest("accept", format!("forge-harness accept {run}"));
        }
    }

    /// Suggests what there is to record, if anything: by cargo, which needs nothing installed, and
    /// by the command. `target` holds the arguments with which both find the suite.
    #[doc(hidden)]
    pub fn suggest_recording(&mut self, target: &str) {
        // Recording makes a broken `must_pass` of an added case a known failure, and mends no other
        // reject.
        let outlasts_recording = |reason: &Reason| {
            reason.verdict() == Verdict::Reject && !matches!(reason, Reason::MustPassBroken { .. })
        };
        if self.grounds.iter().any(outlasts_recording) {
            return;
        }
        self.suggest_accepting();
        let SnapshotChanges { added, removed, edited, renamed } = &self.changes;
        let changed = added.iter().chain(edited.iter().map(|(id, _)| id));
        let mut cases: Vec<_> = changed.chain(&self.risen).collect();
        cases.sort_unstable();
        cases.dedup();
        let moves_lines = !removed.is_empty() || !renamed.is_empty();
        // Where none of them passes, only the other cases can show that the agent works.
        let needs_others = self.grounds.iter().any(|it| matches!(it, Reason::NoPasses { .. }));
        let is_short = cases.len() <= MAX_NAMED && !moves_lines && !needs_others;
        let (variable, filters, arguments) = if self.grounds.contains(&Reason::NoBaseline)
            || (!self.risen.is_empty() && !is_short)
        {
            ("INSTA_UPDATE=always", String::new(), String::new())
        } else if cases.is_empty() && !moves_lines {
            return;
        } else if cases.len() == added.len() && !moves_lines {
            ("FORGE_RECORD=new", String::new(), " --new".into())
        } else if is_short {
            let word = |id: &&Arc<str>| format!(" {}", escape::shell_word(&escape::line(id)));
            let names: String = cases.iter().map(word).collect();
            ("FORGE_RECORD=selected", format!(" -- --exact{names}"), names)
        } else {
            ("FORGE_RECORD=changed", String::new(), " --changed".into())
        };
        let by_command = format!("forge-harness record {target}{arguments}");
        if is_file(target) {
            return self.suggest("record", by_command);
        }
        self.suggest("record", format!("{variable} cargo test {target}{filters}"));
        if self.risen.is_empty() {
            self.suggest("or", by_command);
        }
    }
}
