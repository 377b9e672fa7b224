//! What is worth remembering of a run or a loop, and by which texts it is found.

use forge_harness_core::Digest;
use forge_harness_gate::Side;
use forge_harness_store::journal::{Outcome, TrialRecord};

use super::{Content, Kind};
use crate::improve::{Failure, Fate, Iteration, Said};

/// MiniLM was trained on short texts, and the meaning of a long one blurs.
const PART_CHARACTERS: usize = 500;
const REASONS: usize = 8;

/// One sighting of a memory.
pub struct Entry {
    /// The same for all that count as one memory.
    pub identity: String,
    /// The number of its iteration, or 0.
    pub number: i64,
    pub content: Content,
    pub wordings: Vec<Wording>,
}

/// A text to embed.
pub struct Wording {
    pub text: String,
    pub digest: String,
    /// Whether it may hold an expected value, so that even its distance from a query is a secret.
    pub sealed: bool,
}

impl Kind {
    /// A model words the same thing anew in every trial, so only a memory's first few are kept.
    pub(super) fn most_wordings(self) -> usize {
        match self {
            Self::Failure => 8,
            Self::Conversation | Self::Proposal => 2,
        }
    }
}

impl Entry {
    /// Trials fail the same way if they open alike and fail the same checks, whatever their words.
    pub fn of_trial(trial: &TrialRecord) -> Option<Self> {
        if trial.side != Side::Candidate || trial.variant.is_some() {
            return None;
        }
        let (case, failure) = (trial.case.to_string(), Failure::of(trial));
        let opening = failure.conversation.first().map_or("", Said::text);
        let identity = Digest::of(&case).and(opening);
        let spoken = spoken(&failure.conversation);
        let (identity, wordings, content) = match trial.outcome {
            Outcome::Error => return None,
            Outcome::Pass => (
                identity,
                // An answer that passed is as good as the expected one.
                vec![Wording::new(spoken, true)],
                Content::Conversation { case, conversation: failure.conversation },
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
                // A failed assertion is a check too.
                let stopped = stopped.filter(|why| failed().all(|(_, check)| check.why != **why));
                let reasons: Vec<_> =
                    stopped.chain(found).take(REASONS).map(|it| cut(&it)).collect();
                let wordings = vec![
                    Wording::new(format!("{spoken}\n{}", kinds.join(", ")), false),
                    Wording::new(cut(&reasons.join("\n")), true),
                ];
                (identity, wordings, Content::Failure { case, failure, reasons })
            }
        };
        Some(Self { identity: identity.to_string(), number: 0, content, wordings })
    }

    /// A proposal is found by the lines that it changes.
    pub fn of_iteration(number: i64, iteration: Iteration) -> Option<Self> {
        let diff = iteration.diff.as_deref()?;
        let text = cut(&changed(diff).iter().map(|line| &line[1..]).collect::<Vec<_>>().join("\n"));
        let sealed = matches!(iteration.fate, Fate::Refused { .. });
        let identity = Digest::of(diff).and([u8::from(sealed)]);
        Some(Self {
            identity: iteration.aims.iter().fold(identity, Digest::and).to_string(),
            number,
            wordings: vec![Wording::new(text, sealed)],
            content: Content::Proposal { iteration },
        })
    }
}

impl Wording {
    fn new(text: String, sealed: bool) -> Self {
        Self { digest: format!("{}-{}", Digest::of(&text), text.len()), text, sealed }
    }
}

/// The lines that a diff adds, or else those that it removes, with their signs.
pub fn changed(diff: &str) -> Vec<&str> {
    let marked = |sign| -> Vec<_> {
        diff.lines().filter(|line| line.starts_with(sign) && line.trim_end().len() > 1).collect()
    };
    Some(marked('+')).filter(|added| !added.is_empty()).unwrap_or_else(|| marked('-'))
}

/// The agent's side gets as much room as what it was asked, however long that is.
fn spoken(conversation: &[Said]) -> String {
    let side = |asked: bool| {
        let parts = conversation.iter().filter(|said| matches!(said, Said::Input(_)) == asked);
        cut(&parts.map(Said::text).collect::<Vec<_>>().join("\n"))
    };
    format!("{}\n{}", side(true), side(false))
}

fn cut(text: &str) -> String {
    text.chars().take(PART_CHARACTERS).collect()
}
