//! What was spent.

use std::io::{self, Write};

use anyhow::Result;
use console::Style;
use forge_harness_store::view::table::TextTable;
use forge_harness_team::database::spend::{self, SpendDay, SpendTotals};
use serde::Serialize;

use super::{HistoryQuery, View, cells};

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

pub async fn load(query: &HistoryQuery) -> Result<SpendView> {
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
