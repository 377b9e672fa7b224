//! What has happened in a trial so far. It is shared, so that a trial whose thread is stuck can be
//! ended from outside.

use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use forge_harness_agent::calls::Stopwatch;
use forge_harness_core::{Digest, ModelCall, Transcript, lock, redact};
use forge_harness_store::journal::{Retry, Stop, TurnEnd};

use crate::{
    conversation::{End, Witness},
    score::Check,
};

/// Whose code is running, which decides whose fault a missed deadline is.
#[derive(Debug, Default)]
pub enum Phase {
    #[default]
    Task,
    Building,
    Asking(Stopwatch),
    Scoring,
}

#[derive(Debug, Default)]
pub struct Log {
    /// The whole conversation, questions and answers included.
    pub transcript: Transcript,
    /// Covers what the task sent that its row does not.
    pub asked: Digest,
    pub phase: Phase,
    /// How long the agent took over the answers that it has given.
    pub agent_time: Duration,
    /// Whether the cache gave any scorer its model's reply.
    pub scored_from_cache: bool,
    /// Where each answer leaves the transcript.
    pub turns: Vec<TurnEnd>,
    /// The calls of judges and others that are not the agent.
    pub other_calls: Vec<ModelCall>,
    /// Times work that is not the agent's while it goes on, as it has a deadline of its own.
    pub aside: Option<Stopwatch>,
    /// How long such work has taken before.
    pub excused: Duration,
    /// Sees the calls to the trial's tools.
    pub witness: Witness,
    pub conversations: Vec<End>,
    pub stop: Option<Stop>,
    /// The checks in the order that they were asked for; `None` while a scorer is at work.
    checks: Vec<(Arc<str>, Option<Check>)>,
}

impl Log {
    /// Only the first thing that goes wrong counts, as the rest follow from it.
    pub fn stop(&mut self, stop: Stop) {
        self.stop.get_or_insert(stop);
    }

    /// Overrides a failure, which can't be scored either once a scorer has broken.
    pub fn scorer_broke(&mut self, why: String, retry: Retry) {
        if !self.stop.as_ref().is_some_and(Stop::is_error) {
            self.stop = Some(Stop::Error { why, retry });
        }
    }

    /// Gives the next check of this name its slot, which decides its ordinal.
    pub fn open_check(&mut self, name: Arc<str>) -> usize {
        self.checks.push((without_keys(name), None));
        self.checks.len() - 1
    }

    pub fn close_check(&mut self, slot: usize, check: Check) {
        // The slot is gone if the trial was ended from outside.
        if let Some((_, open)) = self.checks.get_mut(slot) {
            *open = Some(check);
        }
    }

    pub fn add_check(&mut self, check: Check) {
        let slot = self.open_check(check.name.clone());
        self.close_check(slot, check);
    }

    pub fn has_checks(&self) -> bool {
        !self.checks.is_empty()
    }

    pub fn has_failed_check(&self) -> bool {
        self.checks.iter().any(|(_, check)| check.as_ref().is_some_and(|check| !check.passed))
    }

    /// The checks that ran, each with its ordinal.
    pub fn take_checks(&mut self) -> Vec<(u32, Check)> {
        let (mut counts, mut checks) = (BTreeMap::new(), Vec::with_capacity(self.checks.len()));
        for (name, check) in mem::take(&mut self.checks) {
            let ordinal = counts.entry(name.clone()).or_insert(0);
            *ordinal += 1;
            if let Some(mut check) = check {
                check.name = name;
                checks.push((*ordinal, check));
            }
        }
        checks
    }
}

/// A task may name a check after a reply. A name that is only words stays as it is, since a snapshot
/// must find it again whichever variables are set.
fn without_keys(name: Arc<str>) -> Arc<str> {
    let is_words = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'_' | b'.' | b' '));
    if is_words { name } else { redact(&name).into() }
}

#[derive(Clone, Debug, Default)]
pub struct SharedLog(Arc<Mutex<Log>>);

impl SharedLog {
    pub fn lock(&self) -> MutexGuard<'_, Log> {
        lock(&self.0)
    }
}
