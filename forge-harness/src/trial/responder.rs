//! Who answers in a trial: a function, an agent that a function builds, the base, or an earlier run.

use std::{collections::VecDeque, time::Duration};

use forge_harness_agent::{Agent, Reply, Turn, calls::Scope};
use forge_harness_core::{Arguments, Digest, Message, Transcript, redact, secret::restore_json};
use forge_harness_store::journal::{Retry, Stop, TrialRecord, TurnEnd};

use crate::{
    base::{Conversation, Unusable},
    score::Category,
    user_code::{UserCall, UserCodeError, catch_async},
};

/// [`Agent`] in a form that can be boxed.
pub trait DynAgent {
    /// Answers one turn.
    fn respond<'a>(&'a mut self, turn: &'a Turn) -> UserCall<'a, Reply>;
}

impl<A: Agent> DynAgent for A {
    fn respond<'a>(&'a mut self, turn: &'a Turn) -> UserCall<'a, Reply> {
        Box::pin(async {
            Agent::respond(self, turn).await.map_err(|error| UserCodeError::of(error.as_std()))
        })
    }
}

/// The two forms of a function that is marked as an agent.
#[derive(Clone, Copy)]
pub enum AgentForm {
    /// The function answers.
    Function(for<'a> fn(&'a Turn) -> UserCall<'a, Reply>),
    /// The function builds an agent, once a trial.
    Builder(&'static (dyn Fn() -> UserCall<'static, Box<dyn DynAgent>> + Sync)),
}

impl AgentForm {
    /// The agent for one trial.
    pub(crate) async fn build(self) -> Result<BuiltAgent, UserCodeError> {
        match self {
            Self::Function(answer) => Ok(BuiltAgent::Function(answer)),
            Self::Builder(build) => build().await.map(BuiltAgent::Value),
        }
    }
}

pub enum BuiltAgent {
    Function(for<'a> fn(&'a Turn) -> UserCall<'a, Reply>),
    Value(Box<dyn DynAgent>),
}

impl BuiltAgent {
    pub fn respond<'a>(&'a mut self, turn: &'a Turn) -> UserCall<'a, Reply> {
        match self {
            Self::Function(answer) => answer(turn),
            Self::Value(agent) => agent.respond(turn),
        }
    }
}

pub enum Responder {
    Unbuilt(AgentForm),
    Built(BuiltAgent),
    Base(Conversation),
    Earlier(EarlierReplies),
}

impl Responder {
    /// Runs the builder, if there is one left to run. Even its panic is an error and not a failure,
    /// because an agent that does not exist has not answered wrongly.
    pub async fn build(&mut self) -> Result<(), Stop> {
        let built = match self {
            Self::Unbuilt(form) => {
                catch_async(form.build()).await.map(|it| *self = Self::Built(it))
            }
            Self::Base(base) => base.build().await.map_err(without_base)?,
            Self::Built(_) | Self::Earlier(_) => Ok(()),
        };
        built.map_err(|error| Stop::Error {
            retry: match error {
                UserCodeError::Outage(_) => Retry::MayHelp,
                UserCodeError::Other(_) => Retry::Counted,
                UserCodeError::Failure(_) | UserCodeError::Panic(_) => Retry::Pointless,
            },
            why: format!("the agent could not be built: {error}"),
        })
    }

    pub async fn respond(&mut self, turn: &Turn) -> Result<Reply, Stop> {
        let answered = match self {
            Self::Unbuilt(_) => return Err(Stop::error("the agent is not built")),
            Self::Built(agent) => catch_async(agent.respond(turn)).await,
            // The trial's tools run in here, and may panic.
            Self::Base(base) => match catch_async(async { Ok(base.respond(turn).await) }).await {
                Ok(answered) => answered.map_err(without_base)?,
                Err(panic) => Err(panic),
            },
            Self::Earlier(replies) => return replies.respond(turn).await,
        };
        answered.map_err(|error| match error {
            UserCodeError::Failure(why) => Stop::Failed { category: Category::AgentFailure, why },
            UserCodeError::Panic(why) => Stop::Failed { category: Category::Panic, why },
            UserCodeError::Outage(why) => Stop::Error { why, retry: Retry::MayHelp },
            UserCodeError::Other(why) => Stop::Error { why, retry: Retry::Counted },
        })
    }
}

fn without_base(Unusable(why): Unusable) -> Stop {
    Stop::error(format!("the base can't be used: {why}"))
}

/// Repeats the replies of an earlier trial, so that the trial can be scored again.
pub struct EarlierReplies {
    /// Each question that was answered, and its reply.
    turns: VecDeque<(String, Reply)>,
    /// Why the question after those got no reply.
    stop: Option<Stop>,
    specs_at: Vec<Digest>,
}

impl EarlierReplies {
    pub fn new(trial: TrialRecord) -> serde_json::Result<Self> {
        let ends = trial.turns.unwrap_or_else(|| vec![TurnEnd::of(&trial.transcript)]);
        // The journal's copy is redacted, and checks have to see what the agent really said.
        let transcript: Transcript = match restore_json(&serde_json::to_string(&trial.transcript)?)
        {
            Ok(restored) => serde_json::from_str(&restored)?,
            Err(why) => {
                let stop = Stop::error(format!("this trial can't be rescored: {why}"));
                return Ok(Self {
                    turns: VecDeque::new(),
                    stop: Some(stop),
                    specs_at: trial.specs_at,
                });
            }
        };
        let starts = [TurnEnd::default()].into_iter().chain(ends.iter().copied());
        let turns = starts.zip(&ends).map_while(|(start, end)| turn(&transcript, start, *end));
        let unanswered = ends.last().map_or(0, |end| end.messages) < transcript.messages.len();
        let stop = trial.stop.filter(|_| unanswered);
        Ok(Self { turns: turns.collect(), stop, specs_at: trial.specs_at })
    }

    async fn respond(&mut self, turn: &Turn) -> Result<Reply, Stop> {
        self.specs_at.drain(..).for_each(|spec| Scope::current().add_spec_at(spec));
        let unknown = || Stop::error("the recorded run has no answer to this question");
        let (question, reply) =
            self.turns.pop_front().ok_or_else(|| self.stop.take().unwrap_or_else(unknown))?;
        if redact(&question) != redact(turn.text()) {
            return Err(unknown());
        }
        // Repeat the tool calls, because the task may check the state that they left behind.
        for call in reply.transcript.tool_calls() {
            if let (Some(tool), Arguments::Json(arguments)) =
                (turn.tool(&call.name), &call.arguments)
            {
                let _ = tool.call(arguments.clone()).await;
            }
        }
        Ok(reply)
    }
}

/// The question and the reply that lie between two points of a transcript.
fn turn(whole: &Transcript, start: TurnEnd, end: TurnEnd) -> Option<(String, Reply)> {
    let [question, between @ .., answer] = whole.messages.get(start.messages..end.messages)? else {
        return None;
    };
    let mut reply = Reply::new(answer.text());
    let part = &mut reply.transcript;
    part.messages = between.to_vec();
    part.calls = whole.calls.get(start.calls..end.calls)?.to_vec();
    part.reviews = whole.reviews.get(start.reviews..end.reviews)?.to_vec();
    part.latency = Duration::from_micros(end.micros.saturating_sub(start.micros));
    let earlier = whole.messages[..start.messages].iter();
    let said = earlier.filter(|message| matches!(message, Message::Assistant { .. })).count();
    part.reviews.iter_mut().for_each(|review| review.after = review.after.saturating_sub(said));
    Some((question.text().to_owned(), reply))
}
