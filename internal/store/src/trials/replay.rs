//! Reads a journal's trials back, and shows them to a gate.

use std::{collections::HashMap, io, sync::Arc};

use forge_harness_gate::{Gate, TrialId};

use crate::journal::{Journal, JournalOffset, TrialRecord};

/// A trial in a journal.
pub struct Entry {
    /// The trial, as a gate knows it.
    pub id: TrialId,
    /// Where its line starts.
    pub offset: JournalOffset,
    /// All that was recorded of it.
    pub trial: TrialRecord,
}

/// The journal's trials of the cases that `gate` has.
pub fn entries(journal: Journal, gate: &Gate) -> impl Iterator<Item = io::Result<Entry>> + use<> {
    let positions: HashMap<Arc<str>, usize> =
        gate.cases().iter().map(|case| case.id.clone()).zip(0..).collect();
    let locate = move |(offset, trial): (JournalOffset, TrialRecord)| {
        let id =
            TrialId { case: *positions.get(&trial.case)?, side: trial.side, number: trial.number };
        Some(Entry { id, offset, trial })
    };
    journal.filter_map(move |line| line.map(&locate).transpose())
}

/// Has `gate` observe those of its [`entries`] in the journal for which `counts` returns true.
pub fn replay(
    journal: Journal,
    gate: &mut Gate,
    mut counts: impl FnMut(&mut Entry) -> io::Result<bool>,
) -> io::Result<()> {
    for entry in entries(journal, gate) {
        let mut entry = entry?;
        if counts(&mut entry)? {
            gate.observe(entry.id, entry.trial.measurement());
        }
    }
    Ok(())
}
