//! Targets for a scenario's outcomes.

use std::fmt;

use super::Outcomes;

/// The standard errors by which a quick run may miss a target. With about 300 targets, most of
/// them met with room to spare, a sound gate then hardly ever fails by chance.
pub const QUICK_SLACK: f64 = 3.0;

/// A figure of [`Outcomes`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    /// The share of runs that rejected.
    Rejected,
    /// The share that promoted.
    Promoted,
    /// The calls a case.
    Calls,
    /// The time to a verdict, in replies.
    Replies,
}

/// What a figure must be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FigureTarget {
    /// No more than this.
    AtMost(Figure, f64),
    /// No less than this.
    AtLeast(Figure, f64),
}

impl FigureTarget {
    /// Whether the outcomes of `runs` runs miss it by no more than `slack` standard errors.
    pub fn is_met(self, outcomes: &Outcomes, runs: usize, slack: f64) -> bool {
        let (Self::AtMost(figure, bound) | Self::AtLeast(figure, bound)) = self;
        let share_error = (bound * (1.0 - bound) / runs as f64).sqrt();
        let (value, error) = match figure {
            Figure::Rejected => (outcomes.rejected, share_error),
            Figure::Promoted => (outcomes.promoted, share_error),
            Figure::Calls => (outcomes.calls, outcomes.calls_error),
            Figure::Replies => (outcomes.replies, 0.0),
        };
        match self {
            Self::AtMost(..) => value <= bound + slack * error,
            Self::AtLeast(..) => value >= bound - slack * error,
        }
    }
}

impl fmt::Display for FigureTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, figure, bound) = match *self {
            Self::AtMost(figure, bound) => ('≤', figure, bound),
            Self::AtLeast(figure, bound) => ('≥', figure, bound),
        };
        match figure {
            Figure::Rejected => write!(f, "rejected {sign} {:.1}%", bound * 100.0),
            Figure::Promoted => write!(f, "promoted {sign} {:.1}%", bound * 100.0),
            Figure::Calls => write!(f, "calls {sign} {bound}"),
            Figure::Replies => write!(f, "replies {sign} {bound}"),
        }
    }
}
