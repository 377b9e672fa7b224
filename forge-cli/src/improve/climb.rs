//! The loop: diagnose, ask, try, then commit or discard.

use std::{collections::HashMap, fs};

use anyhow::{Context, Result, bail};
use forge_harness::{
    gate::Decision,
    plan::{self, Work},
};
use similar::TextDiff;

use super::{
    Failure, Fate, History, Iteration, Lasting, Request, Scores, display,
    guard::{Guard, plain, styled},
    history,
    lab::{self, Lab},
    proposer::{Proposal, Proposer},
    referee::{Loss, Recording, Referee, share},
};

pub const ITERATIONS: usize = 10;
pub const PROPOSAL: &str = "proposal.json";
/// The held-out cases are checked after this many iterations, and at the end.
const CHECK_EVERY: usize = 10;

pub struct Climb {
    pub lab: Lab,
    pub referee: Referee,
    pub proposer: Proposer,
    pub guard: Guard,
    pub history: History,
}

impl Climb {
    /// Runs to the end, which it describes, or to an error, such as a limit. However it stops, the
    /// branch is left at a commit that passed the held-out check.
    pub fn run(&mut self) -> Result<String> {
        let climbed = self.climb();
        let checked = self.check_held_out();
        self.lab.settle()?;
        self.publish()?;
        climbed.and_then(|why| checked.map(|()| why))
    }

    fn climb(&mut self) -> Result<String> {
        self.publish()?;
        let start = self.recording(0)?;
        self.refuse_a_lower_bar()?;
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
            if (number - 1) % CHECK_EVERY == 0 {
                self.check_held_out()?;
            }
            let head = self.history.head();
            if current.0 != head {
                current = (head, self.recording(head)?);
            }
            let aims = self.referee.aims(&current.1, number - 1);
            if aims.is_empty() && !self.referee.trades() {
                return Ok("no visible case is left to fix".into());
            }
            let iteration = self.iterate(number, &aims, [&start, &current.1])?;
            self.lab.live.say(&display::iteration(number, most, &iteration));
            self.history.iterations.push(iteration);
            self.history.spent.push(self.lab.ledger.spend);
            self.publish()?;
        }
        Ok(format!("all {most} iterations are done"))
    }

    /// Each commit replaces the snapshot, which must not hide what the start has already lost.
    fn refuse_a_lower_bar(&mut self) -> Result<()> {
        let path = self.lab.site.snapshot.clone();
        let Ok(text) = fs::read_to_string(self.lab.site.tree.join(&path)) else { return Ok(()) };
        let snapshot = text.parse().with_context(|| format!("can't read {}", path.display()))?;
        if self.referee.is_below(&mut self.lab.bench(0, 0), &snapshot)? {
            bail!(Lasting::from(format!(
                "the agent is worse than {} already, which a new snapshot would hide; fix that, or \
                 accept it and record, and commit",
                path.display()
            )));
        }
        Ok(())
    }

    fn iterate(
        &mut self,
        number: usize,
        aims: &[usize],
        [start, current]: [&Recording; 2],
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
        fs::write(self.lab.spec(number), styled(new, &saved))?;

        let gates = self.history.iterations.iter().filter(|it| it.share.is_some()).count();
        let (referee, bench, mut spent) = (&self.referee, &mut self.lab.bench(number, head), None);
        let mut contest = || -> Result<_> {
            referee.probe(bench, current, aims)??;
            let decision = referee.gate(bench, current, *spent.insert(share(gates)))??;
            Ok((decision, referee.confirm(bench, start)??))
        };
        let fate = match contest() {
            Ok((decision, recording)) => self.commit(number, &decision, [current, &recording])?,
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
        let saved = Saved { proposal: self.proposer.ask(&request, &folder, &mut self.lab)? };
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

    /// One spec may cause errors, but two in a row point to an outage.
    fn discard(&self, loss: Loss) -> Result<Fate> {
        let reason = loss.to_string();
        let same =
            |it: &Iteration| matches!(&it.fate, Fate::Discarded { reason: its } if *its == reason);
        if loss == Loss::Unmeasured && self.history.iterations.last().is_some_and(same) {
            bail!("two proposals in a row could not be measured: {}", self.lab.last_error);
        }
        Ok(Fate::Discarded { reason })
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

    /// Holds the head against the last commit that held, and against the start, so that small
    /// losses can't add up.
    fn check_held_out(&mut self) -> Result<()> {
        let (head, held) = (self.history.head(), self.history.held);
        if head == held {
            return Ok(());
        }
        let mut fell = false;
        for before in [held].into_iter().chain((held > 0).then_some(0)) {
            let before = self.recording(before)?;
            fell = fell || self.referee.held_out_fell(&mut self.lab.bench(head, 0), &before)?;
        }
        self.lab.live.say(&display::held_out(&self.history, fell));
        if fell {
            // A proposal that a limit cut short builds on what is now taken back.
            let unfinished = self.lab.of(self.history.iterations.len() + 1);
            if unfinished.exists() {
                fs::remove_dir_all(unfinished)?;
            }
            self.history.revert();
        } else {
            self.history.held = head;
        }
        self.publish()
    }

    /// Saves the history, and then moves the branch to the last commit that held. Later ones wait
    /// off it, so that not even a crash leaves one there unchecked.
    fn publish(&self) -> Result<()> {
        let history = &self.history;
        history.save(&self.lab.folder)?;
        let is_ours = |tip: &str| tip == history.start || history.made(tip);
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

#[derive(serde::Serialize, serde::Deserialize)]
struct Saved {
    proposal: Proposal,
}
