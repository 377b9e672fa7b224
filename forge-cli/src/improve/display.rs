//! The text of a loop: its progress, its commit messages and its summary.

use std::{fmt::Display, path::Path, time::Duration};

use forge_harness_gate::{Decision, Policy, proposal::ProposalGate};
use forge_harness_store::{
    escape,
    loops::{CommitScores, History, Iteration, IterationResult, Spending},
};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::exit::say;

/// For estimates: how many trials a probe usually takes.
const PROBE_TRIALS: usize = 5;
/// For estimates: how many trials of each visible case a promotion usually takes.
const GATE_TRIALS: usize = 5;

/// The terminal's last line, which shows the current step and the cost so far.
pub struct StatusLine(ProgressBar);

impl StatusLine {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {prefix} | {wide_msg}");
        let bar = ProgressBar::new_spinner().with_style(style.expect("the template is fixed"));
        bar.enable_steady_tick(Duration::from_millis(120));
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn show(&self, iteration: usize, step: &str, spending: &Spending) {
        self.0.set_prefix(format!("iteration {iteration}: {step}"));
        self.0.set_message(cost(spending));
    }

    /// Prints a line above it.
    pub fn say(&self, line: &str) {
        self.0.suspend(|| say(line));
    }
}

pub fn estimate(gate: &ProposalGate, policy: &Policy, iterations: usize) -> String {
    let (visible, held_out) = (gate.visible.len(), gate.held_out.len());
    let recording = (visible + held_out) * policy.record_trials as usize;
    format!(
        "estimate: {visible} visible and {held_out} held-out cases; up to {recording} trials to \
         record the start, about {} for {iterations} proposals, and {} more for each commit",
        trials_per_proposal(gate) * iterations,
        visible * GATE_TRIALS + recording
    )
}

fn trials_per_proposal(gate: &ProposalGate) -> usize {
    if gate.trades() { gate.visible.len() * GATE_TRIALS } else { PROBE_TRIALS }
}

/// The start's scores, and the estimate in calls and dollars now that a trial's cost is known.
pub fn recorded(history: &History, gate: &ProposalGate, spending: &Spending) -> String {
    let scores = history.start_scores.map(visible_and_held_out).unwrap_or_default();
    let left = history.limits.max_iterations().saturating_sub(history.iterations.len());
    let scale = (left * trials_per_proposal(gate)) as f64 / spending.trials.max(1) as f64;
    let (calls, dollars) = (spending.spend.calls as f64 * scale, spending.spend.dollars * scale);
    let dollars = if dollars > 0.0 { format!(" and ${dollars:.2}") } else { String::new() };
    format!(
        "start: {scores}; spent {}; trying {left} proposals takes about {calls:.0} calls{dollars}, \
         commits aside",
        cost(spending)
    )
}

pub fn iteration(number: usize, of: usize, iteration: &Iteration) -> String {
    let result = match &iteration.fate {
        IterationResult::Committed { commit, scores, needs_review } => {
            let flag = if *needs_review { "; it has regressions, so review it" } else { "" };
            format!("committed {commit:.10}: {}{flag}", visible_and_held_out(*scores))
        }
        IterationResult::Reverted { commit } => format!("reverted {commit:.10}"),
        IterationResult::Discarded { reason } | IterationResult::Refused { reason } => {
            format!("discarded: {reason}")
        }
    };
    format!("{number}/{of} {result}")
}

/// The message of the commit that the next iteration of `history` makes.
pub fn commit_message(
    spec: &Path,
    history: &History,
    proposer: impl Display,
    decision: &Decision,
    [before, after]: [CommitScores; 2],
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

pub fn summary(
    history: &History,
    diff: &str,
    spending: &Spending,
    folder: &Path,
    why: &str,
) -> String {
    let is_committed = |it: &&Iteration| matches!(it.fate, IterationResult::Committed { .. });
    let committed = history.iterations.iter().filter(is_committed).count();
    let discarded = history.iterations.len() - committed;
    let mut lines: Vec<_> = diff.lines().map(|line| escape::line(line).into_owned()).collect();
    lines.push(format!("\n{committed} committed, {discarded} discarded"));
    let scores = history.start_scores.zip(history.after(history.held).1);
    lines.extend(scores.map(|(before, after)| gains(before, after)));
    lines.push(format!("cost:     {}", cost(spending)));
    lines.push(format!("stopped:  {}", escape::line(why)));
    lines.push(format!("history:  {}", folder.display()));
    lines.push(format!("branch:   {}", history.branch));
    if committed > 0 {
        lines.push(format!("take it:  git merge {}", escape::shell_word(&history.branch)));
    }
    lines.join("\n")
}

fn gains(before: CommitScores, after: CommitScores) -> String {
    let held_out = before.held_out.zip(after.held_out).map(|(from, to)| change(from, to));
    let held_out = held_out.as_deref().unwrap_or("no case");
    format!("visible:  {}\nheld out: {held_out}", change(before.visible, after.visible))
}

fn visible_and_held_out(scores: CommitScores) -> String {
    let held_out = scores.held_out.map(|score| format!(", held out {}", percent(score)));
    format!("visible {}{}", percent(scores.visible), held_out.unwrap_or_default())
}

pub fn change(before: f64, after: f64) -> String {
    format!("{} to {} ({:+.1} points)", percent(before), percent(after), (after - before) * 100.0)
}

fn percent(score: f64) -> String {
    format!("{:.1}%", score * 100.0)
}

pub fn cost(Spending { spend, trials, time, .. }: &Spending) -> String {
    let mut parts = vec![format!("{trials} trials"), format!("{} calls", spend.calls)];
    parts.extend((spend.tokens > 0).then(|| format!("{} tokens", spend.tokens)));
    parts.extend((spend.dollars > 0.0).then(|| format!("${:.4}", spend.dollars)));
    parts.extend((spend.unpriced_calls > 0).then(|| format!("{} unpriced", spend.unpriced_calls)));
    parts.push(humantime::format_duration(Duration::from_secs(time.as_secs())).to_string());
    parts.join(", ")
}
