//! What a loop says: as it goes, in its commits, and at its end.

use std::{
    io::{self, Write},
    path::Path,
    time::Duration,
};

use forge_harness_gate::{Decision, Policy};
use forge_harness_store::{loops::Spending as Ledger, report::inert};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Fate, History, Iteration, Scores, climb::ITERATIONS, referee::Referee};

/// The usual trials of a probe, and of a gate that promotes for each visible case.
const PROBE_TRIALS: usize = 5;
const GATE_TRIALS: usize = 5;

/// A line that a terminal shows below all others: what is going on, and what was spent.
pub struct Live(ProgressBar);

impl Live {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix} | {wide_msg}");
        let bar = ProgressBar::new_spinner().with_style(style.expect("the template is fixed"));
        bar.enable_steady_tick(Duration::from_millis(120));
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn doing(&self, iteration: usize, step: &str) {
        self.0.set_prefix(format!("iteration {iteration}: {step}"));
    }

    pub fn spent(&self, ledger: &Ledger) {
        self.0.set_message(cost(ledger));
    }

    pub fn say(&self, line: &str) {
        self.0.suspend(|| say(line));
    }
}

/// Nobody reading is no reason to stop.
pub fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{}", inert::line(line));
}

pub fn estimate(referee: &Referee, policy: &Policy, iterations: usize) -> String {
    let (visible, held_out) = (referee.visible.len(), referee.held_out.len());
    let recording = (visible + held_out) * policy.record_trials as usize;
    let gate = visible * GATE_TRIALS;
    let each = if referee.trades() { gate } else { PROBE_TRIALS };
    format!(
        "estimate: {visible} visible and {held_out} held-out cases; up to {recording} trials to \
         record the start, about {} for {iterations} proposals, and {} more for each commit",
        each * iterations,
        gate + recording
    )
}

/// The start's scores, and the estimate in calls and dollars now that a trial's cost is known.
pub fn recorded(history: &History, referee: &Referee, ledger: &Ledger) -> String {
    let scores = history.start_scores.map(both).unwrap_or_default();
    let left =
        (history.limits.iterations.unwrap_or(ITERATIONS)).saturating_sub(history.iterations.len());
    let each = if referee.trades() { referee.visible.len() * GATE_TRIALS } else { PROBE_TRIALS };
    let scale = (left * each) as f64 / ledger.trials.max(1) as f64;
    let (calls, dollars) = (ledger.spend.calls as f64 * scale, ledger.spend.dollars * scale);
    let dollars = if dollars > 0.0 { format!(" and ${dollars:.2}") } else { String::new() };
    format!(
        "start: {scores}; spent {}; trying {left} proposals takes about {calls:.0} calls{dollars}, \
         commits aside",
        cost(ledger)
    )
}

pub fn iteration(number: usize, of: usize, iteration: &Iteration) -> String {
    let fate = match &iteration.fate {
        Fate::Committed { commit, scores, needs_review } => {
            let flag = if *needs_review { "; it has regressions, so review it" } else { "" };
            format!("committed {commit:.10}: {}{flag}", both(*scores))
        }
        Fate::Reverted { commit } => format!("reverted {commit:.10}"),
        Fate::Discarded { reason } | Fate::Refused { reason } => format!("discarded: {reason}"),
    };
    format!("{number}/{of} {fate}")
}

/// The message of the commit that the next iteration of `history` makes.
pub fn message(
    spec: &Path,
    history: &History,
    proposer: &str,
    decision: &Decision,
    [before, after]: [Scores; 2],
) -> String {
    let (from, to, spec) = (percent(before.visible), percent(after.visible), spec.display());
    let mut lines = vec![format!("Improve {spec}: {from} to {to}\n"), gains(before, after)];
    lines.extend(decision.difference.map(|by| format!("gate:     {}, {by}", decision.verdict)));
    if decision.needs_review {
        lines.push("review:   it was promoted with regressions".into());
    }
    lines.push(format!("proposer: {proposer}"));
    lines.push(format!("run:      {}, iteration {}", history.id, history.iterations.len() + 1));
    lines.join("\n")
}

pub fn summary(history: &History, diff: &str, ledger: &Ledger, folder: &Path, why: &str) -> String {
    let is_committed = |it: &&Iteration| matches!(it.fate, Fate::Committed { .. });
    let committed = history.iterations.iter().filter(is_committed).count();
    let discarded = history.iterations.len() - committed;
    let mut lines: Vec<_> = diff.lines().map(|line| inert::line(line).into_owned()).collect();
    lines.push(format!("\n{committed} committed, {discarded} discarded"));
    let scores = history.start_scores.zip(history.after(history.held).1);
    lines.extend(scores.map(|(before, after)| gains(before, after)));
    lines.push(format!("cost:     {}", cost(ledger)));
    lines.push(format!("stopped:  {}", inert::line(why)));
    lines.push(format!("history:  {}", folder.display()));
    lines.push(format!("branch:   {}", history.branch));
    if committed > 0 {
        lines.push(format!("take it:  git merge {}", inert::shell_word(&history.branch)));
    }
    lines.join("\n")
}

fn gains(before: Scores, after: Scores) -> String {
    let held_out = before.held_out.zip(after.held_out).map(|(from, to)| change(from, to));
    let held_out = held_out.as_deref().unwrap_or("no case");
    format!("visible:  {}\nheld out: {held_out}", change(before.visible, after.visible))
}

fn both(scores: Scores) -> String {
    let held_out = scores.held_out.map(|score| format!(", held out {}", percent(score)));
    format!("visible {}{}", percent(scores.visible), held_out.unwrap_or_default())
}

pub fn change(before: f64, after: f64) -> String {
    format!("{} to {} ({:+.1} points)", percent(before), percent(after), (after - before) * 100.0)
}

fn percent(score: f64) -> String {
    format!("{:.1}%", score * 100.0)
}

pub fn cost(Ledger { spend, trials, time, .. }: &Ledger) -> String {
    let mut parts = vec![format!("{trials} trials"), format!("{} calls", spend.calls)];
    parts.extend((spend.tokens > 0).then(|| format!("{} tokens", spend.tokens)));
    parts.extend((spend.dollars > 0.0).then(|| format!("${:.4}", spend.dollars)));
    parts.extend((spend.unpriced_calls > 0).then(|| format!("{} unpriced", spend.unpriced_calls)));
    parts.push(humantime::format_duration(Duration::from_secs(time.as_secs())).to_string());
    parts.join(", ")
}
