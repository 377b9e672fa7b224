//! Real agents before and after a change: the repeated runs of antoinezambelli/forge (Antoine
//! Zambelli, MIT), where each system ran with and without guardrails.

use std::{collections::BTreeMap, fs, io, path::Path};

use serde::Deserialize;

use super::{Baseline, RateChange, Scenario};

#[derive(Deserialize)]
struct System {
    system: String,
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
}

/// The pass rates of a baseline and a candidate.
#[derive(Clone, Debug)]
pub struct Pair {
    before: Vec<f64>,
    after: Vec<f64>,
    /// Whether they are one system.
    same: bool,
}

/// What a change truly did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TrueEffect {
    /// A system against itself.
    Same,
    /// The suite's score fell by less than 5 points, or stayed.
    SlightlyLower,
    /// It fell by 5 to 15.
    Lower,
    /// It fell by more.
    MuchLower,
    /// It rose by less than 5.
    SlightlyHigher,
    /// It rose by 5 to 15.
    Higher,
    /// It rose by more.
    MuchHigher,
    /// It rose, but a case lost 30 points or more, so that a reject is right too.
    HigherWithRegression,
}

impl TrueEffect {
    /// Its heading in a table.
    pub fn name(self) -> &'static str {
        match self {
            Self::Same => "itself",
            Self::SlightlyLower => "0–5 lower",
            Self::Lower => "5–15 lower",
            Self::MuchLower => "15+ lower",
            Self::SlightlyHigher => "0–5 higher",
            Self::Higher => "5–15 higher",
            Self::MuchHigher => "15+ higher",
            Self::HigherWithRegression => "higher, a case 30+ lower",
        }
    }
}

impl Pair {
    /// Each system in the file against itself, and against each that differs only in `ablation`.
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
            for new in systems.iter().filter(|new| new.setup() == old.setup()).filter(alike) {
                let same = new.ablation == old.ablation;
                pairs.push(Self { before: old.rates(), after: new.rates(), same });
            }
        }
        Ok(pairs)
    }

    /// What the change truly did.
    pub fn group(&self) -> TrueEffect {
        let gains = || self.before.iter().zip(&self.after).map(|(old, new)| new - old);
        match gains().sum::<f64>() / self.before.len() as f64 {
            _ if self.same => TrueEffect::Same,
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
