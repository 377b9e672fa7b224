//! What an import could not carry over, and what it changed on the way.

use std::{collections::BTreeSet, fmt, path::Path, sync::Arc};

/// A line of one of the config's files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: Arc<Path>,
    pub line: usize,
}

/// Something that has no counterpart here.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gap(Place, String);

pub type Carried<T> = Result<T, Gap>;

#[derive(Default)]
pub struct Findings {
    pub gaps: BTreeSet<Gap>,
    pub notes: BTreeSet<String>,
}

impl Place {
    pub fn gap(&self, what: impl fmt::Display) -> Gap {
        Gap(self.clone(), what.to_string())
    }
}

impl Findings {
    /// The value, or else nothing, and the gap is listed.
    pub fn keep<T>(&mut self, carried: Carried<T>) -> Option<T> {
        carried.map_err(|gap| self.gaps.insert(gap)).ok()
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.notes.insert(text.into());
    }
}

impl fmt::Display for Gap {
    /// On one line, so that it can be a comment.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(Place { file, line }, what) = self;
        let is_break = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        f.write_str(&format!("{}:{line}: {what}", file.display()).replace(is_break, " "))
    }
}

impl std::error::Error for Gap {}
