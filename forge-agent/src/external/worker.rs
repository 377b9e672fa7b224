use std::{path::PathBuf, time::Duration};

use forge_harness_core::{
    Message, ToolCall,
    json::{self, Verbatim},
    redact,
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};
use tokio::{io::AsyncWriteExt, time::timeout};

use super::{
    function::Language,
    pool::{PooledWorker, WorkerLease},
    program::{Program, builder},
    protocol::{self, TurnRequest, TurnResponse, no_arguments},
    run_turn, warn_unless_calls_seen,
};
use crate::{
    Agent, Error, Reply, Result, Turn,
    calls::Scope,
    proxy::{OpenSession, ProxySettings},
    runtime::attached,
    tool::call_by_name,
};

/// An agent that is a long-lived process. It reads each turn as a line of JSON and writes a line
/// back. Its model calls go through the [proxy](crate::proxy).
///
/// ```
/// use forge_harness_agent::{Agent, WorkerAgent};
///
/// fn bot() -> impl Agent {
///     WorkerAgent::new("python3").arg("worker.py")
/// }
/// ```
///
/// ```python
/// import json, sys
///
/// for line in sys.stdin:
///     turn = json.loads(line)
///     print(json.dumps({"id": turn["id"], "answer": turn["input"].upper()}))
/// ```
///
/// Agents that are built alike share the run's processes. Each has one to itself from its first
/// turn until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct WorkerAgent {
    program: Program,
    proxy: ProxySettings,
    processes: usize,
    lease: Option<WorkerLease>,
}

impl WorkerAgent {
    /// A program on the `PATH`, or at a path that starts at the package folder.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let (proxy, lease) = Default::default();
        Self { program: Program::new(program.into()), proxy, processes: 4, lease }
    }

    /// A Python function, sync or async, such as `app.agent:answer` or `bot.py:answer`.
    pub fn python(function: &str) -> Self {
        let (module, name) = Language::Python.split(function);
        Self::hosting(Language::Python).args(["agent", module, name])
    }

    /// A JavaScript or TypeScript function, sync or async, such as `bot.mjs:answer`.
    pub fn javascript(function: &str) -> Self {
        let (file, name) = Language::JavaScript.split(function);
        Self::hosting(Language::JavaScript).args(["agent", file, name])
    }

    fn hosting(language: Language) -> Self {
        let mut worker = Self::new("");
        worker.program.language = Some(language);
        worker
    }

    /// Sets the program that runs a function, in place of the project's Python or of `node`.
    pub fn interpreter(mut self, program: impl Into<PathBuf>) -> Self {
        self.program.path = program.into();
        self
    }

    /// Sets how many processes there may be, and so how many trials are answered at once. By
    /// default there are up to 4.
    pub fn processes(self, most: u16) -> Self {
        Self { processes: most.max(1).into(), ..self }
    }

    builder!();

    async fn answer(&mut self, turn: &Turn, scope: &Scope) -> Result<Reply> {
        let Self { program, proxy, processes, lease } = self;
        // A lease whose worker was killed is dropped first, or it could wait for its own slot.
        let mut held = match lease.take().filter(|lease| lease.worker.is_some()) {
            Some(held) => held,
            None => WorkerLease::take(program, proxy, *processes, turn, scope).await?,
        };
        let mut worker = held.worker.take().expect("a new lease has a worker");
        let proxy_url = worker.proxy_url;
        let exchange = async |open: Option<&OpenSession>| {
            let mut exchange =
                WorkerTurn { program, worker: &mut worker, turn, scope, open, tools_used: 0 };
            let ended = exchange.run().await?;
            worker.process.output.pass_on();
            held.worker = Some(worker);
            ended
        };
        let reply = run_turn(scope, proxy_url, proxy, exchange).await;
        *lease = Some(held);
        reply
    }
}

impl Agent for WorkerAgent {
    async fn respond(&mut self, turn: &Turn) -> Result<Reply> {
        let scope = Scope::current();
        let reply = attached(self.answer(turn, &scope)).await;
        reply.inspect(|reply| warn_unless_calls_seen(&self.program, reply, &scope))
    }
}

/// Has one of the run's workers for checks take a turn. The check is in `file`, or else in the turn.
pub async fn run_check(language: Language, file: Option<&str>, turn: &Turn) -> Result<Reply> {
    let mut worker = WorkerAgent::hosting(language).arg("check").args(file);
    attached(worker.answer(turn, &Scope::current())).await
}

/// One turn of a worker.
struct WorkerTurn<'a> {
    program: &'a Program,
    worker: &'a mut PooledWorker,
    turn: &'a Turn,
    scope: &'a Scope,
    open: Option<&'a OpenSession>,
    tools_used: usize,
}

