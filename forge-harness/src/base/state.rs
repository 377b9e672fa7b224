//! What the run knows of its base. The base's thread writes it, and trials and the runner read it.

use std::{
    collections::HashMap,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
};

use forge_harness_core::{lock, redact};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::protocol::{Connection, Id, TrialNews};

#[derive(Default)]
pub struct BaseState {
    /// What its build does now.
    pub activity: Mutex<String>,
    pub connection: OnceLock<Connection>,
    pub is_ready: AtomicBool,
    pub is_stopping: AtomicBool,
    /// Where its first `HttpAgent` posted.
    pub address: OnceLock<String>,
    pub warnings: Mutex<Vec<String>>,
    failure: OnceLock<String>,
    trials: Mutex<HashMap<Id, UnboundedSender<TrialNews>>>,
    next_id: AtomicU64,
}

impl BaseState {
    /// Gives the base up, and ends its trials. Only the first cause is kept.
    pub fn fail(&self, why: &str) {
        if !self.is_stopping.load(SeqCst) {
            self.failure.get_or_init(|| redact(why).into());
        }
        lock(&self.trials).clear();
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// Numbers a new trial, and gives its news. They end when the base fails.
    pub fn open_trial(&self) -> (Id, UnboundedReceiver<TrialNews>) {
        let (id, (sender, receiver)) = (self.next_id.fetch_add(1, SeqCst), unbounded_channel());
        let mut trials = lock(&self.trials);
        if self.failure().is_none() {
            trials.insert(id, sender);
        }
        (id, receiver)
    }

    pub fn close_trial(&self, id: Id) {
        lock(&self.trials).remove(&id);
    }

    /// Hands news to a trial. Gives them back if the trial is over.
    pub fn deliver(&self, id: Id, news: TrialNews) -> Option<TrialNews> {
        match lock(&self.trials).get(&id) {
            Some(trial) => trial.send(news).err().map(|unsent| unsent.0),
            None => Some(news),
        }
    }
}
