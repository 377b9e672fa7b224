//! Runs the referee's trials as plans, pays for none twice, and keeps the loop within its limits.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use forge_harness::{
    agent::calls::{CacheMode, Run, Settings},
    plan::{self, Work},
};
use forge_harness_gate::{Measurement, Planned, Side, TrialId};
use forge_harness_store::journal::{Journal, Outcome, TrialRecord};
use forge_harness_store::loops::Spending as Ledger;

use super::{
    Lasting,
    display::Live,
    history::Limits,
    referee::{Bench, Loss, Step},
    site::Site,
    watch::{Stamps, UsualWrites},
};

pub const SPEC: &str = "spec";

/// A limit was reached. The loop ends in order, and can be resumed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Limit(String);

impl Limit {
    pub fn time() -> Self {
        Self("the time is up; raise --max-time".into())
    }

    /// Which limit it is, without the advice on options.
    pub fn reached(&self) -> &str {
        self.0.split(';').next().unwrap_or_default()
    }

    /// From what a budget says. The loop's options override its settings, so it names those.
    pub fn budget(message: impl ToString) -> Self {
        let message = message.to_string().replace("`budget.calls`", "--max-calls");
        Self(message.replace("`budget.dollars`", "--max-dollars"))
    }
}

pub struct Lab {
    pub site: Site,
    /// The loop's folder. It has one for each iteration, and `0` for the start.
    pub folder: PathBuf,
    pub ledger: Ledger,
    pub live: Live,
    /// Why the latest trial that could not be measured could not.
    pub last_error: String,
    /// Called before each batch and after each decision, when the folder is one to resume from.
    pub checkpoint: fn() -> Result<()>,
    /// The worktree's tracked files as they were before any trial.
    pristine: Stamps,
    usual_writes: UsualWrites,
    settings: Settings,
    max_time: Option<Duration>,
    /// When the ledger's time was last brought up to date.
    clock: Instant,
}

impl Lab {
    pub fn open(
        site: Site,
        folder: PathBuf,
        mut settings: Settings,
        limits: Limits,
    ) -> Result<Self> {
        ensure!(
            settings.cache.mode != CacheMode::Replay,
            Lasting::from(
                "a new spec has no replies to replay; set `cache` to \"auto\"".to_owned()
            )
        );
        settings.cache.mode = CacheMode::Off;
        settings.budget.calls = limits.calls.or(settings.budget.calls);
        settings.budget.dollars = limits.dollars.or(settings.budget.dollars);
        let mut lab = Self {
            ledger: Ledger::read(&folder)?,
            pristine: Stamps::of_tracked(&site)?,
            usual_writes: UsualWrites::read(&folder)?,
            site,
            folder,
            live: Live::new(),
            last_error: String::new(),
            checkpoint: || Ok(()),
            settings,
            max_time: limits.time,
            clock: Instant::now(),
        };
        lab.settle()?;
        Ok(lab)
    }

    /// The folder of an iteration.
    pub fn of(&self, iteration: usize) -> PathBuf {
        self.folder.join(iteration.to_string())
    }

    /// The file that holds an iteration's spec.
    pub fn spec(&self, iteration: usize) -> PathBuf {
        self.of(iteration).join(SPEC)
    }

    /// The bench for the spec of one iteration, against that of another.
    pub fn bench(&mut self, candidate: usize, baseline: usize) -> Trials<'_> {
        Trials { lab: self, candidate, baseline, shelves: HashMap::new() }
    }

    /// The journals of an iteration's recording.
    pub fn recorded(&self, iteration: usize) -> Vec<PathBuf> {
        journals(&self.of(iteration).join(shelf_name(Step::Record, Side::Candidate)))
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.clock.checked_add(self.max_time?.saturating_sub(self.ledger.time))
    }

    /// Fails with a [`Limit`] unless there is time, and room for this many calls.
    pub fn admit(&self, calls: usize) -> Result<(), Limit> {
        if self.deadline().is_some_and(|deadline| deadline <= Instant::now()) {
            return Err(Limit::time());
        }
        let admitted = self.settings.budget.admits(&self.ledger.spend, calls as u64, 0);
        admitted.map_err(Limit::budget)
    }

    /// A run for calls of the loop's own. [`charge`](Self::charge) it afterwards.
    pub fn calls(&self) -> Run {
        let run = Run::new(self.settings.clone());
        run.resume(self.ledger.spend);
        run
    }

    pub fn charge(&mut self, run: &Run) -> Result<()> {
        self.ledger.spend = run.spend();
        self.settle()
    }

    /// Counts what the last plan spent, and the time since it was last called.
    pub fn settle(&mut self) -> Result<()> {
        let ledger = &mut self.ledger;
        ledger.count_batch()?;
        ledger.time += std::mem::replace(&mut self.clock, Instant::now()).elapsed();
        self.live.spent(ledger);
        Ok(ledger.save()?)
    }

    fn run(&mut self, iteration: usize, trials: Vec<Planned>, folder: &Path) -> Result<()> {
        self.admit(trials.len())?;
        self.ledger.begin_batch(folder, trials.len())?;
        (self.checkpoint)()?;
        // In its usual place, it also reaches an agent that opens the file by itself.
        let spec = self.site.tree.join(&self.site.spec);
        fs::write(&spec, fs::read(self.spec(iteration))?)?;
        let (spent, budget) = (self.ledger.spend, self.settings.budget);
        let work =
            Work::Trials { trials, spec, spent, calls: budget.calls, dollars: budget.dollars };
        let handed = self.site.runner.hand(work, folder, self.deadline());
        self.settle()?;
        let edited = self.usual_writes.others(&self.pristine);
        match edited.first() {
            None => {}
            Some(_) if iteration == 0 => self.usual_writes.add(edited, &self.folder)?,
            Some(file) => return Err(self.undo(file)?.into()),
        }
        handed
    }

    /// Puts the worktree back after a change to `file`, and gives the loss of whoever made that.
    pub fn undo(&mut self, file: &Path) -> Result<Loss> {
        self.site.reset()?;
        self.pristine = Stamps::of_tracked(&self.site)?;
        Ok(Loss::ChangedFile(file.display().to_string()))
    }
}