/// The fields that tell what a worker's line is.
#[derive(Deserialize)]
struct LineKind {
    id: String,
    /// Only a request has this field. It tells an answer from a request that the worker printed.
    format: Option<IgnoredAny>,
    tool: Option<String>,
    #[serde(default = "no_arguments")]
    arguments: Verbatim,
}

impl WorkerTurn<'_> {
    /// Runs the turn. After an outer error the worker can't be reused; the inner result is the
    /// agent's own.
    async fn run(&mut self) -> Result<Result<Reply>> {
        let id = format!("turn-{:016x}", fastrand::u64(..));
        let mut unsent =
            TurnRequest::new(self.turn).local(self.turn).for_worker(&id, self.turn).line()?;
        loop {
            let line = self.next_line(&unsent, &id).await?;
            unsent.clear();
            let Some((kind, json)) = find(&line, &id) else {
                let is_own = line.starts_with("{\"") && !line.starts_with("{\"format\"");
                if is_own && serde_json::from_str::<IgnoredAny>(&line).is_err() {
                    return Err(self.unreadable(&line, "it is no JSON"));
                }
                self.worker.process.output.push(line.as_bytes());
                continue;
            };
            if let Some(name) = kind.tool {
                unsent = self.use_tool(name, kind.arguments).await?;
                continue;
            }
            let answer = serde_json::from_str::<TurnResponse>(json);
            let ended = answer.map_err(|why| self.unreadable(json, why))?.into_reply();
            let fields = "it has none of `answer`, `failure`, `error` and `tool`";
            return ended.ok_or_else(|| self.unreadable(json, fields));
        }
    }

    /// Sends `unsent`, and returns the next line that mentions the turn's id. It reads while it
    /// writes, or a worker that prints before it has read everything would deadlock.
    async fn next_line(&mut self, unsent: &str, id: &str) -> Result<String> {
        let PooledWorker { process, stdin, .. } = &mut *self.worker;
        let (mut unsent, mut line) = (unsent.as_bytes(), Vec::new());
        loop {
            let more = tokio::select! {
                biased;
                // If it has closed its input, its exit will say why.
                sent = stdin.write(unsent), if !unsent.is_empty() => {
                    unsent = &unsent[sent.unwrap_or(unsent.len())..];
                    continue;
                }
                more = process.read_line(&mut line) => more?,
            };
            let text = String::from_utf8_lossy(&line);
            if text.contains(id) {
                return Ok(json::mended(&text).into());
            }
            process.output.push(&line);
            line.clear();
            if !more {
                let ended = match timeout(Duration::from_secs(1), process.wait()).await {
                    Ok(status) => format!("ended with {}", status?),
                    Err(_) => "closed its output".into(),
                };
                let (program, said) = (self.program, process.output.quote());
                return Err(format!("the worker {program} {ended} before it answered{said}").into());
            }
        }
    }

    /// Runs one of the trial's tools, and gives the line for the worker.
    async fn use_tool(&mut self, name: String, written: Verbatim) -> Result<String> {
        let arguments: Value = serde_json::from_str(&written.0)?;
        // A call that came from the model, through the proxy, is in the transcript already.
        let claimed = self.open.and_then(|open| open.claim(&name, &arguments));
        let call_id = claimed.unwrap_or_else(|| self.record_call(&name, &written));
        let output = call_by_name(&self.turn.tools, &name, arguments).await;
        let failed = output.is_err();
        let text = output.unwrap_or_else(|error| redact(&error.to_string()).into());
        let line = protocol::line(&json!({"output": text, "failed": failed}));
        self.scope.record(Message::Tool { call_id, text, failed });
        line
    }

    /// Records a call and gives its id. That is the same in every run, since it may become part of
    /// a cache key.
    fn record_call(&mut self, name: &str, arguments: &Verbatim) -> String {
        self.tools_used += 1;
        let id = format!("call_{}_{}", self.turn.history.len(), self.tools_used);
        let tool_calls = vec![ToolCall::new(&id, name, &arguments.0)];
        self.scope.record(Message::Assistant { text: String::new(), tool_calls, reasoning: None });
        id
    }

    fn unreadable(&self, line: &str, why: impl std::fmt::Display) -> Error {
        let (program, line) = (self.program, redact(line.trim_end()));
        redact(&format!("can't read a line of the worker {program}: {why}: {line:.300}")).into()
    }
}

/// The worker's message in a line. A stray print without a line end may come before it, and one
/// from another thread after it.
fn find<'a>(line: &'a str, id: &str) -> Option<(LineKind, &'a str)> {
    // The limit keeps a line full of braces from taking quadratic time.
    line.match_indices('{').take(256).find_map(|(start, _)| {
        let mut values =
            serde_json::Deserializer::from_str(&line[start..]).into_iter::<&RawValue>();
        let json = values.next()?.ok()?.get();
        let kind: LineKind = serde_json::from_str(json).ok()?;
        (kind.id == id && kind.format.is_none()).then_some((kind, json))
    })
}
