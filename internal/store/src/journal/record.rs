//! What the journal holds of one trial.

use std::{path::PathBuf, sync::Arc};

use forge_harness_core::{
    Arguments, Digest, Message, ModelCall, Spend, Transcript,
    exchange::{Exchange, Exchanges},
    secret::redact_json,
};
use forge_harness_gate::{CheckId, CheckScore, Measurement, Purpose, Scores, Side, TrialEnding};
use serde::{Deserialize, Serialize};

use super::{
    check::{Category, Check, Diagnosis},
    divergence::Divergence,
    request::RequestParts,
};

/// Whether a trial passed, failed or could not be measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The agent did what was asked.
    Pass,
    /// The agent did not, by its own fault.
    Fail,
    /// The trial could not be measured, as in an outage.
    Error,
}

/// A finished trial of one agent on one case: all that was said, and how it was scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrialRecord {
    /// The case's id.
    pub case: Arc<str>,
    /// Whether the agent was the baseline or the candidate.
    pub side: Side,
    /// The name of the `#[variant]` that stood in for the candidate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<Arc<str>>,
    /// Which of this agent's trials on this case it is, from 0.
    pub number: u32,
    /// Why the gate asked for the trial.
    pub purpose: Purpose,
    /// Whether it passed.
    pub outcome: Outcome,
    /// The weighted mean of its checks. An error has none.
    pub score: Option<f64>,
    /// Why it did not run to its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// How many earlier attempts ended in an error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u32,
    /// The first of those errors that the agent caused, as opposed to an outage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_error: Option<String>,
    /// A digest of its attachments and, in a task without rows, its first question.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asked: Digest,
    /// The digests of the specs that a `#[baseline]` read at a git ref.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub specs_at: Vec<Digest>,
    /// The checks that ran, each with its ordinal among the checks of the same name.
    pub checks: Vec<(u32, Check)>,
    /// The whole conversation.
    pub transcript: Transcript,
    /// Where in the transcript each turn ends. `None` if the whole transcript is one turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns: Option<Vec<TurnEnd>>,
    /// How each scripted or simulated conversation ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conversations: Vec<End>,
    /// The model calls that the agent did not make, such as a judge's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_calls: Vec<ModelCall>,
    /// Whether a live run took its reply, or a judge's, from the cache. It then proves nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached: bool,
    /// What the whole run had spent when the trial ended, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spend: Option<Spend>,
    /// Whether the trial left any file in its folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wrote: bool,
    /// The trial's folder relative to the run's, if it was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// If it replayed an earlier trial, how it compares with that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<ReplayResult>,
    /// What it sent to models and what they answered, a judge's calls included.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Exchanges::is_empty")]
    pub exchanges: Exchanges,
}

