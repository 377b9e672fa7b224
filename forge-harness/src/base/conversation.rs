//! One trial's agent in the base's process, as the trial sees it.

use std::{future::poll_fn, path::Path, pin::Pin, sync::Arc, task::Poll};

use forge_harness_agent::{Reply, Turn, calls::Scope};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::{
    protocol::{Answer, Id, SentTurn, ToBase, TrialNews},
    state::BaseState,
};
use crate::user_code::UserCodeError;

/// The base as a whole can't be used, for this reason. That is no fault of its agent's.
pub struct Unusable(pub String);

pub struct Conversation {
    state: Arc<BaseState>,
    /// The package folder of this run.
    root: Arc<Path>,
    id: Id,
    news: UnboundedReceiver<TrialNews>,
    is_built: bool,
}

type Outcome = Result<Result<Reply, UserCodeError>, Unusable>;
type ToolCall<'a> = Pin<Box<dyn Future<Output = Answer> + 'a>>;

impl Conversation {
    pub(super) fn new(state: Arc<BaseState>, root: Arc<Path>) -> Self {
        let (id, news) = state.open_trial();
        Self { state, root, id, news, is_built: false }
    }

    /// Has the base build its agent for the current scope's trial, unless it has.
    pub async fn build(&mut self) -> Result<Result<(), UserCodeError>, Unusable> {
        if std::mem::replace(&mut self.is_built, true) {
            return Ok(Ok(()));
        }
        let (id, scope) = (self.id, Scope::current());
        let (trial, purpose, owner) =
            (scope.trial(), scope.purpose(), scope.cache_owner().cloned());
        let resumed = owner.as_ref().is_some_and(|owner| owner.is_resumed());
        let recorded_in = scope.recorder().map(|_| self.root.to_path_buf());
        let open = ToBase::Open { id, trial, purpose, owner, resumed, recorded_in };
        Ok(self.exchange(&open, &Turn::new("")).await?.map(drop))
    }

    pub async fn respond(&mut self, turn: &Turn) -> Outcome {
        self.exchange(&ToBase::Ask(self.id, SentTurn::of(turn).into()), turn).await
    }

    /// Sends a request, and serves the base's own until it is done. The current scope ends up as if
    /// the agent had run in this process.
    async fn exchange(&mut self, request: &ToBase, turn: &Turn) -> Outcome {
        let Self { state, news, .. } = self;
        let unusable = || Unusable(state.failure().unwrap_or("it has stopped").into());
        let base = state.connection.get().filter(|_| state.failure().is_none());
        let (base, scope) = (base.ok_or_else(unusable)?, Scope::current());
        let (watch, mut running) = (scope.stopwatch(), Vec::<(Id, ToolCall)>::new());
        let recorder = scope.recorder().map(|(recorder, _)| recorder);
        let answer =
            |request, json: Value| base.send(&ToBase::Answer(request, Ok(json.to_string())));
        base.send(request);
        loop {
            let next = poll_fn(|context| {
                running.retain_mut(|(request, call)| {
                    let Poll::Ready(output) = call.as_mut().poll(context) else { return true };
                    base.send(&ToBase::Answer(*request, output));
                    false
                });
                news.poll_recv(context)
            });
            match next.await.filter(|_| state.failure().is_none()).ok_or_else(unusable)? {
                TrialNews::Tool { request, name, arguments } => {
                    let call = async move {
                        let gone = || UserCodeError::Other(format!("there is no tool `{name}`"));
                        let output = turn.tool(&name).ok_or_else(gone)?.call(arguments).await;
                        output.map_err(|error| UserCodeError::of(error.as_std()))
                    };
                    running.push((request, Box::pin(call)));
                }
                TrialNews::Folder { request } => {
                    base.send(&ToBase::Answer(request, Ok(turn.dir().to_string_lossy().into())));
                }
                TrialNews::LookUp { request, address, body } => {
                    answer(request, json!(recorder.map(|it| it.look_up(&address, &body, false))));
                }
                TrialNews::NextAddress { request } => {
                    answer(request, json!(recorder.and_then(|it| it.next_address(false))));
                }
                TrialNews::Exchange(exchange) => {
                    if let Some(recorder) = recorder {
                        recorder.add(*exchange);
                    }
                }
                TrialNews::Progress { elapsed, outage } => {
                    watch.set(elapsed);
                    outage.iter().for_each(|why| scope.add_error(why));
                }
                TrialNews::Done { reply, seen } => {
                    scope.add_transcript(seen);
                    return Ok(reply.map(|(text, transcript)| {
                        let mut reply = Reply::new(text);
                        reply.transcript = transcript;
                        reply
                    }));
                }
            }
        }
    }
}

impl Drop for Conversation {
    fn drop(&mut self) {
        self.state.close_trial(self.id);
        if let Some(base) = self.state.connection.get().filter(|_| self.is_built) {
            base.send(&ToBase::Close(self.id));
        }
    }
}
