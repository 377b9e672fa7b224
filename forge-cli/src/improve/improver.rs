//! The loop: pick failures, ask for a proposal, test it, and commit or discard it.

use std::{borrow::Cow, collections::HashMap, fs};

use anyhow::{Context, Result, bail};
use forge_harness::plan::{self, Work};
use forge_harness_core::redact;
use forge_harness_gate::{
    Decision,
    proposal::{Discard, EarlierScores, ProposalGate, SpecScores, error_share},
};
use forge_harness_store::{
    loops::{
        CommitScores, FailedTrial, History, Iteration, IterationResult, PermanentError, files,
    },
    snapshot::Snapshot,
};
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use super::{
    branch, display,
    executor::{Executor, FileStamps},
    proposer::{Proposal, ProposalRequest, Proposer, TRUNCATED},
    rules::{EditRules, normalize, with_line_endings_of},
    trial_cache::TrialCache,
};

pub struct Improver {
    pub executor: Executor,
    pub gate: ProposalGate,
    pub proposer: Proposer,
    pub rules: EditRules,
    pub history: History,
}

#[derive(Serialize, Deserialize)]
struct ProposalFile {
    proposal: Proposal,
}

impl Improver {
    /// Runs the remaining iterations, and returns why it stopped. A limit ends it with an error.
    pub fn run(&mut self) -> Result<String> {
        let ended = self.run_iterations();
        self.executor.budget.update()?;
        self.save()?;
        ended
    }

    fn run_iterations(&mut self) -> Result<String> {
        self.history.reopen_unchecked();
        self.save()?;
        let start = self.record(0)?;
        let snapshot = self.check_against_snapshot()?;
        self.history.start_scores = Some(self.totals(&start));
        self.save()?;
        if self.history.spent.is_empty() {
            self.history.spent.push(self.executor.budget.spending.spend);
        }
        self.show_cases_to_rules()?;
        let Executor { status, budget, .. } = &self.executor;
        status.say(&display::recorded(&self.history, &self.gate, &budget.spending));
        let last = self.history.limits.max_iterations();
        let (mut head, mut current) = (0, start.clone());
        for number in self.history.iterations.len() + 1..=last {
            if head != self.history.head() {
                head = self.history.head();
                current = self.record(head)?;
            }
            let aims = self.gate.aims(&current, number - 1);
            if aims.is_empty() && !self.gate.trades() {
                return Ok("no visible case is left to fix".into());
            }
            let earlier =
                EarlierScores { current: &current, start: &start, snapshot: snapshot.as_ref() };
            let iteration = self.iterate(number, &aims, earlier)?;
            self.executor.status.say(&display::iteration(number, last, &iteration));
            self.history.push(iteration, self.executor.budget.spending.spend);
            self.save()?;
        }
        Ok(format!("all {last} iterations are done"))
    }

    /// Returns the scores of the committed snapshot, if there is one, and fails if the start is worse.
    /// Each commit replaces the snapshot, which would hide that regression.
    fn check_against_snapshot(&mut self) -> Result<Option<SpecScores>> {
        let suite = &self.executor.suite;
        let (file, shown) = (suite.worktree.root.join(&suite.snapshot), suite.snapshot.display());
        let Ok(text) = fs::read_to_string(file) else { return Ok(None) };
        let snapshot: Snapshot = text.parse().with_context(|| format!("can't read {shown}"))?;
        let cases = suite.description.cases.iter();
        let stored = cases.map(|case| Some(snapshot.cases.get(&case.id)?.stored()));
        let scores = SpecScores::of_snapshot(stored, snapshot.steady);
        if self.gate.is_below(&mut TrialCache::new(&mut self.executor, 0, 0), &scores)? {
            bail!(PermanentError::new(format!(
                "the agent is worse than {} already, which a new snapshot would hide; fix that, or \
                 accept it and record, and commit",
                self.executor.suite.snapshot.display()
            )));
        }
        Ok(Some(scores))
    }

