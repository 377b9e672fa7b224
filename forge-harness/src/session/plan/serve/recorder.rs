//! Lets the run record and replay the model calls of the base.

use std::{path::Path, sync::Arc};

use forge_harness_agent::__private::{CallRecorder, Lookup};
use forge_harness_core::{exchange::Exchange, package};
use serde::de::DeserializeOwned;

use super::run::Run;
use crate::{
    base::protocol::{FromBase, Id, TrialNews},
    exchanges::{in_json, replace_path},
};

/// Hands a trial's model calls to the run's recorder, as if they were made in the run's package.
pub struct RelayedRecorder {
    run: Arc<Run>,
    id: Id,
    /// The package folder of the base, and that of the run.
    folders: [String; 2],
}

impl RelayedRecorder {
    /// The recorder of trial `id`, for a run whose package is in `theirs`.
    pub fn new(run: Arc<Run>, id: Id, theirs: &Path) -> Self {
        let own = package::path("".as_ref());
        Self { run, id, folders: [&*own, theirs].map(|it| in_json(it.components().as_path())) }
    }

    fn ask<T: DeserializeOwned>(&self, news: impl FnOnce(Id) -> TrialNews) -> Option<T> {
        let answer = self.run.ask_blocking(|request| FromBase::Trial(self.id, news(request)));
        serde_json::from_str(&answer.ok()?).ok()
    }

    fn to_run(&self, text: &str) -> String {
        replace_path(text, &self.folders[0], &self.folders[1])
    }
}

impl CallRecorder for RelayedRecorder {
    fn look_up(&self, address: &str, request: &str, _: bool) -> Lookup {
        let (address, body, [own, runs]) = (address.into(), self.to_run(request), &self.folders);
        match self.ask(|request| TrialNews::LookUp { request, address, body }) {
            Some(Lookup::Recorded(call, reply)) => {
                Lookup::Recorded(call, replace_path(&reply, runs, own))
            }
            other => other.unwrap_or(Lookup::Refuse),
        }
    }

    fn add(&self, exchange: Exchange) {
        let (request, reply) = (self.to_run(&exchange.request), self.to_run(&exchange.reply));
        let news = TrialNews::Exchange(Exchange { request, reply, ..exchange }.into());
        self.run.connection.send(&FromBase::Trial(self.id, news));
    }

    fn next_address(&self, _: bool) -> Option<String> {
        self.ask(|request| TrialNews::NextAddress { request })
    }
}
