use std::{
    io::{self, Write},
    path::PathBuf,
    process::Stdio,
};

use tokio::io::AsyncWriteExt;

use super::{
    process::{ChildProcess, machine_fault},
    program::{Program, absolute, builder},
    protocol::TurnRequest,
    run_turn, warn_unless_calls_seen,
};
use crate::{
    Agent, Error, Reply, Result, Turn,
    calls::Scope,
    proxy::{ProxySettings, ProxyUrl},
    runtime::attached,
};

/// An agent that is a command, started for each turn. It reads the question from standard input
/// and writes the answer to standard output. Its model calls go through the [proxy](crate::proxy).
///
/// ```
/// use forge_harness_agent::{Agent, CommandAgent};
///
/// fn bot() -> impl Agent {
///     CommandAgent::new("python3").arg("agent.py")
/// }
/// ```
///
/// `FORGE_SPEC` holds the spec's path, `FORGE_TRIAL_DIR` the trial's folder, and `FORGE_TURN` the
/// path of a JSON file with the whole turn. Whatever it starts ends when the agent is dropped.
#[derive(Debug)]
#[must_use]
pub struct CommandAgent {
    program: Program,
    proxy: ProxySettings,
    /// Earlier turns' processes. What they started, such as a server, must stay up for the task to
    /// check.
    finished: Vec<ChildProcess>,
}

impl CommandAgent {
    /// The exit code with which a command marks its own [`Failure`](crate::Failure). Any other but
    /// 0 is an error of the agent's.
    pub const FAILED: i32 = 65;

    /// A program on the `PATH`, or at a path that starts at the package folder.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let (proxy, finished) = Default::default();
        Self { program: Program::new(program.into()), proxy, finished }
    }

    builder!();
}

impl Agent for CommandAgent {
    async fn respond(&mut self, turn: &Turn) -> Result<Reply> {
        let (scope, proxy_url) = (Scope::current(), self.program.proxy_url()?);
        let Self { program, proxy, finished } = self;
        let run = async |_: Option<&_>| {
            let (process, reply) = run(program, turn, proxy_url, proxy, &scope).await?;
            finished.push(process);
            Ok(reply)
        };
        attached(run_turn(&scope, proxy_url, proxy, run))
            .await
            .inspect(|reply| warn_unless_calls_seen(program, reply, &scope))
    }
}

async fn run(
    program: &Program,
    turn: &Turn,
    proxy_url: Option<ProxyUrl>,
    proxy: &ProxySettings,
    scope: &Scope,
) -> Result<(ChildProcess, Reply)> {
    let question = TurnRequest::new(turn).local(turn).line()?;
    let prepare = || {
        // It is not in the trial's folder, which a task may expect to hold only the agent's work.
        let mut file = tempfile::Builder::new().prefix("forge-turn-").suffix(".json").tempfile()?;
        file.write_all(question.as_bytes())?;
        io::Result::Ok((file, program.command(turn, proxy_url, proxy, scope)?))
    };
    let (file, mut command) =
        prepare().map_err(|why| machine_fault(format!("can't start {program}: {why}")))?;
    command.env("FORGE_TURN", file.path()).env("FORGE_TRIAL_DIR", absolute(turn.dir()));
    let mut process = ChildProcess::start(program, command, Stdio::piped(), scope)?;

    let mut stdin = process.child.stdin.take().expect("it is piped");
    let ask = async move {
        // A command need not read its question.
        let _ = stdin.write_all(turn.text().as_bytes()).await;
        drop(stdin);
        std::future::pending().await
    };
    let mut answer = Vec::new();
    let status = tokio::select! {
        biased;
        never = ask => never,
        status = async {
            while process.read_line(&mut answer).await? {}
            Ok::<_, Error>(process.wait().await?)
        } => status?,
    };
    match status.code() {
        Some(0) => process.output.pass_on(),
        Some(CommandAgent::FAILED) => {
            return Err(Error::failure(format!("{program} gave up{}", process.output.quote())));
        }
        _ => return Err(format!("{program} ended with {status}{}", process.output.quote()).into()),
    }
    let reply = Reply::new(String::from_utf8_lossy(&answer).trim_end_matches(['\r', '\n']));
    Ok((process, reply))
}
