//! Who answers in a trial: a function, an agent that a function builds, or an earlier run.

use forge_harness_agent::{Agent, Reply, Turn};
use forge_harness_store::journal::{Retry, Stop};

use super::replay::Replay;
use crate::{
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
    Builder(fn() -> UserCall<'static, Box<dyn DynAgent>>),
}

pub enum Responder {
    Unbuilt(AgentForm),
    Built(Box<dyn DynAgent>),
    Replay(Replay),
}

impl Responder {
    /// Runs the builder, if there is one left to run. Even its panic is an error and not a failure,
    /// because an agent that does not exist has not answered wrongly.
    pub async fn build(&mut self) -> Result<(), Stop> {
        if let Self::Unbuilt(AgentForm::Builder(build)) = self {
            *self = Self::Built(catch_async(build()).await.map_err(|error| Stop::Error {
                retry: match error {
                    UserCodeError::Outage(_) => Retry::MayHelp,
                    UserCodeError::Other(_) => Retry::Counted,
                    UserCodeError::Failure(_) | UserCodeError::Panic(_) => Retry::Pointless,
                },
                why: format!("the agent could not be built: {error}"),
            })?);
        }
        Ok(())
    }

    pub async fn respond(&mut self, turn: &Turn) -> Result<Reply, Stop> {
        let call = match self {
            Self::Unbuilt(AgentForm::Function(answer)) => answer(turn),
            Self::Unbuilt(AgentForm::Builder(_)) => {
                return Err(Stop::error("the agent is not built"));
            }
            Self::Built(agent) => agent.respond(turn),
            Self::Replay(replay) => return replay.respond(turn).await,
        };
        catch_async(call).await.map_err(|error| match error {
            UserCodeError::Failure(why) => Stop::Failed { category: Category::AgentFailure, why },
            UserCodeError::Panic(why) => Stop::Failed { category: Category::Panic, why },
            UserCodeError::Outage(why) => Stop::Error { why, retry: Retry::MayHelp },
            UserCodeError::Other(why) => Stop::Error { why, retry: Retry::Counted },
        })
    }
}
