//! Why the gate decided as it did, and what it leaves open.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Against, Limit, OwnErrors, Shard, Side, SolidFailures, Verdict};

/// One reason for a verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Reason {
    /// This many cases had a critical failure.
    CriticalFailures { cases: usize },
    /// This many cases regressed, which is more than the policy allows.
    Regressions { cases: usize, allowed: usize },
    /// This many cases that must pass fail most of their trials.
    MustPassBroken { cases: usize },
    /// The suite's score is lower than a baseline's by this much, leaving aside the regressions.
    LowerScore { against: Against, by: f64 },
    /// The cases that hardly ever failed do so more often than with the live baseline.
    SolidCasesFail { failures: SolidFailures },
    /// The candidate needed a retry after an error of its own more often than a baseline did.
    MoreErrors { against: Against, baseline: OwnErrors, candidate: OwnErrors },
    /// Quality, latency and cost together are worse.
    WorseTrade,
    /// A floor or a limit is broken. `measured` is in the limit's unit.
    LimitBroken { limit: Limit, measured: f64 },
    /// The policy lets only a promotion pass.
    NotPromoted,
    /// The suite has no cases.
    NoCases,
    /// There is neither a live baseline nor a snapshot.
    NoBaseline,
    /// The run stopped while trials were planned or in flight.
    Interrupted,
    /// Only `measured` of the `cases` were measured, which is too few or leaves out a critical one.
    Unmeasured { measured: usize, cases: usize },
    /// In this many critical cases, nearly all of the candidate's trials ended before the checks.
    CriticalUnchecked { cases: usize },
    /// An agent gave no reply on `silent` of the `cases`, which is most of them.
    DeadAgent { side: Side, silent: usize, cases: usize },
    /// No trial measured what a floor or a limit is about.
    LimitUnmeasurable { limit: Limit },
    /// The run was cut short, such as by Ctrl-C or its budget.
    Stopped { why: String },
    /// The harness could not do its own work, such as reading a dataset or writing the report.
    HarnessError { why: String },
    /// The baseline passes nothing that an error message would not, so no agent could be worse.
    /// `answer` is the start of one reply, which usually shows what is broken.
    NoPasses { answer: Option<String> },
    /// This many cases were removed and edited since the snapshot was reviewed.
    OutOfDate { removed: usize, edited: usize },
    /// The suite's score is higher.
    HigherScore,
    /// Quality, latency and cost together are better.
    BetterTrade,
    /// Nothing that rejects or promotes was shown.
    NoChangeShown,
    /// The candidate replays the base's recording of every case.
    NothingReached,
    /// There was nothing to compare with, and the run recorded a snapshot as it was asked to.
    FirstSnapshot,
    /// Nothing rejects, and a partial run never promotes.
    Partial,
    /// Nothing rejects in this shard, which has no verdict on the suite.
    OneShard { shard: Shard },
}

impl Reason {
    /// The verdict that this reason alone would give.
    pub fn verdict(&self) -> Verdict {
        match self {
            Self::CriticalFailures { .. }
            | Self::Regressions { .. }
            | Self::MustPassBroken { .. }
            | Self::LowerScore { .. }
            | Self::SolidCasesFail { .. }
            | Self::MoreErrors { .. }
            | Self::WorseTrade
            | Self::LimitBroken { .. }
            | Self::NotPromoted => Verdict::Reject,
            Self::NoCases
            | Self::NoBaseline
            | Self::Interrupted
            | Self::Unmeasured { .. }
            | Self::CriticalUnchecked { .. }
            | Self::DeadAgent { .. }
            | Self::LimitUnmeasurable { .. }
            | Self::Stopped { .. }
            | Self::HarnessError { .. }
            | Self::NoPasses { .. }
            | Self::OutOfDate { .. } => Verdict::Invalid,
            Self::HigherScore | Self::BetterTrade => Verdict::Promote,
            Self::NoChangeShown
            | Self::NothingReached
            | Self::FirstSnapshot
            | Self::Partial
            | Self::OneShard { .. } => Verdict::Hold,
        }
    }
}

