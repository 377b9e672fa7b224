//! The base's side of a run: serves this binary's `#[candidate]` to the run that started it.

use std::{
    collections::HashMap,
    error::Error,
    io::{self, Write},
    net::TcpStream,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::SeqCst},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use forge_harness_agent::{
    self as agent,
    __private::{CallPurpose, CallRecorder, Lookup, RunContext, Stopwatch, TrialFolder},
    ProviderError, ProviderErrorKind, Reply, Spec, Tool,
    calls::Scope,
};
use forge_harness_core::{exchange::Exchange, lock, package, secret};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    runtime::{Handle, Runtime},
    sync::{
        mpsc::{UnboundedReceiver, unbounded_channel},
        oneshot,
    },
};

use crate::{
    base::protocol::{Answer, Connection, FromBase, Id, Invitation, SentTurn, ToBase, TrialNews},
    exchanges::{in_json, replace_path},
    run::{EarlyStop, GRACE, STACK_BYTES, TICK, set_up},
    trial::{AgentForm, LocalTasks},
    user_code::{UserCodeError, catch_async},
};

/// What to do with the answer to a request.
type OnAnswer = Box<dyn FnOnce(Answer) + Send>;

/// The run that this process serves.
struct Run {
    connection: Connection,
    waiting: Mutex<HashMap<Id, OnAnswer>>,
    next_request: AtomicU64,
    /// The trials whose agents are at work.
    busy: Mutex<HashMap<Id, (Scope, Stopwatch)>>,
    /// The keys and the warnings that it was last told of.
    told: Mutex<(usize, Vec<String>)>,
}

/// Serves until the run closes the connection.
pub fn serve(
    form: AgentForm,
    spec: Option<Spec>,
    invitation: Invitation,
) -> Result<(), Box<dyn Error>> {
    let mut stream = TcpStream::connect(invitation.address)?;
    stream.write_all(invitation.token.as_bytes())?;
    let (waiting, next_request, busy, told) = Default::default();
    let run =
        Arc::new(Run { connection: Connection::new(stream)?, waiting, next_request, busy, told });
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
                let recorder = recorded_in.map(|theirs| {
                    let folders = [&package::path("".as_ref()), &theirs]
                        .map(|it| in_json(it.components().as_path()));
                    Arc::new(RelayedRecorder { run: run.clone(), id, folders }) as _
                });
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
            ToBase::Answer(request, answer) => {
                lock(&run.waiting)
                    .remove(&request)
                    .into_iter()
                    .for_each(|then| then(answer.clone()));
            }
        }
    }
    drop(trials);
    lock(&run.waiting).clear();
    // The trials have to release their workers first.
    let closed = Instant::now();
    while !threads.iter().all(JoinHandle::is_finished) && closed.elapsed() < GRACE {
        thread::sleep(Duration::from_millis(1));
    }
    calls.end();
    Ok(())
}

fn over<T>(_: T) -> UserCodeError {
    UserCodeError::Other("the run is over".into())
}

impl Run {
    fn ask(
        &self,
        request: impl FnOnce(Id) -> FromBase,
        then: impl FnOnce(Answer) + Send + 'static,
    ) {
        let id = self.next_request.fetch_add(1, SeqCst);
        lock(&self.waiting).insert(id, Box::new(then));
        self.connection.send(&request(id));
    }

    fn ask_blocking(&self, request: impl FnOnce(Id) -> FromBase) -> Answer {
        let (sender, answer) = mpsc::channel();
        self.ask(request, move |it| drop(sender.send(it)));
        answer.recv().map_err(over)?
    }

    fn send_progress(&self, id: Id, (scope, watch): &(Scope, Stopwatch)) {
        let (elapsed, outage) = (watch.elapsed(), scope.error().map(|it| it.to_string()));
        self.connection.send(&FromBase::Trial(id, TrialNews::Progress { elapsed, outage }));
    }

    /// Sends what the run has to know before it gets a reply.
    fn send_status(&self, calls: &RunContext) {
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

/// Hands a trial's model calls to the run's recorder, as if they were made in the run's package.
struct RelayedRecorder {
    run: Arc<Run>,
    id: Id,
    /// The package folder of the base, and that of the run.
    folders: [String; 2],
}

impl RelayedRecorder {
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
