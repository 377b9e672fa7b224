//! The thread that builds the base, starts it and listens to it, until the run ends.

use std::{
    hash::{BuildHasher, RandomState},
    io::{self, Read},
    net::{Ipv4Addr, TcpListener, TcpStream},
    process::{Command, ExitStatus},
    sync::{Arc, atomic::Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use forge_harness_agent::{
    __private::{CallEvent, RunContext},
    ProviderError, ProviderErrorKind,
};
use forge_harness_base::{BaseBuild, BuiltBase, Steps};
use forge_harness_core::{Format, Secret, lock, whole_file};
use serde_json::json;
use tokio::runtime::Handle;

use super::{
    process::{POLL, Process},
    protocol::{Answer, Connection, FromBase, Invitation, ToBase, TrialNews},
    state::BaseState,
};
use crate::user_code::UserCodeError;

/// How long a base that has closed its connection gets to exit.
const EXIT: Duration = Duration::from_secs(1);

pub struct Host {
    pub state: Arc<BaseState>,
    pub runtime: Handle,
}

impl Steps for Host {
    fn show(&self, activity: &str) {
        *lock(&self.state.activity) = activity.into();
    }

    fn run(&self, command: Command) -> io::Result<()> {
        let mut process = self.start(command)?;
        loop {
            match self.poll(&mut process)? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(io::Error::other(process.cause(status))),
                None => process.last_line().iter().for_each(|line| self.show(line)),
            }
        }
    }
}

impl Host {
    /// Serves the run whose model calls are `calls`. It returns only with the reason that it ended.
    pub fn serve(&self, build: &BaseBuild, calls: &RunContext) -> io::Result<()> {
        let built = build.prepare(self)?;
        self.show("starting");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let random = || RandomState::new().hash_one(0);
        let invitation = Invitation {
            format: Format,
            address: listener.local_addr()?,
            token: format!("{:016x}{:016x}", random(), random()),
            calls: calls.settings().clone(),
        };
        // Only its owner can read this folder, and so the token.
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = folder.prefix("forge-base-").tempdir()?;
        let plan = folder.path().join("plan.json");
        whole_file::write_json(&plan, &json!({"format": 1, "work": {"serve": invitation}}))?;
        // A binary that is too old to know plans would otherwise pay for a whole run.
        let mut command = built.list_tests()?;
        command.env("FORGE_PLAN", plan);
        let mut process = self.start(command)?;
        let connection =
            Connection::new(self.accept(&listener, &invitation.token, &mut process)?)?;
        drop((listener, folder));

        let connection = self.state.connection.get_or_init(|| connection);
        for message in connection.receive() {
            match message? {
                FromBase::Ready => {
                    process.forward_output();
                    self.state.is_ready.store(true, SeqCst);
                }
                message => self.handle(message, connection, &built, calls),
            }
        }
        let closed = Instant::now();
        while closed.elapsed() < EXIT {
            if let Some(status) = process.status()? {
                return Err(io::Error::other(format!(
                    "its process ended: {}",
                    process.cause(status)
                )));
            }
            thread::sleep(Duration::from_millis(1));
        }
        Err(io::Error::other("it closed its connection"))
    }

    fn start(&self, command: Command) -> io::Result<Process> {
        self.check_stop()?;
        Process::start(command, &self.runtime)
    }

    fn poll(&self, process: &mut Process) -> io::Result<Option<ExitStatus>> {
        self.check_stop()?;
        thread::sleep(POLL);
        process.status()
    }

    fn check_stop(&self) -> io::Result<()> {
        match self.state.is_stopping.load(SeqCst) {
            true => Err(io::ErrorKind::Interrupted.into()),
            false => Ok(()),
        }
    }

    /// Waits for the connection that starts with `token`.
    fn accept(
        &self,
        listener: &TcpListener,
        token: &str,
        process: &mut Process,
    ) -> io::Result<TcpStream> {
        let checked = |mut stream: TcpStream| {
            let mut said = vec![0; token.len()];
            stream.set_nonblocking(false).ok()?;
            stream.set_read_timeout(Some(Duration::from_secs(10))).ok()?;
            stream.read_exact(&mut said).ok()?;
            stream.set_read_timeout(None).ok()?;
            (said == token.as_bytes()).then_some(stream)
        };
        listener.set_nonblocking(true)?;
        loop {
            let ended = self.poll(process)?;
            if let Some(stream) = listener.accept().ok().and_then(|(stream, _)| checked(stream)) {
                return Ok(stream);
            }
            let Some(status) = ended else { continue };
            let cause = process.cause(status);
            return Err(io::Error::other(
                match status.success() || cause.contains("read the plan") {
                    true => "its forge-harness is too old to serve as a base".into(),
                    false => format!("it did not start: {cause}"),
                },
            ));
        }
    }

    fn handle(&self, message: FromBase, base: &Connection, built: &BuiltBase, calls: &RunContext) {
        match message {
            FromBase::Ready => {}
            FromBase::Failed(why) => self.state.fail(&why),
            FromBase::OverBudget(why) => {
                calls.stop(ProviderError::new(ProviderErrorKind::Budget, why));
            }
            FromBase::Warnings(all) => *lock(&self.state.warnings) = all,
            FromBase::Keys(keys) => keys.iter().for_each(|key| drop(Secret::new(key))),
            FromBase::Event(request, event) => {
                base.send(&ToBase::Answer(request, self.allow(&event, built, calls)));
            }
            FromBase::Trial(id, news) => {
                if let Some(TrialNews::Tool { request, .. } | TrialNews::Folder { request }) =
                    self.state.deliver(id, news)
                {
                    let over = UserCodeError::Other("the trial is over".into());
                    base.send(&ToBase::Answer(request, Err(over)));
                }
            }
        }
    }

    fn allow(&self, event: &CallEvent, built: &BuiltBase, calls: &RunContext) -> Answer {
        match event {
            CallEvent::Start { folder, words } => {
                built.disguise(folder, words).iter().for_each(|why| self.state.fail(why));
            }
            CallEvent::Post(address) => drop(self.state.address.set(address.clone())),
            _ => {}
        }
        // What a base that has failed has spent still counts, but it starts nothing more.
        let has_ended = matches!(event, CallEvent::Charge(_) | CallEvent::Refund { .. });
        match self.state.failure().filter(|_| !has_ended) {
            Some(why) => Err(why.to_owned()),
            None => calls.count(event).map_err(|cause| cause.to_string()),
        }
        .map(|()| String::new())
        .map_err(UserCodeError::Other)
    }
}
