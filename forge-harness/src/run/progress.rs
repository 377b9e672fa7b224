//! Shows a run's progress.

use std::time::{Duration, Instant};

use console::Term;
use forge_harness_store::escape;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A run that is over sooner than this shows no progress.
const FIRST_BAR: Duration = Duration::from_millis(200);
const BETWEEN_LINES: Duration = Duration::from_secs(15);
const TRIALS: &str = "{prefix:>12} [{bar:30}] {pos}/{len} trials, {elapsed}";
const BUILD: &str = "        base {elapsed}, {wide_msg}";

/// A bar on a terminal, and a plain line now and then elsewhere.
pub struct ProgressDisplay {
    terminal: Term,
    start: Instant,
    view: ProgressView,
}

enum ProgressView {
    Bar(Option<ProgressBar>),
    /// On a terminal, while the base is built.
    Spinner(ProgressBar),
    Lines {
        last: Instant,
    },
}

impl ProgressDisplay {
    pub fn new(terminal: Term) -> Self {
        let start = Instant::now();
        let view = if terminal.is_term() {
            ProgressView::Bar(None)
        } else {
            ProgressView::Lines { last: start }
        };
        Self { terminal, start, view }
    }

    /// Prints a line above the bar.
    pub fn println(&self, line: impl std::fmt::Display) {
        let print = || drop(self.terminal.write_line(&line.to_string()));
        match &self.view {
            ProgressView::Bar(Some(bar)) | ProgressView::Spinner(bar) => bar.suspend(print),
            _ => print(),
        }
    }

    /// Shows what the base's build does now.
    pub fn show_build(&mut self, activity: &str) {
        let activity = escape::line(activity);
        match &mut self.view {
            ProgressView::Bar(_) => {
                self.view = ProgressView::Spinner(new_bar(self.terminal.clone(), BUILD));
            }
            ProgressView::Spinner(spinner) => spinner.set_message(activity.into_owned()),
            ProgressView::Lines { last } if last.elapsed() >= BETWEEN_LINES => {
                *last = Instant::now();
                self.println(format!("building the base: {activity}"));
            }
            ProgressView::Lines { .. } => {}
        }
    }

    /// Updates the display. `planned` grows as the gate asks for more trials.
    pub fn show(&mut self, activity: &'static str, done: usize, planned: usize) {
        match &mut self.view {
            ProgressView::Bar(bar) if self.start.elapsed() >= FIRST_BAR => {
                let bar = bar.get_or_insert_with(|| new_bar(self.terminal.clone(), TRIALS));
                bar.update(|state| {
                    state.set_len(planned as u64);
                    state.set_pos(done as u64);
                });
                bar.set_prefix(activity);
            }
            ProgressView::Lines { last } if last.elapsed() >= BETWEEN_LINES => {
                *last = Instant::now();
                let elapsed = Duration::from_secs(self.start.elapsed().as_secs());
                let elapsed = humantime::format_duration(elapsed);
                self.println(format!("{activity}: {done} of {planned} trials after {elapsed}"));
            }
            ProgressView::Spinner(_) => self.view = ProgressView::Bar(None),
            ProgressView::Bar(_) | ProgressView::Lines { .. } => {}
        }
    }
}

/// The bar clears itself when it is dropped.
fn new_bar(terminal: Term, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template);
    ProgressBar::with_draw_target(None, ProgressDrawTarget::term(terminal, 10))
        .with_style(style.expect("the template is valid").progress_chars("=> "))
}
