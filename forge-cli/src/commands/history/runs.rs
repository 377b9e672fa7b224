//! The views of runs: their score over commits, the list of them all, and what was spent.

use std::io::{self, Write};

use anyhow::Result;
use console::Style;
use forge_harness_gate::Verdict;
use forge_harness_store::view::table::{TextTable, dollars, percent, seconds};
use forge_harness_team::{
    database::{
        flaky::{self, FlakyCase},
        runs::{self, RunRow},
        spend::{self, SpendDay, SpendTotals},
        suites::SuiteRow,
        trend::{self, Point},
    },
    upload::RunKind,
};
use serde::Serialize;

use super::{HistoryQuery, View, cells};

const NAMED_FLAKY: usize = 3;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

#[derive(Serialize)]
pub struct ScoresView {
    suites: Vec<SuiteTrend>,
}

#[derive(Serialize)]
struct SuiteTrend {
    suite: SuiteRow,
    /// Oldest first.
    points: Vec<Point>,
    flakiest: Vec<FlakyCase>,
    /// The newest run, if it counts for no point.
    #[serde(skip)]
    uncounted: Option<RunRow>,
}

pub async fn load_scores(query: &HistoryQuery) -> Result<ScoresView> {
    let (db, branch, mut suites) = (&query.db, query.branch(), Vec::new());
    for suite in query.suites.iter().cloned() {
        let points = trend::points(db, suite.key, branch, query.limit).await?;
        let newest = runs::list(db, &suite.filter(branch), None, 1).await?.pop();
        let Some(newest) = newest else { continue };
        let uncounted = why_uncounted(&newest).is_some().then_some(newest);
        let flakiest = flaky::flakiest(db, suite.key, branch, NAMED_FLAKY).await?;
        suites.push(SuiteTrend { suite, points, flakiest, uncounted });
    }
    Ok(ScoresView { suites })
}

impl View for ScoresView {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        self.suites.iter().try_for_each(|trend| trend.write(out))?;
        if self.suites.is_empty() { writeln!(out, "{}", cells::EMPTY) } else { Ok(()) }
    }
}

impl SuiteTrend {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let summary = match &self.points[..] {
            [] => "no score yet".into(),
            [only] => percent(Some(only.score)),
            [first, .., last] => {
                let [from, to] = [first, last].map(|point| percent(Some(point.score)));
                format!("{from} {} {to}", sparkline(&self.points))
            }
        };
        cells::heading(out, &format!("suite {}: {summary}", cells::suite(&self.suite)))?;
        let styles = self.points.iter().map(|point| cells::style(point.last.verdict));
        cells::write_table(out, &self.table(), styles)?;

        let mut notes = Vec::new();
        for (index, FlakyCase { id, flakiness }) in self.flakiest.iter().enumerate() {
            let (id, odd, trials) = (cells::text(id, 100), flakiness.odd, flakiness.trials);
            let label = if index == 0 { "flakiest:" } else { "     and:" };
            notes.push(format!("{label} {id}, {odd} of {trials} trials odd"));
        }
        if let Some(why) = self.uncounted.as_ref().and_then(why_uncounted) {
            notes.push(format!("left out: the newest run, which was {why}; --runs lists all"));
        }
        if notes.is_empty() { Ok(()) } else { writeln!(out, "{}\n", notes.join("\n")) }
    }

    fn table(&self) -> TextTable {
        let first = self.points.first().map(|point| &point.last.revision.branch);
        let is_one_branch = self.points.iter().all(|it| Some(&it.last.revision.branch) == first);
        let has_repeats = self.points.iter().any(|point| point.runs > 1);
        let row = |(index, point): (usize, &Point)| {
            let (run, revision) = (&point.last, &point.last.revision);
            [
                cells::minute(run.started),
                cells::revision(revision),
                if is_one_branch { String::new() } else { cells::branch(revision) },
                percent(Some(point.score)),
                change(&self.points[..index], point),
                format!("{}/{}", run.passed, run.cases),
                if has_repeats { point.runs.to_string() } else { String::new() },
                point.p95_latency.map(seconds).unwrap_or_default(),
                point.cost.map(dollars).unwrap_or_default(),
                run.verdict.to_string(),
                cells::subject(revision),
            ]
        };
        #[rustfmt::skip]
        let header = [
            "last run (UTC)", "commit", "branch", "score", "change", "passed", "runs", "p95 latency",
            "cost a case", "verdict", "",
        ];
        TextTable::new(header, self.points.iter().enumerate().map(row).collect())
            .with_words(&["commit", "branch", "verdict", ""])
    }
}

