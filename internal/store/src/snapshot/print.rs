//! Writes a snapshot: sorted, a line a case, and with no total that two branches would both change.

use std::fmt::{self, Display, Formatter};

use forge_harness_core::Digest;
use forge_harness_gate::Tally;

use super::{FORMAT, Fingerprint, Line, LineCheck, Snapshot};

impl Snapshot {
    /// The whole `.snap` file, as insta would write it for the test file `source`.
    pub fn to_file(&self, source: &str) -> String {
        format!("---\nsource: {}\n---\n{self}\n", source.replace('\\', "/"))
    }
}

impl Display for Snapshot {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "forge-harness {FORMAT}")?;
        writeln!(f, "verdict {}", self.verdict)?;
        let steady = if self.steady { " steady" } else { "" };
        writeln!(f, "candidate {}{steady}", Name(&self.candidate))?;
        if let Some(baseline) = &self.baseline {
            writeln!(f, "baseline {}", Name(baseline))?;
        }
        self.cases.iter().try_for_each(|(id, line)| write!(f, "\n{} | {line}", Name(id)))
    }
}

impl Display for Line {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "candidate {}", Scores(&self.candidate))?;
        if self.candidate.erred > 0 {
            write!(f, " erred {}", self.candidate.erred)?;
        }
        if let Some(baseline) = &self.baseline {
            write!(f, " baseline {}", Scores(baseline))?;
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

impl Display for LineCheck {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let check = &self.stored;
        write!(f, "{}", Name(&check.id.name))?;
        if check.id.ordinal > 1 {
            write!(f, " #{}", check.id.ordinal)?;
        }
        write!(f, " {}", Scores(&check.tally))?;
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

/// `2/3`, with as much of the rest as that does not give.
struct Scores<'a>(&'a Tally);

impl Display for Scores<'_> {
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

/// A word, or else a JSON string.
struct Name<'a>(&'a str);

impl Display for Name<'_> {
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
