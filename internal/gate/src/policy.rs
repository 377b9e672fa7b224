//! The gate's settings.
//!
//! To add one, give it a field, a default and a check here, and read it where it applies. Its key
//! in `forge.toml`, its `FORGE_` variable and its place in a shard's note follow from the field.

use std::{collections::BTreeMap, time::Duration};

use forge_harness_core::Digest;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use crate::{Accept, Effort, Sharding};

/// The rounds of a sharded run, unless `rounds` is set. No shard can tell if the suite needs more.
const SHARDED_ROUNDS: u32 = 3;

/// The keys of `forge.toml` that shape the verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// How often an unchanged agent may be rejected, and how often promoted. Default 0.01.
    pub error_rate: f64,
    /// How hard a run looks for a regression. Default `"normal"`.
    pub effort: Effort,
    /// Exactly this many whole rounds; suspects are still confirmed. Default: as many as needed.
    pub rounds: Option<u32>,
    /// `"off"` runs one trial a case and no more, and any lower score rejects. Default `"on"`.
    #[serde(deserialize_with = "switch")]
    pub reruns: bool,
    /// Trials a case in the snapshot of an agent whose answers vary. Default 10.
    pub record_trials: u32,
    /// How many cases may be left unmeasured, none of them critical. Default 0.
    pub allow_unmeasured: usize,
    /// How many regressions do not reject. Default 0.
    pub allow_regressions: usize,
    /// Whether a critical failure is allowed where the baseline has it too. Default false.
    pub allow_known_critical: bool,
    /// Whether only `promote` passes. Default false.
    pub require_promotion: bool,
    /// A floor under the suite's score.
    pub min_score: Option<f64>,
    /// A floor under the score of the cases with each of these tags.
    pub min_tag_score: BTreeMap<String, f64>,
    /// A floor under the score of the checks by each of these scorers.
    pub min_scorer_score: BTreeMap<String, f64>,
    /// A limit on the candidate's p95 latency, such as `"2s"`.
    #[serde(deserialize_with = "duration", serialize_with = "as_text")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_p95_latency: Option<Duration>,
    /// A limit on the candidate's mean cost a case, in dollars.
    pub max_cost: Option<f64>,
    /// Trades quality for latency: at 0.1, being 10% quicker is worth 1 point. Default 0.
    pub latency_weight: f64,
    /// Trades quality for cost: at 0.1, being 10% cheaper is worth 1 point. Default 0.
    pub cost_weight: f64,
    /// The `[[accept]]` entries.
    #[serde(skip)]
    pub accepts: Vec<Accept>,
    /// Whether the cases are only some of the suite's. Such a run never promotes, and skips floors
    /// and limits, which are about the whole suite.
    #[serde(skip)]
    pub partial: bool,
    /// The share of `error_rate` that this gate may spend, where it is one of several. Default 1.
    #[serde(skip)]
    pub share: f64,
    /// Whether further trials trace a change to its cause: which cases were fixed, and whether the
    /// base moved too. Default true.
    #[serde(skip)]
    pub traces_causes: bool,
    /// This gate's part in a sharded run.
    #[serde(skip)]
    pub sharding: Sharding,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            error_rate: 0.01,
            effort: Effort::Normal,
            rounds: None,
            reruns: true,
            record_trials: 10,
            allow_unmeasured: 0,
            allow_regressions: 0,
            allow_known_critical: false,
            require_promotion: false,
            min_score: None,
            min_tag_score: BTreeMap::new(),
            min_scorer_score: BTreeMap::new(),
            max_p95_latency: None,
            max_cost: None,
            latency_weight: 0.0,
            cost_weight: 0.0,
            accepts: Vec::new(),
            partial: false,
            share: 1.0,
            traces_causes: true,
            sharding: Sharding::Off,
        }
    }
}

/// An invalid setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{key}` {problem}")]
pub struct PolicyError {
    /// The setting.
    pub key: String,
    /// What is wrong with it.
    pub problem: String,
}