impl Verdict {
    /// The verdict that these reasons add up to. A proven reject outranks an invalid run.
    pub fn of<'a>(reasons: impl IntoIterator<Item = &'a Reason>) -> Self {
        let rank = |verdict: &Self| match verdict {
            Self::Hold => 0,
            Self::Promote => 1,
            Self::Invalid => 2,
            Self::Reject => 3,
        };
        reasons.into_iter().map(Reason::verdict).max_by_key(rank).unwrap_or(Self::Hold)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CriticalFailures { cases } => f.write_str(&count(*cases, "critical failure")),
            Self::Regressions { cases, allowed: 0 } => f.write_str(&count(*cases, "regression")),
            Self::Regressions { cases, allowed } => {
                write!(f, "{}, more than the {allowed} allowed", count(*cases, "regression"))
            }
            Self::MustPassBroken { cases } => {
                write!(f, "{} broken", count(*cases, "must_pass case"))
            }
            Self::LowerScore { against, by } => {
                write!(f, "the suite's score is {:.1} points lower than {against}'s", by * 100.0)
            }
            Self::SolidCasesFail { failures } => {
                write!(f, "cases that used to pass now fail more often: {failures}")
            }
            Self::MoreErrors { against, baseline, candidate } => write!(
                f,
                "the candidate met errors of its own in {candidate}, and {against} in {baseline}"
            ),
            Self::CriticalUnchecked { cases } => write!(
                f,
                "{} could not be checked, as the candidate's trials were cut short",
                count(*cases, "critical case")
            ),
            Self::WorseTrade => f.write_str("quality, latency and cost together are worse"),
            Self::LimitBroken { limit, measured } => {
                write!(f, "{} breaks {limit}", limit.show(*measured))
            }
            Self::NotPromoted => {
                f.write_str("the candidate is not shown to be better, and require_promotion is set")
            }
            Self::NoCases => f.write_str("the suite has no cases"),
            Self::NoBaseline => f.write_str("there is no baseline agent and no snapshot"),
            Self::Interrupted => f.write_str("the run stopped before its trials were done"),
            Self::Unmeasured { measured, cases } => {
                write!(f, "{measured} of {} measured", count(*cases, "case"))
            }
            Self::DeadAgent { side, silent, cases } => {
                write!(f, "the {side} gave no reply on {silent} of {}", count(*cases, "case"))
            }
            Self::LimitUnmeasurable { limit } => {
                let lack = match limit {
                    Limit::Tag(..) => "no measured case has that tag",
                    Limit::Scorer(..) => "no trial ran that scorer",
                    Limit::Cost(_) => "the candidate reported no cost",
                    Limit::Score(_) | Limit::P95Latency(_) => "no case was measured",
                };
                write!(f, "{limit} can't be checked: {lack}")
            }
            Self::Stopped { why } | Self::HarnessError { why } => f.write_str(why),
            Self::NoPasses { answer } => {
                let answer = answer.as_ref().map(|answer| format!(" (one answer was {answer:?})"));
                write!(
                    f,
                    "no case passes that an error message would not pass too{}, so no later agent \
                     could do worse; mend the agent, or set `allow_no_passes = true`",
                    answer.unwrap_or_default()
                )
            }
            Self::OutOfDate { removed, edited } => write!(
                f,
                "the snapshot is out of date until it is reviewed: {removed} removed, {edited} edited"
            ),
            Self::FirstSnapshot => f.write_str("recorded the first snapshot"),
            Self::HigherScore => f.write_str("the suite's score is shown to be higher"),
            Self::BetterTrade => f.write_str("quality, latency and cost together are better"),
            Self::NoChangeShown => f.write_str("not shown to be worse, nor better"),
            Self::NothingReached => f.write_str("the change reaches no case"),
            Self::Partial => {
                f.write_str("a partial run: not shown to be worse, and never promoted")
            }
            Self::OneShard { shard } => {
                write!(f, "shard {shard} has no verdict; `forge-harness merge` gives the suite's")
            }
        }
    }
}

/// Something that a verdict does not vouch for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's comment explains its fields")]
pub enum Caveat {
    /// This many cases look worse, without proof.
    Suspected { cases: usize },
    /// This many cases are unmeasured, as the policy allows.
    Unmeasured { cases: usize },
    /// A floor or a limit looks broken, without proof. `measured` is in the limit's unit.
    LimitInDoubt { limit: Limit, measured: f64 },
    /// The candidate seems to have more errors of its own than a baseline, without proof.
    ErrorsInDoubt { candidate: OwnErrors },
    /// The base met an error or gave no reply on this many cases, so the snapshot decides them.
    BaseUnmeasured { cases: usize },
    /// The base is below the snapshot too, which does not acquit the candidate.
    BaseFellToo,
    /// The base replays its recording and does no better than the candidate, so the model is why
    /// they are below the snapshot.
    Drift,
    /// The score is above the snapshot's, and not shown to be above the base's.
    BaseRoseToo,
    /// A partial run is not held to floors and limits.
    LimitsSkipped,
    /// Latency and cost were not traded, because a snapshot holds neither.
    TradeSkipped,
    /// With `reruns` off, noise is taken for change.
    RerunsOff,
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Suspected { cases } => {
                write!(f, "{} suspected, but not proven, to be worse", count(*cases, "case"))
            }
            Self::Unmeasured { cases } => {
                write!(f, "{} unmeasured, and left out of both scores", count(*cases, "case"))
            }
            Self::LimitInDoubt { limit, measured } => {
                write!(f, "{} misses {limit}, but that could be noise", limit.show(*measured))
            }
            Self::ErrorsInDoubt { candidate } => write!(
                f,
                "the candidate met errors of its own in {candidate}, but that could be noise"
            ),
            Self::BaseUnmeasured { cases } => {
                write!(
                    f,
                    "the base gave no answer on {}, so the snapshot decides",
                    count(*cases, "case")
                )
            }
            Self::BaseFellToo => f.write_str(
                "the base fell below the snapshot too, so look for a cause that both share: a \
                 variable, the model, a service, a check, or a change that is already merged",
            ),
            Self::Drift => f.write_str(
                "drift: the base replays its recording and does no better today, so the model fell \
                 below the snapshot, not this change; the candidate was judged against the base",
            ),
            Self::BaseRoseToo => f.write_str(
                "the score is above the snapshot's but not shown to be above the base's, so the \
                 gain may come from a weaker check or an earlier change",
            ),
            Self::LimitsSkipped => {
                f.write_str("floors and limits are not checked in a partial run")
            }
            Self::TradeSkipped => f.write_str("trading latency and cost needs a live baseline"),
            Self::RerunsOff => f.write_str("reruns are off, so noise counts as change"),
        }
    }
}

fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
