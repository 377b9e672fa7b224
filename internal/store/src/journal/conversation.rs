use forge_harness_core::Transcript;
use serde::{Deserialize, Serialize};

/// How far a transcript had come at the end of a turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnEnd {
    /// The number of messages.
    pub messages: usize,
    /// The number of model calls.
    pub calls: usize,
    /// The number of reviews by the guard.
    pub reviews: usize,
    /// The latency so far, in microseconds.
    pub micros: u64,
}

impl TurnEnd {
    /// Where `transcript` ends.
    pub fn of(transcript: &Transcript) -> Self {
        Self {
            messages: transcript.messages.len(),
            calls: transcript.calls.len(),
            reviews: transcript.reviews.len(),
            micros: transcript.latency.as_micros().try_into().unwrap_or(u64::MAX),
        }
    }
}

/// How a conversation ended, as the journal holds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct End {
    /// Why it stopped.
    pub reason: Ending,
    /// How many times the agent answered.
    pub turns: usize,
    /// The simulated user's explanation.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub why: String,
}

/// Why a conversation stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// The script had no more turns.
    ScriptEnded,
    /// The simulated user believes that its goal is met.
    GoalMet,
    /// The simulated user saw no way to its goal.
    GaveUp,
    /// The simulated user would have gone on.
    TurnLimit,
}

impl End {
    #[doc(hidden)]
    pub fn new(reason: Ending, turns: usize, why: String) -> Self {
        Self { reason, turns, why }
    }
}
