//! Runs the trials that a [`Bisection`] asks for, and keeps each revision's results.

use anyhow::{Result, ensure};
use forge_harness_gate::{
    Side, TrialId,
    bisect::{Bisection, Step},
};
use forge_harness_store::{
    escape,
    journal::{Outcome, Stop},
};
use serde::Serialize;

use super::history::Revision;
use crate::{
    driver::{Batch, Sampler},
    exit::say,
};

/// How the case did at one revision.
#[derive(Clone, Serialize)]
pub struct Evidence {
    #[serde(flatten)]
    pub revision: Revision,
    pub scores: Vec<f64>,
    pub passed: usize,
    /// How many trials ended in an error. They have no score.
    pub errors: usize,
    /// The last of those errors.
    pub error: Option<String>,
    /// Whether it could not be measured, and was left out of the search.
    pub skipped: bool,
}

#[derive(Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Finding {
    /// The score fell from a revision to its child.
    Commit { before: Evidence, after: Evidence },
    /// It fell at one of the `suspects`, of which `after` is the last.
    Range { before: Evidence, after: Evidence, suspects: Vec<Revision> },
    /// No revision that was tried is shown to do better than `bad`.
    NoFall { bad: Evidence },
    /// Too little could be measured to tell.
    Unmeasured,
}

pub struct Search<'a> {
    sampler: &'a mut Sampler,
    /// The case's position in the suite.
    case: usize,
    /// In the order in which they were first tried.
    tried: Vec<Evidence>,
    stopped: bool,
}

impl<'a> Search<'a> {
    pub fn new(sampler: &'a mut Sampler, case: usize) -> Self {
        Self { sampler, case, tried: Vec::new(), stopped: false }
    }

    /// Whether the budget is spent.
    pub fn is_stopped(&self) -> bool {
        self.stopped
    }

    pub fn into_evidence(self) -> Vec<Evidence> {
        self.tried
    }

    /// Takes `bisection`, which is of these revisions, to its end.
    pub fn through(&mut self, line: &[Revision], mut bisection: Bisection) -> Result<Finding> {
        let fall = loop {
            match bisection.next() {
                Step::Fell { good, bad } => break Some((good, bad)),
                Step::NoFall => break None,
                Step::Run { .. } if self.stopped => break bisection.so_far(),
                Step::Run { revision, trials } => match self.run(&line[revision], trials)? {
                    Some(scores) => scores.iter().for_each(|&it| bisection.observe(revision, it)),
                    None => bisection.skip(revision),
                },
            }
        };
        let mut evidence = |at: usize| self.evidence(&line[at]).clone();
        if let Some((good, bad)) = fall {
            let (before, after) = (evidence(good), evidence(bad));
            return Ok(match &line[good + 1..=bad] {
                [_] => Finding::Commit { before, after },
                suspects => Finding::Range { before, after, suspects: suspects.into() },
            });
        }
        let bad = evidence(line.len() - 1);
        let is_measured = |it: &&Evidence| !it.skipped && line.contains(&it.revision);
        let is_compared = self.tried.iter().filter(is_measured).count() > 1
            || bad.scores.iter().all(|&score| score >= 1.0);
        Ok(if is_compared && !bad.skipped && !self.stopped {
            Finding::NoFall { bad }
        } else {
            Finding::Unmeasured
        })
    }

    fn evidence(&mut self, revision: &Revision) -> &mut Evidence {
        let at = self.tried.iter().position(|it| it.revision == *revision).unwrap_or_else(|| {
            let (revision, scores) = (revision.clone(), Vec::new());
            self.tried.push(Evidence {
                revision,
                scores,
                passed: 0,
                errors: 0,
                error: None,
                skipped: false,
            });
            self.tried.len() - 1
        });
        &mut self.tried[at]
    }

    /// The scores of `count` more trials, less those that end in an error. `None` if the revision
    /// can't be measured.
    fn run(&mut self, revision: &Revision, count: usize) -> Result<Option<Vec<f64>>> {
        let base = revision.commit.as_deref().filter(|_| !revision.is_checked_out);
        let side = if base.is_some() { Side::Baseline } else { Side::Candidate };
        let mut evidence = self.evidence(revision).clone();
        let (case, known) = (self.case, evidence.scores.len());
        let numbers = (known + evidence.errors..).take(count);
        let trials: Vec<_> = numbers.map(|it| TrialId { case, side, number: it as u32 }).collect();
        let batch = self.sampler.run(&trials, base, |trial| {
            evidence.passed += usize::from(trial.outcome == Outcome::Pass);
            match trial.stop {
                Some(Stop::Error { why, .. }) => {
                    (evidence.errors, evidence.error) = (evidence.errors + 1, Some(why));
                }
                _ => evidence.scores.extend(trial.score),
            }
        })?;
        // An old commit may well stop a run, as by calling a model that is gone.
        ensure!(batch != Batch::Stopped || base.is_some(), "the suite stopped early");
        if batch == Batch::Stopped {
            evidence.error.get_or_insert("the suite stopped early".into());
        }
        self.stopped |= batch == Batch::BudgetSpent;
        let scores = evidence.scores[known..].to_vec();
        let mostly_errs = scores.is_empty() || evidence.errors > evidence.scores.len();
        evidence.skipped = !self.stopped && (batch == Batch::Stopped || mostly_errs);
        let subject = escape::clip(&revision.subject, 60);
        say(&format!("{} {subject}: {}", revision.short(), evidence.summary()));
        let scores = (!evidence.skipped).then_some(scores);
        *self.evidence(revision) = evidence;
        Ok(scores)
    }
}

impl Evidence {
    /// Such as `passed 3 of 8`, with the mean score where that says more.
    pub fn summary(&self) -> String {
        let error = self.error.as_deref().unwrap_or_default();
        let error = Vec::from_iter(error.split_whitespace()).join(" ");
        let error = escape::clip(&error, 200);
        if self.skipped {
            return format!("skipped: {error}");
        }
        let (trials, sum) = (self.scores.len(), self.scores.iter().sum::<f64>());
        let mut text = format!("passed {} of {trials}", self.passed);
        if sum != self.passed as f64 {
            text += &format!(", score {:.3}", sum / trials as f64);
        }
        if self.errors > 0 {
            text += &format!("; {} more ended in an error: {error}", self.errors);
        }
        text
    }
}
