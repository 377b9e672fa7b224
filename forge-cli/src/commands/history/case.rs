//! One case's history, and the flakiest cases.

use std::io::{self, Write};

use anyhow::Result;
use console::Style;
use forge_harness_store::view::table::{TextTable, percent};
use forge_harness_team::database::{
    cases::{self, Break, CaseHistory, CasePoint},
    flaky::{self, FLAKY_RUNS, Flakiness, FlakyCase},
    suites::SuiteRow,
};
use serde::Serialize;

use super::{HistoryQuery, View, cells};
use crate::commands::show::choose;

/// A case's history in each suite that has it.
#[derive(Serialize)]
pub struct CaseView {
    suites: Vec<CaseOfSuite>,
}

#[derive(Serialize)]
struct CaseOfSuite {
    suite: SuiteRow,
    case: CaseHistory,
}

#[derive(Serialize)]
pub struct FlakyView {
    suites: Vec<SuiteFlakyCases>,
}

#[derive(Serialize)]
struct SuiteFlakyCases {
    suite: SuiteRow,
    flakiest: Vec<FlakyCase>,
}

pub async fn load(query: &HistoryQuery, name: &str) -> Result<CaseView> {
    let (db, mut ids, mut suites) = (&query.db, Vec::new(), Vec::new());
    for suite in &query.suites {
        ids.extend(cases::ids(db, suite.key, name).await?);
    }
    let id = choose(name, ids.iter().map(String::as_str).collect())?;
    for suite in query.suites.iter().cloned() {
        if let Some(mut case) = cases::history(db, suite.key, id, query.branch()).await? {
            case.points.drain(..case.points.len().saturating_sub(query.limit));
            suites.push(CaseOfSuite { suite, case });
        }
    }
    Ok(CaseView { suites })
}

pub async fn load_flaky(query: &HistoryQuery) -> Result<FlakyView> {
    let mut suites = Vec::new();
    for suite in query.suites.iter().cloned() {
        let flakiest = flaky::flakiest(&query.db, suite.key, query.branch(), query.limit).await?;
        suites.push(SuiteFlakyCases { suite, flakiest });
    }
    Ok(FlakyView { suites })
}

impl View for CaseView {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for CaseOfSuite { suite, case } in &self.suites {
            let (id, suite) = (cells::text(&case.id, 200), cells::suite(suite));
            let mark = if case.held_out { ", held out" } else { "" };
            cells::heading(out, &format!("case {id} of {suite}{mark}"))?;
            let style =
                |it: &CasePoint| if it.is_good() { Style::new() } else { Style::new().red() };
            cells::write_table(out, &table(&case.points), case.points.iter().map(style))?;
            write_break(out, case)?;
            writeln!(out, "flaky:     {}\n", flakiness(case.flakiness))?;
        }
        Ok(())
    }
}

fn table(points: &[CasePoint]) -> TextTable {
    let is_one_branch =
        points.windows(2).all(|two| two[0].revision.branch == two[1].revision.branch);
    // Where every trial scores 0 or 1, the passes say it all.
    let is_graded =
        points.iter().any(|it| (it.score * it.trials as f64 - it.passed as f64).abs() > 1e-3);
    let row = |point: &CasePoint| {
        [
            cells::minute(point.started),
            cells::revision(&point.revision),
            if is_one_branch { String::new() } else { cells::branch(&point.revision) },
            format!("{}/{}", point.passed, point.trials),
            percent(is_graded.then_some(point.score)),
            match point.regressed {
                true => "regressed".into(),
                false if point.is_good() => "pass".into(),
                false => "fail".into(),
            },
            cells::subject(&point.revision),
        ]
    };
    let header = ["last run (UTC)", "commit", "branch", "passed", "score", "outcome", ""];
    TextTable::new(header, points.iter().map(row).collect())
        .with_words(&["commit", "branch", "outcome", ""])
}

fn write_break(out: &mut dyn Write, case: &CaseHistory) -> io::Result<()> {
    let Some(Break { last_good, first_bad, fixed }) = &case.broke else {
        return match case.points.last() {
            None => writeln!(out, "broke:     unknown, as it has no fresh trial here"),
            Some(newest) if newest.is_good() => writeln!(out, "broke:     never"),
            Some(_) => writeln!(out, "broke:     it has failed from the start"),
        };
    };
    writeln!(out, "last good: {}", describe(last_good))?;
    let proof = if first_bad.regressed { "" } else { "; not proven worse, so it may be noise" };
    writeln!(out, "first bad: {}{proof}", describe(first_bad))?;
    if let Some(fixed) = fixed {
        writeln!(out, "fixed:     {}", describe(fixed))?;
    }
    let [good, bad] =
        [last_good, first_bad].map(|it| it.revision.commit.as_deref().map(cells::commit));
    match good.zip(bad) {
        Some((good, bad)) if good != bad => writeln!(out, "between:   git log -p {good}..{bad}"),
        _ => Ok(()),
    }
}

/// `3f9c2ab1 Shorten the prompt, passed 0/6`.
fn describe(point: &CasePoint) -> String {
    let name = match point.revision.commit {
        Some(_) => {
            format!("{} {}", cells::revision(&point.revision), cells::subject(&point.revision))
        }
        None => format!("the run {}", cells::text(&point.run_id, 255)),
    };
    format!("{}, passed {}/{}", name.trim_end(), point.passed, point.trials)
}

fn flakiness(flakiness: Flakiness) -> String {
    match flakiness {
        Flakiness { trials: 0, .. } => "unknown, as no code was tried twice".into(),
        Flakiness { odd: 0, trials } => {
            format!("no, in {trials} trials that repeated the same code")
        }
        Flakiness { odd, trials } => format!(
            "{odd} of {trials} trials ({}) went against the others of the same code",
            percent(flakiness.rate())
        ),
    }
}

impl View for FlakyView {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for SuiteFlakyCases { suite, flakiest } in &self.suites {
            let none = if flakiest.is_empty() { ": no flaky case" } else { "" };
            cells::heading(out, &format!("suite {}{none}", cells::suite(suite)))?;
            let row = |FlakyCase { id, flakiness }: &FlakyCase| {
                let counts = format!("{} of {}", flakiness.odd, flakiness.trials);
                [counts, percent(flakiness.rate()), cells::text(id, 200)]
            };
            let table =
                TextTable::new(["odd trials", "share", "case"], flakiest.iter().map(row).collect());
            cells::write_table(out, &table.with_words(&["case"]), [].into_iter())?;
        }
        match self.suites.is_empty() {
            true => writeln!(out, "{}", cells::EMPTY),
            false => writeln!(
                out,
                "An odd trial went against the others of the same code, in the last {FLAKY_RUNS} runs."
            ),
        }
    }
}