/// How a replay compares with the trial that was recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReplayResult {
    /// It made the same requests, and got the same scores.
    Same,
    /// It did not.
    Differs(Box<Divergence>),
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl TrialRecord {
    /// The checks with their ids.
    pub fn checks(&self) -> impl Iterator<Item = (CheckId, &Check)> {
        let checks = self.checks.iter();
        checks.map(|(ordinal, check)| {
            (CheckId { name: check.name.clone(), ordinal: *ordinal }, check)
        })
    }

    /// The text of the agent's last message, if there is one.
    pub fn answer(&self) -> Option<&str> {
        let last =
            self.transcript.messages.iter().rfind(|m| matches!(m, Message::Assistant { .. }));
        last.map(Message::text)
    }

    /// Each kind of mistake that the agent made.
    pub fn diagnoses(&self) -> Vec<Diagnosis> {
        let of_checks = self.checks.iter().filter_map(|(_, check)| check.diagnosis.clone());
        let of_stop = match self.stop {
            Some(Stop::Failed { category, .. }) => Some(category.into()),
            _ => None,
        };
        let mut diagnoses: Vec<Diagnosis> = of_checks.chain(of_stop).collect();
        diagnoses.sort_by_key(|diagnosis| diagnosis.category);
        diagnoses.dedup_by_key(|diagnosis| diagnosis.category);
        diagnoses
    }

    /// The trial as the gate sees it.
    #[doc(hidden)]
    pub fn measurement(&self) -> Measurement {
        let failed = || self.checks.iter().any(|(_, check)| !check.passed);
        let (answers, spoke) = self.answers();
        let ending = match &self.stop {
            Some(Stop::Error { .. }) => return Measurement::Error,
            Some(Stop::Failed { .. }) if spoke => TrialEnding::CutShort,
            Some(Stop::Failed { .. }) => TrialEnding::NoReply,
            // An agent that swallows its errors and answers nothing is as broken as one that panics.
            None if !spoke && self.answer().is_some() && (failed() || !self.wrote) => {
                TrialEnding::Mute
            }
            None => TrialEnding::Finished,
        };
        let checks = self.checks().map(|(id, check)| {
            let &Check { weight, critical, score, passed, .. } = check;
            CheckScore { id, weight, critical, score, passed }
        });
        Measurement::Scored(Scores {
            checks: checks.collect(),
            ending,
            answers,
            latency: self.transcript.latency,
            cost: self.transcript.cost(),
            cached: self.cached,
            erred: self.own_error.is_some(),
            as_recorded: self.replay == Some(ReplayResult::Same),
        })
    }

    /// Where it first differs from the trial that it replayed.
    pub fn divergence(&self) -> Option<&Divergence> {
        match self.replay.as_ref()? {
            ReplayResult::Same => None,
            ReplayResult::Differs(divergence) => Some(divergence),
        }
    }

    /// The agent's first request to a model.
    #[doc(hidden)]
    pub fn first_request(&self) -> Option<RequestParts> {
        let first = self.exchanges.iter().find(|exchange| !exchange.auxiliary)?;
        Some(RequestParts::of(&first.address, &first.request))
    }

    /// Whether it was scored, the agent called a model, and all of its calls are in the exchanges. A
    /// replay would show nothing of an agent whose calls are not seen.
    #[doc(hidden)]
    pub fn can_be_replayed(&self) -> bool {
        self.outcome != Outcome::Error
            && self.exchanges.of_agent() >= self.transcript.calls.len().max(1)
    }

    /// A digest of its checks' results, and of whether it ran to its end.
    #[doc(hidden)]
    pub fn scores_digest(&self) -> Digest {
        let start = Digest::of([self.outcome as u8, u8::from(self.stop.is_some())]);
        self.checks.iter().fold(start, |all, (_, check)| {
            all.and(&*check.name).and(format!("{:.4} {}", check.score, check.passed))
        })
    }

    /// A copy with keys redacted. Ids are kept, since they tie the trial to its case and checks.
    pub(super) fn redacted(&self) -> serde_json::Result<Self> {
        let Self {
            stop, own_error, checks, transcript, conversations, other_calls, replay, ..
        } = self;
        let exchanges = Vec::from_iter(self.exchanges.iter());
        let texts = (stop, own_error, checks, transcript, conversations, other_calls, replay);
        let ((stop, own_error, checks, transcript, conversations, other_calls, replay), exchanges): (_, Vec<Exchange>) =
            serde_json::from_str(&redact_json(&serde_json::to_string(&(texts, exchanges))?))?;
        let mut safe = Self {
            stop,
            own_error,
            checks,
            transcript,
            conversations,
            other_calls,
            replay,
            exchanges: exchanges.into_iter().collect(),
            ..self.clone()
        };
        for ((_, safe), (_, check)) in safe.checks.iter_mut().zip(&self.checks) {
            safe.name = check.name.clone();
        }
        Ok(safe)
    }

    /// A digest of all that the agent said and called, and whether that was anything at all.
    #[doc(hidden)]
    pub fn answers(&self) -> (Digest, bool) {
        let (mut digest, mut spoke) = (Digest::default(), false);
        for message in &self.transcript.messages {
            let Message::Assistant { text, tool_calls, .. } = message else { continue };
            digest = and_text(digest, text);
            spoke |= !text.trim_start().is_empty() || !tool_calls.is_empty();
            for call in tool_calls {
                let arguments = match &call.arguments {
                    Arguments::Json(arguments) => &arguments.to_string(),
                    Arguments::Malformed(text) => text,
                };
                digest = and_text(digest.and(&call.name), arguments);
            }
        }
        (digest, spoke)
    }
}

/// The start of the name of the folder that holds a run's trial folders. Random letters follow.
#[doc(hidden)]
pub const TEMP_PREFIX: &str = "forge-trials-";

/// Adds a text to a digest, without the part of a trial's folder that each run picks anew.
fn and_text(digest: Digest, text: &str) -> Digest {
    let mut pieces = text.split(TEMP_PREFIX);
    let digest = digest.and(pieces.next().unwrap_or_default());
    pieces.fold(digest, |all, piece| all.and(piece.trim_start_matches(char::is_alphanumeric)))
}

/// Why a trial did not run to its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Stop {
    /// The agent made a mistake of this category, and `why` says what happened.
    Failed { category: Category, why: String },
    /// The trial could not be measured, and `why` says what happened.
    Error {
        why: String,
        /// Whether another attempt can help.
        #[serde(skip)]
        retry: Retry,
    },
}

/// Whether another attempt at a trial can help.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Retry {
    /// The cause may be temporary.
    MayHelp,
    /// The cause may be temporary, but the error is the agent's own and counts against it.
    Counted,
    /// Another attempt would end the same way.
    #[default]
    Pointless,
}

impl Stop {
    /// An error that another attempt would meet too.
    pub fn error(why: impl Into<String>) -> Self {
        Self::Error { why: why.into(), retry: Retry::Pointless }
    }

    /// Whether the trial could not be measured.
    pub fn is_error(&self) -> bool {
        matches!(self, Self::Error { .. })
    }

    /// What happened.
    pub fn why(&self) -> &str {
        let (Self::Failed { why, .. } | Self::Error { why, .. }) = self;
        why
    }
}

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