impl Policy {
    /// Checks every setting and accept entry.
    pub fn validate(&self) -> Result<(), PolicyError> {
        let rate = self.error_rate;
        require("error_rate", rate, (1e-6..=0.2).contains(&rate), "from 0.000001 to 0.2")?;
        require("share", self.share, self.share > 0.0 && self.share <= 1.0, "above 0, up to 1")?;
        for (key, count) in [("rounds", self.rounds), ("record_trials", Some(self.record_trials))] {
            let count = count.unwrap_or(1);
            require(key, count.into(), (1..=1000).contains(&count), "from 1 to 1000")?;
        }
        if !self.reruns && self.rounds.is_some_and(|rounds| rounds > 1) {
            return invalid("rounds", "can't be above 1 while `reruns` is off".to_owned());
        }
        require_score("min_score", self.min_score.unwrap_or(0.0))?;
        for (tag, &floor) in &self.min_tag_score {
            require_score(&format!("min_tag_score.{tag}"), floor)?;
        }
        for (scorer, &floor) in &self.min_scorer_score {
            require_score(&format!("min_scorer_score.{scorer}"), floor)?;
        }
        for (key, amount) in [
            ("max_cost", self.max_cost.unwrap_or(0.0)),
            ("latency_weight", self.latency_weight),
            ("cost_weight", self.cost_weight),
        ] {
            require(key, amount, amount.is_finite() && amount >= 0.0, "0 or more")?;
        }
        self.accepts.iter().try_for_each(validate_accept)
    }

    /// A digest of the settings that decide which trials are planned, and of whether the run
    /// records `afresh`. A run can be resumed only while this stays the same.
    pub fn plan_digest(&self, afresh: bool) -> Digest {
        let Self { rounds, reruns, record_trials, error_rate, effort, .. } = self;
        Digest::of(format!("{rounds:?} {reruns} {record_trials} {error_rate} {effort:?} {afresh}"))
    }

    /// Whether a run can pass with a regression that no entry accepts.
    pub fn tolerates_regressions(&self) -> bool {
        self.allow_regressions > 0 || self.trades()
    }

    /// Whether quality is traded for latency or cost.
    pub fn trades(&self) -> bool {
        self.latency_weight > 0.0 || self.cost_weight > 0.0
    }

    /// The number of rounds, where it does not depend on the scores.
    pub(crate) fn fixed_rounds(&self) -> Option<u32> {
        let sharded = (self.sharding != Sharding::Off).then_some(SHARDED_ROUNDS);
        if self.reruns { self.rounds.or(sharded) } else { Some(1) }
    }

    /// Whether a round may follow the fixed ones, to replace cached trials.
    pub(crate) fn may_add_rounds(&self) -> bool {
        self.reruns && self.sharding == Sharding::Off
    }
}

fn validate_accept(entry: &Accept) -> Result<(), PolicyError> {
    require_score("accept.down_to", entry.down_to)?;
    let problem = if entry.reason.trim().is_empty() {
        "needs a `reason`"
    } else if entry.baseline.is_none() && entry.snapshot.is_none() {
        "needs the `baseline` or `snapshot` that it holds against, as a reject prints it"
    } else if entry.case.is_none() && !entry.checks.is_empty() {
        "has `checks`, which need a `case`"
    } else {
        return Ok(());
    };
    let subject = entry.case.as_deref().unwrap_or("the suite's score");
    invalid("[[accept]]", format!("for {subject} {problem}"))
}

fn require_score(key: &str, score: f64) -> Result<(), PolicyError> {
    require(key, score, (0.0..=1.0).contains(&score), "a score from 0 to 1")
}

fn require(key: &str, value: f64, holds: bool, expected: &str) -> Result<(), PolicyError> {
    if holds { Ok(()) } else { invalid(key, format!("must be {expected}, not {value}")) }
}

fn invalid(key: &str, problem: String) -> Result<(), PolicyError> {
    Err(PolicyError { key: key.to_owned(), problem })
}

fn switch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected \"on\" or \"off\"")]
    enum Switch {
        Flag(bool),
        Word(String),
    }
    match Switch::deserialize(deserializer)? {
        Switch::Flag(on) => Ok(on),
        Switch::Word(word) if word == "on" || word == "off" => Ok(word == "on"),
        Switch::Word(word) => Err(D::Error::unknown_variant(&word, &["on", "off"])),
    }
}

fn as_text<S: Serializer>(time: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&humantime::format_duration(time.unwrap_or_default()))
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = String::deserialize(deserializer)?;
    humantime::parse_duration(&text).map(Some).map_err(D::Error::custom)
}
