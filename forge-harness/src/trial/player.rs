//! Whoever answers in a trial.

use forge_harness_agent::{Agent, Reply, Turn};
use forge_harness_store::journal::{Retry, Stop};

use super::{Fault, Replay, catch_async};
use crate::{
    score::Category,
    suite::registry::{Call, Make},
};

/// The twin of [`Agent`] that can be boxed.
pub trait AnyAgent {
    /// Answers one turn.
    fn respond<'a>(&'a mut self, turn: &'a Turn) -> Call<'a, Reply>;
}

impl<A: Agent> AnyAgent for A {
    fn respond<'a>(&'a mut self, turn: &'a Turn) -> Call<'a, Reply> {
        Box::pin(async {
            Agent::respond(self, turn).await.map_err(|error| Fault::of(error.as_std()))
        })
    }
}

pub(crate) enum Player {
    /// A function that answers, or one that will build an agent at the first question.
    Unbuilt(&'static Make),
    Built(Box<dyn AnyAgent>),
    Replay(Replay),
}

impl Player {
    /// An agent that does not exist has not answered wrongly, even if its builder panicked.
    pub async fn build(&mut self) -> Result<(), Stop> {
        if let Self::Unbuilt(Make::Builder(build)) = self {
            *self = Self::Built(catch_async(build()).await.map_err(|fault| Stop::Error {
                retry: match fault {
                    Fault::Outage(_) => Retry::MayHelp,
                    Fault::Error(_) => Retry::Counted,
                    Fault::Failure(_) | Fault::Panic(_) => Retry::Pointless,
                },
                why: format!("the agent could not be built: {fault}"),
            })?);
        }
        Ok(())
    }

    pub async fn respond(&mut self, turn: &Turn) -> Result<Reply, Stop> {
        let call = match self {
            Self::Unbuilt(Make::Function(answer)) => answer(turn),
            Self::Unbuilt(Make::Builder(_)) => return Err(Stop::error("the agent is not built")),
            Self::Built(agent) => agent.respond(turn),
            Self::Replay(replay) => return replay.respond(turn).await,
        };
        catch_async(call).await.map_err(|fault| match fault {
            Fault::Failure(why) => Stop::Failed { category: Category::AgentFailure, why },
            Fault::Panic(why) => Stop::Failed { category: Category::Panic, why },
            Fault::Outage(why) => Stop::Error { why, retry: Retry::MayHelp },
            Fault::Error(why) => Stop::Error { why, retry: Retry::Counted },
        })
    }
}
