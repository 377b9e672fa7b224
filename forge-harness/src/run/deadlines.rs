//! Tells an agent that hangs from one that takes too long over some cases.

use std::collections::HashSet;

/// How many cases in a row tell it: most of the suite, within these bounds.
const IN_A_ROW: (usize, usize) = (8, 32);

/// How one agent has done against the deadline.
#[derive(Default)]
pub struct Deadlines {
    /// The cases on which it has missed the deadline since it last kept one.
    missed: HashSet<usize>,
    /// The cases on which its latest trial kept it.
    kept: HashSet<usize>,
}

impl Deadlines {
    pub fn keep(&mut self, case: usize) {
        self.missed.clear();
        self.kept.insert(case);
    }

    /// Gives the misses in a row, once they show that the agent hangs. They have to outnumber the
    /// cases that it answers, since slow trials finish last and so always come in a row.
    pub fn miss(&mut self, case: usize, cases: usize) -> Option<usize> {
        self.kept.remove(&case);
        self.missed.insert(case);
        let enough = (cases / 2 + 1).clamp(IN_A_ROW.0, IN_A_ROW.1).max(self.kept.len() + 1);
        Some(self.missed.len()).filter(|&missed| missed >= enough)
    }
}
