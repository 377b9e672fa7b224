//! Tells an agent that always hangs from one that is only too slow on some cases.

use std::collections::HashSet;

/// An agent hangs once it is late on over half the suite in a row, clamped to these bounds.
const IN_A_ROW: (usize, usize) = (8, 32);

/// One agent's record against the deadline.
#[derive(Default)]
pub struct HangDetector {
    /// The cases on which it has missed the deadline since it last met one.
    missed: HashSet<usize>,
    /// The cases on which its latest trial met the deadline.
    met: HashSet<usize>,
}

impl HangDetector {
    pub fn met_deadline(&mut self, case: usize) {
        self.missed.clear();
        self.met.insert(case);
    }

    /// Returns the number of misses in a row, once they show that the agent hangs. They have to
    /// outnumber the cases that it answers, since slow trials finish last and so come in a row.
    pub fn missed_deadline(&mut self, case: usize, cases: usize) -> Option<usize> {
        self.met.remove(&case);
        self.missed.insert(case);
        let enough = (cases / 2 + 1).clamp(IN_A_ROW.0, IN_A_ROW.1).max(self.met.len() + 1);
        Some(self.missed.len()).filter(|&missed| missed >= enough)
    }
}
