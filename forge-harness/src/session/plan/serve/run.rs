//! The base's connection to the run that it serves.

use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::SeqCst},
        mpsc,
    },
};

use forge_harness_agent::{
    __private::{RunContext, Stopwatch},
    ProviderErrorKind,
    calls::Scope,
};
use forge_harness_core::{lock, secret};

use crate::{
    base::protocol::{Answer, Connection, FromBase, Id, TrialNews},
    user_code::UserCodeError,
};

/// What to do with the answer to a request.
type OnAnswer = Box<dyn FnOnce(Answer) + Send>;

/// The run that this process serves.
pub struct Run {
    pub connection: Connection,
    waiting: Mutex<HashMap<Id, OnAnswer>>,
    next_request: AtomicU64,
    /// The trials whose agents are at work.
    pub busy: Mutex<HashMap<Id, (Scope, Stopwatch)>>,
    /// The keys and the warnings that it was last told of.
    told: Mutex<(usize, Vec<String>)>,
}

pub fn over<T>(_: T) -> UserCodeError {
    UserCodeError::Other("the run is over".into())
}

impl Run {
    pub fn new(connection: Connection) -> Self {
        let (waiting, next_request, busy, told) = Default::default();
        Self { connection, waiting, next_request, busy, told }
    }

    /// Hands an answer to whoever asked for it.
    pub fn receive(&self, request: Id, answer: Answer) {
        let then = lock(&self.waiting).remove(&request);
        if let Some(then) = then {
            then(answer);
        }
    }

    /// Fails the requests that still wait for an answer.
    pub fn end(&self) {
        lock(&self.waiting).clear();
    }

    pub fn ask(
        &self,
        request: impl FnOnce(Id) -> FromBase,
        then: impl FnOnce(Answer) + Send + 'static,
    ) {
        let id = self.next_request.fetch_add(1, SeqCst);
        lock(&self.waiting).insert(id, Box::new(then));
        self.connection.send(&request(id));
    }

    pub fn ask_blocking(&self, request: impl FnOnce(Id) -> FromBase) -> Answer {
        let (sender, answer) = mpsc::channel();
        self.ask(request, move |it| drop(sender.send(it)));
        answer.recv().map_err(over)?
    }

    pub fn send_progress(&self, id: Id, (scope, watch): &(Scope, Stopwatch)) {
        let (elapsed, outage) = (watch.elapsed(), scope.error().map(|it| it.to_string()));
        self.connection.send(&FromBase::Trial(id, TrialNews::Progress { elapsed, outage }));
    }

    /// Sends what the run has to know before it gets a reply.
    pub fn send_status(&self, calls: &RunContext) {
        let (mut told, keys, warnings) = (lock(&self.told), secret::known_keys(), calls.warnings());
        if std::mem::replace(&mut told.0, keys.len()) != keys.len() {
            self.connection.send(&FromBase::Keys(keys));
        }
        if std::mem::replace(&mut told.1, warnings.clone()) != warnings {
            self.connection.send(&FromBase::Warnings(warnings));
        }
        if let Some(cause) = calls.fatal() {
            self.connection.send(&match cause.kind() {
                ProviderErrorKind::Budget => FromBase::OverBudget(cause.to_string()),
                _ => FromBase::Failed(cause.to_string()),
            });
        }
    }
}
