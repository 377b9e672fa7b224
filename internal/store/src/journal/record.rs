//! A finished trial, as the journal holds it.

use std::{path::PathBuf, sync::Arc};

use forge_harness_core::{
    Arguments, Digest, Message, ModelCall, Spend, Transcript, secret::redact_json,
};
use forge_harness_gate::{CheckId, CheckScore, Ending, Measurement, Purpose, Scores, Side};
use serde::{Deserialize, Serialize};

use crate::journal::{Check, Diagnosis, End, Stop, TurnEnd};

/// What came of a trial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The agent did what was asked.
    Pass,
    /// It did not, by its own fault.
    Fail,
    /// It could not be measured.
    Error,
}

/// One agent on one case, once: all that was said, and how it was scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrialRecord {
    /// The case's id.
    pub case: Arc<str>,
    /// The agent.
    pub side: Side,
    /// The name of the `#[variant]` that stood in for the candidate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<Arc<str>>,
    /// Counts this agent's trials on this case, from 0.
    pub number: u32,
    /// Why it was run.
    pub purpose: Purpose,
    /// What came of it.
    pub outcome: Outcome,
    /// The weighted mean of its checks. An error has none.
    pub score: Option<f64>,
    /// Why it did not run to its end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// How many earlier attempts ended in an error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u32,
    /// The first of those errors that was the agent's own, and no outage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_error: Option<String>,
    /// Covers its attachments and, in a task without rows, its first question.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asked: Digest,
    /// The checks that ran, each after its ordinal.
    pub checks: Vec<(u32, Check)>,
    /// The whole conversation.
    pub transcript: Transcript,
    /// Where each answer leaves the transcript, unless there is one and it ends it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turns: Option<Vec<TurnEnd>>,
    /// How each scripted or simulated conversation ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conversations: Vec<End>,
    /// The model calls of judges and others that are not the agent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub other_calls: Vec<ModelCall>,
    /// Whether the cache gave its reply or a judge's in a live run, so that it decides nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cached: bool,
    /// What the whole run had spent when it ended, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spend: Option<Spend>,
    /// Whether its folder had anything in it at the end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub wrote: bool,
    /// Its folder, if that was kept, from the run's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl TrialRecord {
    /// The checks with their identities.
    pub fn checks(&self) -> impl Iterator<Item = (CheckId, &Check)> {
        let checks = self.checks.iter();
        checks.map(|(ordinal, check)| {
            (CheckId { name: check.name.clone(), ordinal: *ordinal }, check)
        })
    }

    /// The agent's last words, if it got to any.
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

    /// What the gate takes from it.
    pub fn measurement(&self) -> Measurement {
        let failed = || self.checks.iter().any(|(_, check)| !check.passed);
        let (answers, spoke) = self.answers();
        let ending = match &self.stop {
            Some(Stop::Error { .. }) => return Measurement::Error,
            Some(Stop::Failed { .. }) if spoke => Ending::CutShort,
            Some(Stop::Failed { .. }) => Ending::NoReply,
            // An agent that swallows its errors and says nothing is as dead as one that panics.
            None if !spoke && self.answer().is_some() && (failed() || !self.wrote) => Ending::Mute,
            None => Ending::Finished,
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
        })
    }

    /// The same without keys. Ids stay as they are, as they tie it to its case and checks.
    pub(super) fn redacted(&self) -> serde_json::Result<Self> {
        let Self { stop, own_error, checks, transcript, conversations, other_calls, .. } = self;
        let texts = (stop, own_error, checks, transcript, conversations, other_calls);
        let (stop, own_error, checks, transcript, conversations, other_calls) =
            serde_json::from_str(&redact_json(&serde_json::to_string(&texts)?))?;
        let mut safe = Self {
            stop,
            own_error,
            checks,
            transcript,
            conversations,
            other_calls,
            ..self.clone()
        };
        for ((_, safe), (_, check)) in safe.checks.iter_mut().zip(&self.checks) {
            safe.name = check.name.clone();
        }
        Ok(safe)
    }

    /// A digest of all that the agent said and called, and whether that was anything at all.
    fn answers(&self) -> (Digest, bool) {
        let (mut digest, mut spoke) = (Digest::default(), false);
        for message in &self.transcript.messages {
            let Message::Assistant { text, tool_calls, .. } = message else { continue };
            digest = digest.and(text);
            spoke |= !text.trim_start().is_empty() || !tool_calls.is_empty();
            for call in tool_calls {
                digest = digest.and(&call.name).and(match &call.arguments {
                    Arguments::Json(arguments) => arguments.to_string(),
                    Arguments::Malformed(text) => text.clone(),
                });
            }
        }
        (digest, spoke)
    }
}