/// Measurements by case and trial number.
type Shelf = HashMap<(String, u32), Measurement>;

/// The trials of one spec. Those that its journals hold are not run again.
pub struct Trials<'a> {
    lab: &'a mut Lab,
    candidate: usize,
    baseline: usize,
    shelves: HashMap<(Step, Side), Shelf>,
}

impl Trials<'_> {
    fn key(&self, id: TrialId) -> (String, u32) {
        (self.lab.site.description.cases[id.case].id.to_string(), id.number)
    }

    fn stock(&mut self, step: Step, side: Side, trials: &[Planned]) -> Result<()> {
        let folder = self.lab.of(self.candidate).join(shelf_name(step, side));
        let mut shelf = self.shelves.remove(&(step, side)).unwrap_or_default();
        if shelf.is_empty() {
            journals(&folder).iter().try_for_each(|path| self.shelve(path, &mut shelf))?;
            // The errors of an earlier start get another chance.
            shelf.retain(|_, measurement| *measurement != Measurement::Error);
        }
        let lacks = |it: &&Planned| it.id.side == side && !shelf.contains_key(&self.key(it.id));
        // Both specs are the candidate agent's.
        let own = |it: &Planned| Planned { id: TrialId { side: Side::Candidate, ..it.id }, ..*it };
        let lacking: Vec<_> = trials.iter().filter(lacks).map(own).collect();
        if !lacking.is_empty() {
            let plans = fs::read_dir(&folder).map_or(0, Iterator::count);
            let folder = folder.join(format!("{plans:04}"));
            let is_to_beat = side == Side::Baseline || step == Step::Control;
            let spec = if is_to_beat { self.baseline } else { self.candidate };
            self.lab.live.doing(self.candidate, shelf_name(step, side));
            self.lab.run(spec, lacking, &folder)?;
            self.shelve(&folder.join(plan::JOURNAL), &mut shelf)?;
        }
        self.shelves.insert((step, side), shelf);
        Ok(())
    }

    fn shelve(&mut self, journal: &Path, shelf: &mut Shelf) -> Result<()> {
        for trial in read(journal)? {
            let trial = trial?;
            if let (Outcome::Error, Some(stop)) = (trial.outcome, &trial.stop) {
                self.lab.last_error = format!("{}: {}", trial.case, stop.why());
            }
            shelf.insert((trial.case.to_string(), trial.number), trial.measurement());
        }
        Ok(())
    }
}

impl Bench for Trials<'_> {
    fn run(&mut self, step: Step, trials: &[Planned]) -> Result<Vec<Measurement>> {
        for side in [Side::Baseline, Side::Candidate] {
            if trials.iter().any(|trial| trial.id.side == side) {
                self.stock(step, side, trials)?;
            }
        }
        let take = |trial: &Planned| {
            let found = self.shelves[&(step, trial.id.side)].get(&self.key(trial.id)).cloned();
            found.context("an agent or a task ended the suite's process before its last trial")
        };
        trials.iter().map(take).collect()
    }
}

fn shelf_name(step: Step, side: Side) -> &'static str {
    match (step, side) {
        (_, Side::Baseline) => "gate-baseline",
        (Step::Probe, _) => "probe",
        (Step::Gate, _) => "gate",
        (Step::Control, _) => "control",
        (Step::Record, _) => "record",
    }
}

/// The journals of the plans in a folder, oldest first.
fn journals(folder: &Path) -> Vec<PathBuf> {
    let plans = fs::read_dir(folder).into_iter().flatten().flatten();
    let paths = plans.map(|entry| entry.path().join(plan::JOURNAL));
    let mut paths: Vec<_> = paths.filter(|path| is_begun(path)).collect();
    paths.sort();
    paths
}

/// A binary may have been killed before its journal's first line.
fn is_begun(journal: &Path) -> bool {
    journal.metadata().is_ok_and(|file| file.len() > 0)
}

/// The trials of a journal.
pub fn read(journal: &Path) -> Result<impl Iterator<Item = Result<TrialRecord>> + use<>> {
    let journal = is_begun(journal).then(|| Journal::open(journal)).transpose()?;
    Ok(journal.into_iter().flatten().map(|entry| Ok(entry?.1)))
}
