//! The setting `effort`.

use serde::{Deserialize, Serialize};

/// How hard a run looks for a regression. No effort changes the error rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    /// One pass clears a case.
    Quick,
    /// A case that used to pass has to pass several times.
    #[default]
    Normal,
    /// It has to pass more often still, and the base runs every case.
    Thorough,
}

impl Effort {
    /// The odds of a fall below which screening clears a case. Each pass about halves them.
    pub(crate) fn clearing_odds(self) -> f64 {
        match self {
            Self::Quick => 0.7,
            Self::Normal => 0.12,
            Self::Thorough => 0.02,
        }
    }

    /// The whole rounds of a run that has no doubt about the suite's score.
    pub(crate) fn min_rounds(self) -> u32 {
        if self == Self::Thorough { 4 } else { 1 }
    }
}
