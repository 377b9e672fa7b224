//! Real systems, paired as a baseline and a candidate.

use std::{collections::BTreeMap, fs, io, path::Path};

use forge_harness_benchmarks::gate::{Baseline, RateChange, Scenario};
use serde::Deserialize;

/// A real agent, from the repeated runs of antoinezambelli/forge (Antoine Zambelli, MIT), where each
/// system ran with and without guardrails.
#[derive(Deserialize)]
struct System {
    system: String,
    model: String,
    backend: String,
    mode: String,
    replay: String,
    ablation: String,
    #[serde(rename = "gen")]
    generation: u32,
    /// Passes and runs, by name.
    cases: BTreeMap<String, [u32; 2]>,
}

impl System {
    fn rates(&self) -> Vec<f64> {
        self.cases.values().map(|&[passes, runs]| f64::from(passes) / f64::from(runs)).collect()
    }

    /// All that identifies a system but its ablation. The name is used since some settings, such as
    /// the reasoning effort, have no field.
    fn setup(&self) -> (String, u32) {
        (self.system.replace(&format!("[{}", self.ablation), "["), self.generation)
    }

    /// The model and its quantization, which each server spells in its own way.
    fn model_and_quantization(&self) -> (String, String) {
        let name = self.model.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let name = name.trim_start_matches("meta");
        let (model, bits) =
            name.split_at(name.rfind("q4").or(name.rfind("q8")).unwrap_or(name.len()));
        (model.trim_end_matches("ud").into(), bits.into())
    }

    /// Whether they differ in just one of quantization, server, mode and replay.
    fn differs_in_one_thing(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| {
            let (model, bits) = it.model_and_quantization();
            let reasoning = it.system.split_once('@').map(|(_, effort)| effort);
            let things = [bits, it.backend.clone(), it.mode.clone(), it.replay.clone()];
            ((model, reasoning, &it.ablation, it.generation), things)
        });
        own.0 == others.0 && own.1.iter().zip(&others.1).filter(|(a, b)| a != b).count() == 1
    }
}

/// The pass rates of a baseline and a candidate.
#[derive(Clone, Debug)]
pub struct Pair {
    before: Vec<f64>,
    after: Vec<f64>,
    pub effect: TrueEffect,
}

/// What a change truly did to the suite's score, in bands of points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TrueEffect {
    Same,
    SlightlyLower,
    Lower,
    MuchLower,
    SlightlyHigher,
    Higher,
    MuchHigher,
    /// It rose, but a case lost 30 points or more, so that a reject is right too.
    HigherWithRegression,
    /// One thing other than the guardrails changed, and a case fell from 0.9 or more to 0.55 or less.
    SolidCaseFell,
}

impl TrueEffect {
    pub fn heading(self) -> &'static str {
        match self {
            Self::Same => "itself",
            Self::SlightlyLower => "0–5 lower",
            Self::Lower => "5–15 lower",
            Self::MuchLower => "15+ lower",
            Self::SlightlyHigher => "0–5 higher",
            Self::Higher => "5–15 higher",
            Self::MuchHigher => "15+ higher",
            Self::HigherWithRegression => "higher, a case 30+ lower",
            Self::SolidCaseFell => "one thing differs, a solid case fell",
        }
    }
}

impl Pair {
    /// Each system in the file against itself, and against each that differs only in `ablation`. Of
    /// those that differ in one other thing, the pairs in which a solid case fell.
    pub fn read_all(path: &Path) -> io::Result<Vec<Self>> {
        let text = fs::read_to_string(path)?;
        let systems = serde_json::Deserializer::from_str(&text).into_iter();
        let systems: Vec<System> = systems.collect::<Result<_, _>>()?;
        let mut pairs = Vec::new();
        for old in &systems {
            if old.cases.len() < 2 || !old.rates().iter().all(|rate| *rate <= 1.0) {
                let fault = "needs two cases or more, each with runs and no more passes than runs";
                return Err(io::Error::other(format!("{} {fault}", old.system)));
            }
            let alike = |new: &&System| new.cases.keys().eq(old.cases.keys());
            for new in systems.iter().filter(alike) {
                let (before, after) = (old.rates(), new.rates());
                let fell = before.iter().zip(&after).any(|(&old, &new)| old >= 0.9 && new <= 0.55);
                let effect = match new.setup() == old.setup() {
                    true if new.ablation == old.ablation => TrueEffect::Same,
                    true => Self::effect_on_score(&before, &after),
                    false if fell && old.differs_in_one_thing(new) => TrueEffect::SolidCaseFell,
                    false => continue,
                };
                pairs.push(Self { before, after, effect });
            }
        }
        Ok(pairs)
    }

    fn effect_on_score(before: &[f64], after: &[f64]) -> TrueEffect {
        let gains = || before.iter().zip(after).map(|(old, new)| new - old);
        match gains().sum::<f64>() / before.len() as f64 {
            ..-0.15 => TrueEffect::MuchLower,
            ..-0.05 => TrueEffect::Lower,
            ..=0.0 => TrueEffect::SlightlyLower,
            _ if gains().any(|gain| gain < -0.299) => TrueEffect::HigherWithRegression,
            ..=0.05 => TrueEffect::SlightlyHigher,
            ..=0.15 => TrueEffect::Higher,
            _ => TrueEffect::MuchHigher,
        }
    }

    /// Each trial passes independently, at the rate that its case had in the recorded runs.
    pub fn scenario(&self, baseline: Baseline) -> Scenario {
        let change = RateChange::Becomes(self.after.clone());
        Scenario { change, ..Scenario::new(&self.before, baseline) }
    }
}
