//! Every run.

use std::io::{self, Write};

use anyhow::Result;
use forge_harness_gate::Verdict;
use forge_harness_store::view::table::{TextTable, percent};
use forge_harness_team::{
    database::runs::{self, RunRow},
    upload::RunKind,
};
use serde::Serialize;

use super::{HistoryQuery, View, cells};

#[derive(Serialize)]
pub struct RunsView {
    /// Oldest first.
    runs: Vec<RunRow>,
}

pub async fn load(query: &HistoryQuery) -> Result<RunsView> {
    let mut runs = runs::list(&query.db, &query.filter, None, query.limit).await?;
    runs.reverse();
    Ok(RunsView { runs })
}

/// Why a run does not count towards its commit's score, if it doesn't.
pub fn why_uncounted(run: &RunRow) -> Option<&'static str> {
    match run.kind {
        RunKind::Partial => Some("partial"),
        RunKind::Shard => Some("a shard"),
        RunKind::Replayed => Some("replayed"),
        RunKind::Unfinished => Some("unfinished"),
        RunKind::Whole if run.verdict == Verdict::Invalid => Some("invalid"),
        RunKind::Whole => run.score.is_none().then_some("not fully measured"),
    }
}

impl View for RunsView {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.runs.is_empty() {
            return writeln!(out, "{}", cells::EMPTY);
        }
        let row = |run: &RunRow| {
            [
                cells::minute(run.started),
                cells::revision(&run.revision),
                cells::branch(&run.revision),
                percent(run.score),
                match why_uncounted(run) {
                    Some(why @ ("invalid" | "unfinished" | "a shard")) => why.into(),
                    Some(why) => format!("{}, {why}", run.verdict),
                    None => run.verdict.to_string(),
                },
                cells::count(run.spent.calls),
                cells::dollars(run.spent),
                cells::text(&run.id, 255),
            ]
        };
        let header =
            ["started (UTC)", "commit", "branch", "score", "verdict", "calls", "cost", "run"];
        let table = TextTable::new(header, self.runs.iter().map(row).collect())
            .with_words(&["commit", "branch", "verdict", "run"]);
        cells::write_table(out, &table, self.runs.iter().map(|run| cells::style(run.verdict)))?;
        match self.runs.iter().any(|run| run.revision.dirty) {
            true => writeln!(out, "+ marks uncommitted changes"),
            false => Ok(()),
        }
    }
}