/// The change in percentage points since the previous commit of the same branch, or else of the
/// trunk, or else of any branch.
fn change(earlier: &[Point], point: &Point) -> String {
    let commits = || earlier.iter().filter(|it| !it.last.revision.dirty);
    let on_branch = commits().rfind(|it| it.last.revision.branch == point.last.revision.branch);
    let on_trunk = commits().rfind(|it| it.last.revision.is_on_trunk());
    let before = on_branch.or(on_trunk).or(commits().next_back()).or(earlier.last());
    let change = before.map(|before| (point.score - before.score) * 100.0);
    change.filter(|change| change.abs() >= 0.05).map(|it| format!("{it:+.1}")).unwrap_or_default()
}

fn sparkline(points: &[Point]) -> String {
    let scores = || points.iter().map(|point| point.score);
    let (low, high) = (scores().fold(1.0, f64::min), scores().fold(0.0, f64::max));
    // A wobble of a point or two must not look like a cliff.
    let (middle, span) = ((low + high) / 2.0, (high - low).max(0.1));
    let level = |score: f64| (((score - middle) / span + 0.5) * 7.0).round() as usize;
    scores().map(|score| BARS[level(score).min(7)]).collect()
}

#[derive(Serialize)]
pub struct RunsView {
    /// Oldest first.
    runs: Vec<RunRow>,
}

pub async fn load_all(query: &HistoryQuery) -> Result<RunsView> {
    let mut runs = runs::list(&query.db, &query.filter, None, query.limit).await?;
    runs.reverse();
    Ok(RunsView { runs })
}

/// Why a run does not count towards its commit's score, if it doesn't.
fn why_uncounted(run: &RunRow) -> Option<&'static str> {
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

#[derive(Serialize)]
pub struct SpendView {
    /// Oldest first.
    days: Vec<SpendDay>,
    /// The sum over all days, including those not shown.
    total: AllDays,
}

#[derive(Default, Serialize)]
struct AllDays {
    days: i64,
    runs: SpendTotals,
    loops: SpendTotals,
}

pub async fn load_spend(query: &HistoryQuery) -> Result<SpendView> {
    let (mut days, mut total) =
        (spend::by_day(&query.db, &query.filter).await?, AllDays::default());
    for day in &days {
        total.days += 1;
        total.runs += day.runs;
        total.loops += day.loops;
    }
    days.drain(..days.len().saturating_sub(query.limit));
    Ok(SpendView { days, total })
}

impl View for SpendView {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.days.is_empty() {
            return writeln!(out, "nothing was spent: the harness has seen no model call");
        }
        let row = |name, runs: SpendTotals, loops: SpendTotals| {
            let mut all = runs;
            all += loops;
            let [calls, tokens, of_loops] = [all.calls, all.tokens, loops.calls].map(cells::count);
            [name, calls, tokens, cells::dollars(all), of_loops, cells::dollars(loops)]
        };
        let AllDays { days, runs, loops } = self.total;
        let total = row(format!("all, {}", cells::plural(days, "day")), runs, loops);
        let rows = self.days.iter().map(|it| row(cells::day(it.day), it.runs, it.loops));
        let header = ["day (UTC)", "calls", "tokens", "cost", "loops' calls", "loops' cost"];
        let styles = self.days.iter().map(|_| Style::new()).chain([Style::new().bold()]);
        cells::write_table(out, &TextTable::new(header, rows.chain([total]).collect()), styles)?;
        match runs.unpriced_calls + loops.unpriced_calls {
            0 => Ok(()),
            calls => {
                let calls = cells::plural(calls, "call");
                writeln!(
                    out,
                    "{calls} had no price; `[prices]` in forge.toml gives later ones theirs"
                )
            }
        }
    }
}
