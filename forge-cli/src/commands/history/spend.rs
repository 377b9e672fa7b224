//! What was spent.

use std::io::{self, Write};

use anyhow::Result;
use console::Style;
use forge_harness_cli::store::{SpendDay, Spent};
use forge_harness_store::report::tables::Table;
use serde::Serialize;

use super::{Question, View, cells};

#[derive(Serialize)]
pub struct Spend {
    /// Oldest first.
    days: Vec<SpendDay>,
    /// Of all days, shown or not.
    total: Total,
}

#[derive(Default, Serialize)]
struct Total {
    days: i64,
    runs: Spent,
    loops: Spent,
}

pub async fn ask(question: &Question) -> Result<Spend> {
    let (mut days, mut total) = (question.store.spend(&question.filter).await?, Total::default());
    for day in &days {
        total.days += 1;
        total.runs += day.runs;
        total.loops += day.loops;
    }
    days.drain(..days.len().saturating_sub(question.limit));
    Ok(Spend { days, total })
}

impl View for Spend {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.days.is_empty() {
            return writeln!(out, "nothing was spent: the harness has seen no model call");
        }
        let row = |name, runs: Spent, loops: Spent| {
            let mut all = runs;
            all += loops;
            let [calls, tokens, of_loops] = [all.calls, all.tokens, loops.calls].map(cells::count);
            [name, calls, tokens, cells::dollars(all), of_loops, cells::dollars(loops)]
        };
        let Total { days, runs, loops } = self.total;
        let total = row(format!("all, {}", cells::some(days, "day")), runs, loops);
        let rows = self.days.iter().map(|it| row(cells::day(it.day), it.runs, it.loops));
        let header = ["day (UTC)", "calls", "tokens", "cost", "loops' calls", "loops' cost"];
        let styles = self.days.iter().map(|_| Style::new()).chain([Style::new().bold()]);
        cells::table(out, &Table::new(header, rows.chain([total]).collect()), styles)?;
        match runs.unpriced_calls + loops.unpriced_calls {
            0 => Ok(()),
            calls => {
                let calls = cells::some(calls, "call");
                writeln!(
                    out,
                    "{calls} had no price; `[prices]` in forge.toml gives later ones theirs"
                )
            }
        }
    }
}
