//! Writes a snapshot as one sorted line for each case. It has no totals, on which any two branches
//! would conflict.

use std::fmt::{self, Display, Formatter};

use forge_harness_core::Digest;
use forge_harness_gate::Tally;

use super::{FORMAT, Fingerprint, Snapshot, SnapshotCase, SnapshotCheck};

impl Display for Snapshot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "forge-harness {FORMAT}")?;
        writeln!(f, "verdict {}", self.verdict)?;
        let steady = if self.steady { " steady" } else { "" };
        writeln!(f, "candidate {}{steady}", NameText(&self.candidate))?;
        if let Some(baseline) = &self.baseline {
            writeln!(f, "baseline {}", NameText(baseline))?;
        }
        self.models.iter().try_for_each(|model| writeln!(f, "model {}", NameText(model)))?;
        self.cases.iter().try_for_each(|(id, line)| write!(f, "\n{} | {line}", NameText(id)))
    }
}

impl Display for SnapshotCase {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "candidate {}", TallyText(&self.candidate))?;
        if self.candidate.erred > 0 {
            write!(f, " erred {}", self.candidate.erred)?;
        }
        if let Some(baseline) = &self.baseline {
            write!(f, " baseline {}", TallyText(baseline))?;
        }
        self.checks.iter().try_for_each(|check| write!(f, " | {check}"))?;
        write!(f, " | @{}", self.row)?;
        match self.asked {
            Some(Fingerprint::Fixed(nothing)) if nothing == Digest::default() => Ok(()),
            Some(asked) => write!(f, " asked {asked}"),
            None => f.write_str(" unfinished"),
        }
    }
}

impl Display for SnapshotCheck {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let check = &self.stored;
        write!(f, "{}", NameText(&check.id.name))?;
        if check.id.ordinal > 1 {
            write!(f, " #{}", check.id.ordinal)?;
        }
        write!(f, " {}", TallyText(&check.tally))?;
        match check.weight as f32 {
            _ if check.weight == 1.0 => {}
            short if short.is_finite() => write!(f, " weight {short}")?,
            _ => write!(f, " weight {:e}", check.weight)?,
        }
        for (set, word) in [(check.critical, " critical"), (self.optional, " optional")] {
            f.write_str(if set { word } else { "" })?;
        }
        write!(f, " {}", self.arguments)
    }
}

impl Display for Fingerprint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(digest) => write!(f, "@{digest}"),
            Self::Varies => f.write_str("@any"),
        }
    }
}

/// Prints passes and trials, as in `2/3`, and the scores where those don't imply them.
struct TallyText<'a>(&'a Tally);

impl Display for TallyText<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let round = |t: &Tally| [t.mean, t.min, t.max, t.spread].map(|x| (x * 1e4).round() / 1e4);
        let Tally { passed, trials, .. } = *self.0;
        write!(f, "{passed}/{trials}")?;
        match round(self.0) {
            scores if scores == round(&Tally::pass_or_fail(passed, trials)) => Ok(()),
            [mean, min, max, _] if min == max => write!(f, " score {mean}"),
            [mean, min, max, sd] => write!(f, " score {mean} min {min} max {max} sd {sd}"),
        }
    }
}

/// Prints a name as a bare word if it can, or else as a JSON string.
struct NameText<'a>(&'a str);

impl Display for NameText<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | ':' | '.' | '-' | '/');
        if self.0.starts_with(|c: char| c.is_alphanumeric() || c == '_')
            && self.0.chars().all(plain)
        {
            return f.write_str(self.0);
        }
        serde_json::Value::from(self.0).fmt(f)
    }
}
