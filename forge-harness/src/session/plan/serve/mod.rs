//! The base's side of a run: serves this binary's `#[candidate]` to the run that started it.

mod recorder;
mod run;

use std::{
    collections::HashMap,
    error::Error,
    io::{self, Write},
    net::TcpStream,
    sync::Arc,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use forge_harness_agent::{
    self as agent,
    __private::{CallPurpose, RunContext, TrialFolder},
    ProviderError, ProviderErrorKind, Reply, Spec, Tool,
    calls::Scope,
};
use forge_harness_core::{lock, secret};
use recorder::RelayedRecorder;
use run::{Run, over};
use serde_json::Value;
use tokio::{
    runtime::{Handle, Runtime},
    sync::{
        mpsc::{UnboundedReceiver, unbounded_channel},
        oneshot,
    },
};

use crate::{
    base::protocol::{Connection, FromBase, Id, Invitation, SentTurn, ToBase, TrialNews},
    run::{EarlyStop, GRACE, STACK_BYTES, TICK, set_up},
    trial::{AgentForm, LocalTasks},
    user_code::{UserCodeError, catch_async},
};

/// Serves until the run closes the connection.
pub fn serve(
    form: AgentForm,
    spec: Option<Spec>,
    invitation: Invitation,
) -> Result<(), Box<dyn Error>> {
    let mut stream = TcpStream::connect(invitation.address)?;
    stream.write_all(invitation.token.as_bytes())?;
    let run = Arc::new(Run::new(Connection::new(stream)?));
    let relay = run.clone();
    let calls = RunContext::relayed(invitation.calls, move |event| {
        let answer = relay.ask_blocking(|request| FromBase::Event(request, event));
        answer.map(drop).map_err(|why| ProviderError::new(ProviderErrorKind::Setup, why))
    });
    Scope::new(&calls, 0, CallPurpose::Live).with_spec(spec.clone()).catch_unscoped_calls();
    // Never dropped, which would wait for an agent's stuck tasks.
    let runtime = Box::leak(Box::new(Runtime::new()?)).handle();
    let (ticking, builder) = (run.clone(), || thread::Builder::new().stack_size(STACK_BYTES));
    builder().spawn(move || {
        let done: Result<(), EarlyStop> = runtime.block_on(set_up());
        secret::reread_variables();
        ticking
            .connection
            .send(&done.map_or_else(|why| FromBase::Failed(why.to_string()), |()| FromBase::Ready));
        loop {
            thread::sleep(TICK);
            lock(&ticking.busy).iter().for_each(|(id, work)| ticking.send_progress(*id, work));
        }
    })?;

    let (mut trials, mut threads) = (HashMap::new(), Vec::<JoinHandle<()>>::new());
    for message in run.connection.receive() {
        match message? {
            ToBase::Open { id, trial, purpose, owner, resumed, recorded_in } => {
                let recorder =
                    recorded_in.map(|it| Arc::new(RelayedRecorder::new(run.clone(), id, &it)) as _);
                let scope = Scope::new(&calls, trial, purpose).with_spec(spec.clone());
                let mut scope = scope.with_recorder(recorder);
                if let Some(owner) = owner {
                    scope = scope.with_cache_owner(owner.with_resumed(resumed).into());
                }
                let ((turns, asked), (open, closed)) =
                    (unbounded_channel(), oneshot::channel::<()>());
                trials.insert(id, (turns, open));
                let trial = ServedTrial { run: run.clone(), id, scope, spec: spec.clone() };
                threads.retain(|thread| !thread.is_finished());
                let converse = move || trial.converse(runtime, form, asked, closed);
                threads.push(builder().name("trial".into()).spawn(converse)?);
            }
            ToBase::Ask(id, turn) => drop(trials.get(&id).map(|(turns, _)| turns.send(*turn))),
            ToBase::Close(id) => drop(trials.remove(&id)),
            ToBase::Answer(request, answer) => run.receive(request, answer),
        }
    }
    drop(trials);
    run.end();
    // The trials have to release their workers first.
    let closed = Instant::now();
    while !threads.iter().all(JoinHandle::is_finished) && closed.elapsed() < GRACE {
        thread::sleep(Duration::from_millis(1));
    }
    calls.end();
    Ok(())
}

/// One trial's agent, on a thread of its own.
struct ServedTrial {
    run: Arc<Run>,
    id: Id,
    scope: Scope,
    spec: Option<Spec>,
}

impl ServedTrial {
    fn converse(
        self,
        runtime: &Handle,
        form: AgentForm,
        mut turns: UnboundedReceiver<SentTurn>,
        closed: oneshot::Receiver<()>,
    ) {
        let (run, id) = (self.run.clone(), self.id);
        let folder = Arc::new(TrialFolder::named_by(move || {
            let answer =
                run.ask_blocking(|request| FromBase::Trial(id, TrialNews::Folder { request }));
            answer.map(Into::into).map_err(io::Error::other)
        }));
        let talk = async {
            let mut agent = None;
            let build = async {
                agent = Some(form.build().await?);
                Ok(Reply::default())
            };
            self.report(build).await;
            while let (Some(agent), Some(turn)) = (&mut agent, turns.recv().await) {
                let mut turn = turn.into_turn(|name, text, schema| self.tool(name, text, schema));
                (turn.spec, turn.folder) = (self.spec.clone(), Some(folder.clone()));
                self.report(agent.respond(&turn)).await;
            }
        };
        runtime.block_on(LocalTasks::default().run_until(&self.scope, async {
            tokio::select! {
                biased;
                _ = closed => {}
                () = talk => {}
            }
        }));
        lock(&self.run.busy).remove(&id);
    }

    /// Does a piece of the agent's work, and tells the run how it goes and ends.
    async fn report(&self, work: impl Future<Output = Result<Reply, UserCodeError>>) {
        let Self { run, id, scope, .. } = self;
        let timed = (scope.clone(), scope.stopwatch());
        lock(&run.busy).insert(*id, timed.clone());
        let reply = scope.enter(catch_async(work)).await.map(|it| (it.text, it.transcript));
        lock(&run.busy).remove(id);
        run.send_status(scope.run());
        run.send_progress(*id, &timed);
        let done = TrialNews::Done { reply, seen: scope.take_transcript() };
        run.connection.send(&FromBase::Trial(*id, done));
    }

    /// A stand-in for one of the trial's tools, which runs where the task does.
    fn tool(&self, name: String, description: String, parameters: Value) -> Tool {
        let (run, id) = (self.run.clone(), self.id);
        Tool::new(name.clone(), description, parameters, move |arguments: Value| {
            let ((sender, answer), name) = (oneshot::channel(), name.clone());
            let call = |request| FromBase::Trial(id, TrialNews::Tool { request, name, arguments });
            run.ask(call, move |it| drop(sender.send(it)));
            async move {
                answer.await.map_err(over)?.map_err(|error| match error {
                    UserCodeError::Failure(why) => agent::Error::failure(why),
                    UserCodeError::Outage(why) => {
                        ProviderError::new(ProviderErrorKind::Server, why).into()
                    }
                    UserCodeError::Panic(why) | UserCodeError::Other(why) => why.into(),
                })
            }
        })
    }
}