    fn iterate(
        &mut self,
        number: usize,
        aims: &[usize],
        earlier: EarlierScores<'_>,
    ) -> Result<Iteration> {
        use IterationResult::{Discarded, Refused};
        let (head, cases) = (self.history.head(), &self.executor.suite.description.cases);
        let ids: Vec<_> = aims.iter().map(|&case| cases[case].id.to_string()).collect();
        let saved = fs::read_to_string(self.executor.folder.spec(head))?;
        let old = normalize(&saved);
        let ended = |diff, share, fate| Ok(Iteration { aims: ids.clone(), diff, share, fate });
        let new = match self.proposal(number, &old, &ids)? {
            Proposal::Spec(new) => normalize(&new),
            Proposal::Malformed(reason) => return ended(None, None, Discarded { reason }),
        };
        let diff = Some(TextDiff::from_lines(&old, &new).unified_diff().to_string());
        if let Err(rule) = self.rules.check(&old, &new) {
            return ended(diff, None, Refused { reason: rule.to_string() });
        }
        if new == old || self.history.iterations.iter().any(|earlier| earlier.diff == diff) {
            let reason = if new == old { "it changes nothing" } else { "it was tried before" };
            return ended(diff, None, Discarded { reason: reason.into() });
        }
        self.executor.folder.write_spec(number, with_line_endings_of(&saved, new))?;

        let gates = self.history.iterations.iter().filter(|it| it.share.is_some()).count();
        let (gate, current, mut share) = (&self.gate, earlier.current, None);
        let trials = &mut TrialCache::new(&mut self.executor, number, head);
        let mut test = || -> Result<_> {
            gate.probe(trials, current, aims)?;
            let decision = gate.gate(trials, current, *share.insert(error_share(gates)))?;
            gate.control(trials, current, aims)?;
            Ok((decision, gate.confirm(trials, earlier)?))
        };
        let result = match test() {
            Ok((mut decision, confirmed)) => {
                decision.needs_review |= confirmed.has_regressions;
                self.commit(number, &decision, [current, &confirmed.scores])?
            }
            Err(error) => self.discard(error.downcast()?)?,
        };
        ended(diff, share, result)
    }

    /// The proposal that was saved before the loop was resumed, or else a new one.
    fn proposal(&mut self, number: usize, spec: &str, aims: &[String]) -> Result<Proposal> {
        let folder = self.executor.folder.iteration(number);
        let path = folder.join(files::PROPOSAL);
        if let Some(ProposalFile { proposal }) = files::load(&path)? {
            return Ok(proposal);
        }
        let (failures, room) = (self.worst_trials(aims)?, self.rules.max_characters);
        let request = ProposalRequest::new(spec, room, failures, &self.history.iterations);
        self.executor.show(number, "propose");
        let before = FileStamps::of_all(&self.executor.suite);
        let proposal = self.proposer.ask(&request, &folder, &mut self.executor.budget)?;
        let proposal = match (before.any_change(&self.executor.suite), proposal) {
            (Some(file), _) => Proposal::Malformed(self.executor.undo_change(&file)?.to_string()),
            (_, Proposal::Spec(new)) if adds_a_key(spec, &new) => {
                Proposal::Malformed("it holds a key".into())
            }
            (_, Proposal::Malformed(why)) if why == TRUNCATED && self.repeats_last_reason(&why) => {
                bail!("two replies in a row were cut at the token limit; try another proposer")
            }
            (_, proposal) => proposal,
        };
        let file = ProposalFile { proposal };
        files::save(&path, &file)?;
        Ok(file.proposal)
    }

