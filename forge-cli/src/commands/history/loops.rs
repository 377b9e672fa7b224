//! The improve loops, and one loop's iterations.

use std::io::{self, Write};

use anyhow::{Result, bail};
use console::Style;
use forge_harness_store::{
    escape,
    loops::{CommitScores, IterationResult},
    view::table::{TextTable, percent},
};
use forge_harness_team::database::{
    loops::{self, IterationRow, LoopRow},
    spend::SpendTotals,
};
use serde::Serialize;

use super::{HistoryQuery, View, cells};

const EMPTY: &str = "no loop yet; `forge-harness improve` starts one";

#[derive(Serialize)]
pub struct LoopsView {
    /// Oldest first.
    loops: Vec<LoopRow>,
}

#[derive(Serialize)]
pub struct LoopView {
    #[serde(rename = "loop")]
    row: LoopRow,
    iterations: Vec<IterationRow>,
}

pub async fn load(query: &HistoryQuery) -> Result<LoopsView> {
    let mut loops = loops::list(&query.db, &query.filter, None, query.limit).await?;
    loops.reverse();
    Ok(LoopsView { loops })
}

pub async fn load_one(query: &HistoryQuery, name: &str) -> Result<LoopView> {
    let most = if name == "last" { 1 } else { usize::MAX };
    let mut loops = loops::list(&query.db, &query.filter, None, most).await?;
    loops.retain(|it| name == "last" || it.id.starts_with(name));
    let row = match &loops[..] {
        [only] => only.clone(),
        [] if name == "last" => bail!(EMPTY),
        [] => bail!("no loop `{name}`; --loops lists them"),
        several => bail!("`{name}` starts the ids of {} loops; --loops lists them", several.len()),
    };
    Ok(LoopView { iterations: loops::iterations(&query.db, row.key).await?, row })
}

impl View for LoopsView {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.loops.is_empty() {
            return writeln!(out, "{EMPTY}");
        }
        let row = |it: &LoopRow| {
            [
                it.id.chars().filter(|c| c.is_ascii_alphanumeric() || ".-".contains(*c)).collect(),
                cells::suite(&it.suite),
                gain(it, |scores| Some(scores.visible)),
                gain(it, |scores| scores.held_out),
                format!("{}/{}", it.commits, it.iterations),
                cells::count(it.reverted),
                cells::count(it.spent.calls),
                cells::dollars(it.spent),
                cells::text(&it.branch, 100),
            ]
        };
        let header = [
            "loop",
            "suite",
            "visible",
            "held out",
            "committed",
            "reverted",
            "calls",
            "cost",
            "branch",
        ];
        let table = TextTable::new(header, self.loops.iter().map(row).collect());
        cells::write_table(out, &table.with_words(&["suite", "branch"]), [].into_iter())?;
        writeln!(out, "iterations: forge-harness history --loop last")
    }
}

/// `50.0% to 75.0%`.
fn gain(row: &LoopRow, of: fn(CommitScores) -> Option<f64>) -> String {
    match [row.start_scores, row.scores].map(|scores| percent(scores.and_then(of))) {
        [from, to] if from == to => from,
        [from, to] => format!("{from} to {to}"),
    }
}

fn cost(spent: SpendTotals) -> String {
    let calls = cells::plural(spent.calls, "call");
    match spent.dollars > 0.0 {
        true => format!("{calls}, {}", cells::dollars(spent)),
        false => calls,
    }
}

impl View for LoopView {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { row, iterations } = self;
        let (id, suite) = (cells::text(&row.id, 255), cells::suite(&row.suite));
        cells::heading(out, &format!("loop {id} of {suite}, from {}", cells::commit(&row.start)))?;
        for IterationRow { number, iteration, spent } in iterations {
            let result = match &iteration.fate {
                IterationResult::Committed { commit, scores, needs_review } => {
                    let (commit, score) = (cells::commit(commit), percent(Some(scores.visible)));
                    let review = if *needs_review { ", with regressions to review" } else { "" };
                    let waits = if *number > row.held { ", until a held-out check" } else { "" };
                    format!("committed {commit}{waits}: visible {score}{review}")
                }
                IterationResult::Reverted { commit } => {
                    format!("reverted {}: the held-out cases got worse", cells::commit(commit))
                }
                IterationResult::Discarded { reason } => {
                    format!("discarded: {}", cells::text(reason, 200))
                }
                IterationResult::Refused { reason } => {
                    format!("refused: {}", cells::text(reason, 200))
                }
            };
            writeln!(out, "{number}. {result} ({})", cost(*spent))?;
            for line in iteration.diff.iter().flat_map(|diff| diff.lines()) {
                let style = match line.as_bytes().first() {
                    Some(b'+') => Style::new().green(),
                    Some(b'-') => Style::new().red(),
                    _ => Style::new().dim(),
                };
                writeln!(out, "   | {}", style.apply_to(escape::block(line, 3)))?;
            }
            writeln!(out)?;
        }
        let facts = [
            ("visible: ", gain(row, |scores| Some(scores.visible))),
            ("held out:", gain(row, |scores| scores.held_out)),
            ("cost:    ", cost(row.spent)),
            (
                "branch:  ",
                format!("{}, at {}", cells::text(&row.branch, 100), cells::commit(&row.head)),
            ),
        ];
        let mut known = facts.iter().filter(|(_, fact)| !fact.is_empty());
        known.try_for_each(|(label, fact)| writeln!(out, "{label} {fact}"))
    }
}
