//! The loop: diagnose, ask, try, then commit or discard.

use std::{borrow::Cow, collections::HashMap, fs};

use anyhow::{Context, Result, bail};
use forge_harness::plan::{self, Work};
use forge_harness_core::{redact, whole_file};
use forge_harness_gate::Decision;
use similar::TextDiff;

use super::{
    Failure, Fate, History, Iteration, Lasting, Request, Scores, display,
    guard::{Guard, plain, styled},
    history,
    lab::{self, Lab},
    proposer::{CUT, Proposal, Proposer},
    referee::{Confirmed, Earlier, Loss, Recording, Referee, share},
    watch::Stamps,
};

pub const ITERATIONS: usize = 10;
pub const PROPOSAL: &str = "proposal.json";

pub struct Climb {
    pub lab: Lab,
    pub referee: Referee,
    pub proposer: Proposer,
    pub guard: Guard,
    pub history: History,
}

impl Climb {
    /// Runs to the end, which it describes, or to an error, such as a limit.
    pub fn run(&mut self) -> Result<String> {
        let climbed = self.climb();
        self.lab.settle()?;
        self.publish()?;
        climbed
    }

    fn climb(&mut self) -> Result<String> {
        self.history.reopen_unchecked();
        self.publish()?;
        let start = self.recording(0)?;
        let snapshot = self.committed_snapshot()?;
        self.history.start_scores = Some(self.scores(&start));
        self.publish()?;
        if self.history.spent.is_empty() {
            self.history.spent.push(self.lab.ledger.spend);
        }
        self.learn()?;
        let most = self.history.limits.iterations.unwrap_or(ITERATIONS);
        self.lab.live.say(&display::recorded(&self.history, &self.referee, &self.lab.ledger));
        let mut current = (0, start.clone());
        for number in self.history.iterations.len() + 1..=most {
            let head = self.history.head();
            if current.0 != head {
                current = (head, self.recording(head)?);
            }
            let aims = self.referee.aims(&current.1, number - 1);
            if aims.is_empty() && !self.referee.trades() {
                return Ok("no visible case is left to fix".into());
            }
            let earlier =
                Earlier { current: &current.1, start: &start, snapshot: snapshot.as_ref() };
            let iteration = self.iterate(number, &aims, earlier)?;
            self.lab.live.say(&display::iteration(number, most, &iteration));
            self.history.push(iteration, self.lab.ledger.spend);
            self.publish()?;
        }
        Ok(format!("all {most} iterations are done"))
    }

    /// Its scores, if there is one. Each commit replaces it, which must not hide what the start has
    /// already lost.
    fn committed_snapshot(&mut self) -> Result<Option<Recording>> {
        let path = self.lab.site.snapshot.clone();
        let Ok(text) = fs::read_to_string(self.lab.site.tree.join(&path)) else { return Ok(None) };
        let snapshot = text.parse().with_context(|| format!("can't read {}", path.display()))?;
        let snapshot = self.referee.recorded_in(&snapshot);
        if self.referee.is_below(&mut self.lab.bench(0, 0), &snapshot)? {
            bail!(Lasting::from(format!(
                "the agent is worse than {} already, which a new snapshot would hide; fix that, or \
                 accept it and record, and commit",
                path.display()
            )));
        }
        Ok(Some(snapshot))
    }

    fn iterate(
        &mut self,
        number: usize,
        aims: &[usize],
        earlier: Earlier<'_>,
    ) -> Result<Iteration> {
        let (head, cases) = (self.history.head(), &self.lab.site.description.cases);
        let ids: Vec<_> = aims.iter().map(|&case| cases[case].id.to_string()).collect();
        let saved = fs::read_to_string(self.lab.spec(head))?;
        let old = plain(&saved);
        let proposal = self.proposal(number, &old, &ids)?;
        let ended = |diff, share, fate| Ok(Iteration { aims: ids.clone(), diff, share, fate });
        let new = match proposal {
            Proposal::Spec(new) => plain(&new),
            Proposal::Malformed(reason) => return ended(None, None, Fate::Discarded { reason }),
        };
        let diff = Some(TextDiff::from_lines(&old, &new).unified_diff().to_string());
        if let Err(refusal) = self.guard.check(&old, &new) {
            return ended(diff, None, Fate::Refused { reason: refusal.to_string() });
        }
        if new == old || self.history.iterations.iter().any(|earlier| earlier.diff == diff) {
            let reason = if new == old { "it changes nothing" } else { "it was tried before" };
            return ended(diff, None, Fate::Discarded { reason: reason.into() });
        }
        whole_file::write(self.lab.spec(number), styled(new, &saved))?;

        let gates = self.history.iterations.iter().filter(|it| it.share.is_some()).count();
        let (referee, bench, mut spent) = (&self.referee, &mut self.lab.bench(number, head), None);
        let current = earlier.current;
        let mut contest = || -> Result<_> {
            referee.probe(bench, current, aims)??;
            let decision = referee.gate(bench, current, *spent.insert(share(gates)))??;
            referee.control(bench, current, aims)??;
            Ok((decision, referee.confirm(bench, earlier)??))
        };
        let fate = match contest() {
            Ok((mut decision, Confirmed { recording, has_regressions })) => {
                decision.needs_review |= has_regressions;
                self.commit(number, &decision, [current, &recording])?
            }
            Err(error) => self.discard(error.downcast()?)?,
        };
        ended(diff, spent, fate)
    }