    /// The worst trial of each of these cases in the current spec's recording.
    fn worst_trials(&self, ids: &[String]) -> Result<Vec<FailedTrial>> {
        let mut worst = vec![(1.0, None); ids.len()];
        files::for_each_trial(self.executor.folder.recording(self.history.head()), |trial| {
            if let Some(case) = ids.iter().position(|id| **id == *trial.case)
                && let Some(score) = trial.score.filter(|&score| score < worst[case].0)
            {
                worst[case] = (score, Some(FailedTrial::of(&trial)));
            }
        })?;
        Ok(worst.into_iter().filter_map(|(_, failure)| failure).collect())
    }

    /// The result of a proposal that lost. Fails if the reason makes further proposals pointless.
    fn discard(&self, why: Discard) -> Result<IterationResult> {
        let reason = why.to_string();
        match why {
            // One spec may cause errors, but two in a row point to an outage.
            Discard::Unmeasured if self.repeats_last_reason(&reason) => {
                bail!("two proposals in a row could not be measured: {}", self.executor.last_error)
            }
            Discard::Drift => bail!(PermanentError::new(format!(
                "{reason}, such as the model or a file that git does not track; start a new loop"
            ))),
            _ => Ok(IterationResult::Discarded { reason }),
        }
    }

    fn repeats_last_reason(&self, why: &str) -> bool {
        let last = self.history.iterations.last().map(|it| &it.fate);
        matches!(last, Some(IterationResult::Discarded { reason }) if reason == why)
    }

    /// Commits an iteration's spec, with a snapshot of its recording.
    fn commit(
        &self,
        number: usize,
        decision: &Decision,
        before_and_after: [&SpecScores; 2],
    ) -> Result<IterationResult> {
        let (Executor { suite, folder, .. }, history) = (&self.executor, &self.history);
        let own = folder.iteration(number);
        suite.run(Work::Snapshot { journals: folder.recording(number) }, &own, None)?;
        let (totals, proposer) = (before_and_after.map(|it| self.totals(it)), &self.proposer);
        let message = display::commit_message(&suite.spec, history, proposer, decision, totals);
        let (spec, snapshot) = (folder.spec(number), own.join(plan::SNAPSHOT));
        let files = [(&*suite.spec, &*spec), (&*suite.snapshot, &*snapshot)];
        let (git, parent) = (suite.worktree.git(), history.after(number).0);
        let commit = branch::commit(&git, parent, &files, &message, &own.join("index"))?;
        let needs_review = decision.needs_review;
        Ok(IterationResult::Committed { commit, scores: totals[1], needs_review })
    }

    /// Saves the history first, so that the branch never has a commit that the history lacks.
    fn save(&self) -> Result<()> {
        self.history.save(&self.executor.folder.0)?;
        branch::update(&self.executor.suite.worktree.git(), &self.history)?;
        (self.executor.checkpoint)()
    }

    /// Records an iteration's spec on every case, or reads its recording back.
    fn record(&mut self, iteration: usize) -> Result<SpecScores> {
        let trials = &mut TrialCache::new(&mut self.executor, iteration, 0);
        self.gate.record(trials, &self.gate.all())?.with_context(|| self.executor.unmeasured())
    }

    fn totals(&self, scores: &SpecScores) -> CommitScores {
        let visible = self.gate.score(scores, &self.gate.visible).unwrap_or(0.0);
        CommitScores { visible, held_out: self.gate.score(scores, &self.gate.held_out) }
    }

    /// Lets the rules know every case's inputs and answers, so that they can refuse a copy.
    fn show_cases_to_rules(&mut self) -> Result<()> {
        let suite = &self.executor.suite.description;
        let rows: HashMap<_, _> = suite.cases.iter().map(|it| &it.id).zip(&suite.rows).collect();
        Ok(files::for_each_trial(self.executor.folder.recording(0), |trial| {
            if let Some(row) = rows.get(&trial.case) {
                self.rules.add_trial(&trial, row);
            }
        })?)
    }
}

/// Specs are committed and pushed, and a proposer that is a command can read the environment.
fn adds_a_key(old: &str, new: &str) -> bool {
    new.lines().any(|line| matches!(redact(line), Cow::Owned(_)) && !old.contains(line))
}
