//! What a run and its base say to each other: lines of JSON, on one loopback connection.
//!
//! The base may be built with an older release. Any change here has to raise [`VERSION`].

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{Shutdown, SocketAddr, TcpStream},
    path::PathBuf,
    sync::Mutex,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use forge_harness_agent::{
    __private::{CacheOwner, CallEvent, CallPurpose, CallSettings},
    Input, Tool, Turn,
};
use forge_harness_core::{Attachment, Format, Message, Transcript, exchange::Exchange, lock};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::user_code::UserCodeError;

const VERSION: u32 = 1;

/// How the base finds the run that it serves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Invitation {
    pub(crate) format: Format<VERSION>,
    pub(crate) address: SocketAddr,
    /// The base's first line, since any process can connect to a loopback port.
    pub(crate) token: String,
    pub(crate) calls: CallSettings,
}

/// Numbers a trial's conversation with the base, or a request of the base's.
pub type Id = u64;
/// The answer to a request of the base's.
pub type Answer = Result<String, UserCodeError>;

#[derive(Serialize, Deserialize)]
pub enum ToBase {
    /// Builds an agent for a trial.
    Open {
        id: Id,
        trial: u32,
        purpose: CallPurpose,
        owner: Option<CacheOwner>,
        resumed: bool,
        /// The run's package folder, if it records the trial's exchanges.
        recorded_in: Option<PathBuf>,
    },
    Ask(Id, Box<SentTurn>),
    /// Drops the agent, even in the middle of a turn.
    Close(Id),
    Answer(Id, Answer),
}

#[derive(Serialize, Deserialize)]
pub enum FromBase {
    /// Its `#[setup]` functions have run.
    Ready,
    /// It can't go on, for this reason.
    Failed(String),
    /// The budget can't be kept, for this reason.
    OverBudget(String),
    /// All its warnings so far.
    Warnings(Vec<String>),
    /// The keys that it knows, so that they are redacted from its replies.
    Keys(Vec<String>),
    /// A request to go ahead.
    Event(Id, CallEvent),
    Trial(Id, TrialNews),
}

/// What happens while an agent is built or asked.
#[derive(Serialize, Deserialize)]
pub enum TrialNews {
    /// A request to run one of the trial's tools.
    Tool { request: Id, name: String, arguments: Value },
    /// A request to make the trial's folder, and to name it.
    Folder { request: Id },
    /// A request for the JSON of a `Lookup`, for a call that the agent is about to make.
    LookUp { request: Id, address: String, body: String },
    /// A request for the JSON of the address that a replay's next call went to.
    NextAddress { request: Id },
    /// A call was answered.
    Exchange(Box<Exchange>),
    /// The latency so far, and the outage that the agent has met.
    Progress { elapsed: Duration, outage: Option<String> },
    /// The reply's text and what the agent reports, and the model calls that were seen.
    Done { reply: Result<(String, Transcript), UserCodeError>, seen: Transcript },
}

/// A turn, without the spec, since the base has its own.
#[derive(Serialize, Deserialize)]
pub struct SentTurn {
    is_json: bool,
    /// The history, and then the question.
    messages: Vec<Message>,
    /// The content of their attachments, which a message leaves out of its JSON.
    files: Vec<String>,
    /// Each one's name, description and parameters.
    tools: Vec<(String, String, Value)>,
}

fn attachments(messages: &mut [Message]) -> impl Iterator<Item = &mut Attachment> {
    messages.iter_mut().flat_map(|message| match message {
        Message::User { attachments, .. } => &mut attachments[..],
        _ => &mut [],
    })
}

impl SentTurn {
    pub fn of(turn: &Turn) -> Self {
        let mut messages = turn.history.clone();
        messages.push(Message::User {
            text: turn.text().into(),
            attachments: turn.attachments.clone(),
        });
        let files =
            attachments(&mut messages).map(|it| BASE64_STANDARD.encode(it.bytes())).collect();
        let tool = |it: &Tool| (it.name().into(), it.description().into(), it.parameters().clone());
        let tools = turn.tools.iter().map(tool).collect();
        Self { is_json: matches!(turn.input, Input::Json(_)), messages, files, tools }
    }

    /// `tool` makes a tool of a name, a description and parameters.
    pub fn into_turn(mut self, tool: impl Fn(String, String, Value) -> Tool) -> Turn {
        for (file, content) in attachments(&mut self.messages).zip(self.files) {
            let bytes = BASE64_STANDARD.decode(content).unwrap_or_default();
            *file = Attachment::new(file.name(), file.media_type(), bytes);
        }
        let mut turn = Turn::new("");
        if let Some(Message::User { text, attachments }) = self.messages.pop() {
            turn.input = if self.is_json { Input::Json(text) } else { Input::Text(text) };
            turn.attachments = attachments;
        }
        turn.history = self.messages;
        turn.tools = self.tools.into_iter().map(|it| tool(it.0, it.1, it.2)).collect();
        turn
    }
}

/// One end of the connection. Any thread may send.
pub struct Connection {
    stream: TcpStream,
    sending: Mutex<()>,
}

impl Connection {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream, sending: Mutex::default() })
    }

    /// A broken connection is not reported here, since it also ends what [`receive`] gives.
    ///
    /// [`receive`]: Self::receive
    pub fn send(&self, message: &impl Serialize) {
        let sent = serde_json::to_vec(message).map_err(io::Error::from).and_then(|mut line| {
            line.push(b'\n');
            let _sending = lock(&self.sending);
            (&self.stream).write_all(&line)
        });
        if sent.is_err() {
            self.close(Shutdown::Both);
        }
    }

    /// The messages from the other end, until it closes.
    pub fn receive<T: DeserializeOwned>(&self) -> impl Iterator<Item = io::Result<T>> {
        let lines = BufReader::new(&self.stream).lines().map_while(Result::ok);
        lines.map(|line| Ok(serde_json::from_str(&line)?))
    }

    pub fn close(&self, how: Shutdown) {
        // It fails only if the connection is closed already.
        let _ = self.stream.shutdown(how);
    }
}