    /// The proposal of an earlier start, or a new one.
    fn proposal(&mut self, number: usize, spec: &str, aims: &[String]) -> Result<Proposal> {
        let folder = self.lab.of(number);
        let file = folder.join(PROPOSAL);
        if let Some(proposal) = history::load::<Saved>(&file)? {
            return Ok(proposal.proposal);
        }
        let (failures, most) = (self.failures(aims)?, self.guard.max_characters);
        let request = Request::new(spec, most, failures, &self.history.iterations);
        self.lab.live.doing(number, "propose");
        let before = Stamps::of(&self.lab.site);
        let proposal = self.proposer.ask(&request, &folder, &mut self.lab)?;
        let proposal = match (before.any_change(&self.lab.site), proposal) {
            (Some(file), _) => Proposal::Malformed(self.lab.undo(&file)?.to_string()),
            (_, Proposal::Spec(new)) if adds_a_key(spec, &new) => {
                Proposal::Malformed("it holds a key".into())
            }
            (_, Proposal::Malformed(why)) if why == CUT && self.was_last_discarded_for(CUT) => {
                bail!("two replies in a row were cut at the token limit; try another proposer")
            }
            (_, proposal) => proposal,
        };
        let saved = Saved { proposal };
        history::save(&file, &saved)?;
        Ok(saved.proposal)
    }

    /// Each of these cases' worst trial in the current recording.
    fn failures(&self, aims: &[String]) -> Result<Vec<Failure>> {
        let mut worst = vec![(1.0, None); aims.len()];
        for journal in self.lab.recorded(self.history.head()) {
            for trial in lab::read(&journal)? {
                let trial = trial?;
                if let Some(aim) = aims.iter().position(|id| **id == *trial.case)
                    && let Some(score) = trial.score.filter(|&score| score < worst[aim].0)
                {
                    worst[aim] = (score, Some(Failure::of(&trial)));
                }
            }
        }
        Ok(worst.into_iter().filter_map(|(_, failure)| failure).collect())
    }

    /// The fate of a proposal that lost, unless its loss speaks against going on.
    fn discard(&self, loss: Loss) -> Result<Fate> {
        let reason = loss.to_string();
        match loss {
            // One spec may cause errors, but two in a row point to an outage.
            Loss::Unmeasured if self.was_last_discarded_for(&reason) => {
                bail!("two proposals in a row could not be measured: {}", self.lab.last_error)
            }
            Loss::Drift => bail!(Lasting::from(format!(
                "{reason}, such as the model or a file that git does not track; start a new loop"
            ))),
            _ => Ok(Fate::Discarded { reason }),
        }
    }

    fn was_last_discarded_for(&self, why: &str) -> bool {
        let last = self.history.iterations.last();
        last.is_some_and(|it| matches!(&it.fate, Fate::Discarded { reason } if reason == why))
    }

    fn commit(&self, number: usize, decision: &Decision, both: [&Recording; 2]) -> Result<Fate> {
        let (site, folder) = (&self.lab.site, self.lab.of(number));
        site.runner.hand(Work::Snapshot { journals: self.lab.recorded(number) }, &folder, None)?;
        let [before, scores] = both.map(|recording| self.scores(recording));
        let (history, proposer) = (&self.history, self.proposer.to_string());
        let message = display::message(&site.spec, history, &proposer, decision, [before, scores]);
        let (spec, snapshot) = (self.lab.spec(number), folder.join(plan::SNAPSHOT));
        let files = [(&*site.spec, &*spec), (&*site.snapshot, &*snapshot)];
        let parent = history.after(number).0;
        let commit = site.git.commit(parent, &files, &message, &folder.join("index"))?;
        Ok(Fate::Committed { commit, scores, needs_review: decision.needs_review })
    }

    /// Saves the history, and then moves the branch to its last commit.
    fn publish(&self) -> Result<()> {
        let history = &self.history;
        history.save(&self.lab.folder)?;
        let is_ours = |tip: &str| history.has_commit(tip);
        self.lab.site.git.point(&history.branch, history.after(history.held).0, is_ours)?;
        (self.lab.checkpoint)()
    }

    fn recording(&mut self, iteration: usize) -> Result<Recording> {
        let recorded =
            self.referee.record(&mut self.lab.bench(iteration, 0), &self.referee.all())?;
        recorded.with_context(|| format!("a case could not be measured: {}", self.lab.last_error))
    }

    fn scores(&self, recording: &Recording) -> Scores {
        let score = |among| self.referee.score(recording, among);
        let Referee { visible, held_out, .. } = &self.referee;
        Scores { visible: score(visible).unwrap_or(0.0), held_out: score(held_out) }
    }

    /// Shows the guard every case.
    fn learn(&mut self) -> Result<()> {
        let suite = &self.lab.site.description;
        let rows: HashMap<_, _> = suite.cases.iter().map(|it| &it.id).zip(&suite.rows).collect();
        for journal in self.lab.recorded(0) {
            for trial in lab::read(&journal)? {
                let trial = trial?;
                if let Some(row) = rows.get(&trial.case) {
                    self.guard.learn(&trial, row);
                }
            }
        }
        Ok(())
    }
}

/// A spec is committed and pushed, and a proposer that is a command can read the environment.
fn adds_a_key(old: &str, new: &str) -> bool {
    new.lines().any(|line| matches!(redact(line), Cow::Owned(_)) && !old.contains(line))
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Saved {
    proposal: Proposal,
}
