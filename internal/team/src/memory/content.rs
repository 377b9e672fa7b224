//! What is remembered of a run or a loop, and by which texts it is found.

use forge_harness_core::Digest;
use forge_harness_gate::Side;
use forge_harness_store::{
    journal::{Outcome, TrialRecord},
    loops::{FailedTrial, Iteration, IterationResult, Utterance},
};
use serde::{Deserialize, Serialize};

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum MemoryKind {
    /// One way in which a case has failed
    Failure,
    /// A conversation that passed
    Conversation,
    /// An improve loop's edit of a spec
    Proposal,
}

/// What is remembered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[expect(missing_docs, reason = "each variant's comment explains its fields")]
pub enum MemoryContent {
    /// A trial of the candidate that failed. A proposer may see `failure`, but not `reasons`, which
    /// quote expected values.
    Failure { case: String, failure: FailedTrial, reasons: Vec<String> },
    /// A trial of the candidate that passed: what the agent was asked, and what it said and called.
    Conversation { case: String, conversation: Vec<Utterance> },
    /// An improve loop's proposal, with its aims, its diff and its latest outcome.
    Proposal { iteration: Iteration },
}

impl MemoryContent {
    pub(super) fn kind(&self) -> MemoryKind {
        match self {
            Self::Failure { .. } => MemoryKind::Failure,
            Self::Conversation { .. } => MemoryKind::Conversation,
            Self::Proposal { .. } => MemoryKind::Proposal,
        }
    }

    /// A model rewords the same answer in every trial, so only a memory's first wordings are kept.
    pub(super) fn max_wordings(&self) -> usize {
        match self {
            Self::Failure { .. } => 8,
            Self::Conversation { .. } | Self::Proposal { .. } => 2,
        }
    }
}

/// The lines that a diff adds, or else those that it removes, with their signs.
pub fn changed_lines(diff: &str) -> Vec<&str> {
    let marked = |sign| -> Vec<_> {
        diff.lines().filter(|line| line.starts_with(sign) && line.trim_end().len() > 1).collect()
    };
    Some(marked('+')).filter(|added| !added.is_empty()).unwrap_or_else(|| marked('-'))
}

/// MiniLM was trained on short texts, and embeds long ones poorly.
const MAX_PART_CHARACTERS: usize = 500;
const MAX_REASONS: usize = 8;

/// One occurrence of a memory, in a trial or an iteration.
pub struct Sighting {
    /// Equal between all sightings of one memory.
    pub identity: String,
    /// The iteration's number, or 0 for a trial.
    pub number: i64,
    pub content: MemoryContent,
    pub wordings: Vec<Wording>,
}

/// A text by which a memory is found.
pub struct Wording {
    pub text: String,
    pub digest: String,
    /// Whether the text may hold an expected value. Even its distance from a query would leak that.
    pub sealed: bool,
}

impl Sighting {
    /// Failures are one memory if they have the same case, first message, diagnoses and failed checks.
    pub fn of_trial(trial: &TrialRecord) -> Option<Self> {
        if trial.side != Side::Candidate || trial.variant.is_some() {
            return None;
        }
        let (case, failure) = (trial.case.to_string(), FailedTrial::of(trial));
        let opening = failure.conversation.first().map_or("", Utterance::text);
        let identity = Digest::of(&case).and(opening);
        let dialogue = dialogue(&failure.conversation);
        let (identity, wordings, content) = match trial.outcome {
            Outcome::Error => return None,
            Outcome::Pass => (
                identity,
                // Sealed, as an answer that passed reveals the expected one.
                vec![Wording::new(dialogue, true)],
                MemoryContent::Conversation { case, conversation: failure.conversation },
            ),
            Outcome::Fail => {
                let failed = || trial.checks().filter(|(_, check)| !check.passed);
                let kinds: Vec<_> =
                    failure.diagnoses.iter().map(|it| it.category.to_string()).collect();
                let identity = failed()
                    .fold(identity.and("failure").and(kinds.concat()), |all, (id, _)| {
                        all.and(&*id.name).and(id.ordinal.to_le_bytes())
                    });
                let found = failed().map(|(_, check)| match &*check.why {
                    "" => check.label.clone(),
                    why => format!("{}: {why}", check.label),
                });
                let stopped = trial.stop.iter().map(|stop| stop.why().to_owned());
                // A failed assertion is already listed as a check.
                let stopped = stopped.filter(|why| failed().all(|(_, check)| check.why != **why));
                let reasons: Vec<_> =
                    stopped.chain(found).take(MAX_REASONS).map(|it| clip(&it)).collect();
                let wordings = vec![
                    Wording::new(format!("{dialogue}\n{}", kinds.join(", ")), false),
                    Wording::new(clip(&reasons.join("\n")), true),
                ];
                (identity, wordings, MemoryContent::Failure { case, failure, reasons })
            }
        };
        Some(Self { identity: identity.to_string(), number: 0, content, wordings })
    }

    /// A proposal is found by the lines that it changes.
    pub fn of_iteration(number: i64, iteration: Iteration) -> Option<Self> {
        let diff = iteration.diff.as_deref()?;
        let text =
            clip(&changed_lines(diff).iter().map(|line| &line[1..]).collect::<Vec<_>>().join("\n"));
        let sealed = matches!(iteration.fate, IterationResult::Refused { .. });
        let identity = Digest::of(diff).and([u8::from(sealed)]);
        Some(Self {
            identity: iteration.aims.iter().fold(identity, Digest::and).to_string(),
            number,
            wordings: vec![Wording::new(text, sealed)],
            content: MemoryContent::Proposal { iteration },
        })
    }
}

impl Wording {
    fn new(text: String, sealed: bool) -> Self {
        Self { digest: format!("{}-{}", Digest::of(&text), text.len()), text, sealed }
    }
}

/// The inputs and then the outputs, clipped separately so that a long input leaves room for the reply.
fn dialogue(conversation: &[Utterance]) -> String {
    let side = |asked: bool| {
        let parts = conversation.iter().filter(|said| matches!(said, Utterance::Input(_)) == asked);
        clip(&parts.map(Utterance::text).collect::<Vec<_>>().join("\n"))
    };
    format!("{}\n{}", side(true), side(false))
}

fn clip(text: &str) -> String {
    text.chars().take(MAX_PART_CHARACTERS).collect()
}
