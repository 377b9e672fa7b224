//! Takes old runs out of `.forge/runs`, and sets aside what the history needs of them.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::Path,
};

use super::folder::{JOURNAL, LOCK, PastRun, REPORT, ids_of};
use crate::snapshot::Pending;

/// The folder beside `runs` that holds the reports and journals of pruned runs.
pub const PRUNED: &str = "pruned";
/// A suite has at most this many there,
const MOST_RUNS: u64 = 1000;
/// and no more than fit in this, at the size of its newest.
const MOST_BYTES: u64 = 128 << 20;
/// A longer journal is cut down to its header.
const JOURNAL_BYTES: u64 = 1 << 20;

/// Leaves `suite` its newest `keep` runs, any that is going on, and those that debug runs must spare.
pub fn prune(store: &Path, suite: &str, keep: usize) -> io::Result<()> {
    let (runs, pruned, mut size) = (store.join("runs"), store.join(PRUNED), None);
    let ids = ids_of(&runs, suite)?.into_iter().rev();
    let all: Vec<_> = ids.map(|id| PastRun { path: runs.join(&id), id }).collect();
    // Another run may be pruning too, and what is left over goes next time.
    for (age, old) in all.iter().enumerate().skip(keep) {
        let Ok(lock) = File::open(old.path.join(LOCK)) else { continue };
        if !is_spared(old, &all[..age], keep) && lock.try_lock().is_ok() {
            size = size.or(set_aside(&old.path, &pruned.join(&old.id)).ok());
            drop(lock);
            let _ = fs::remove_dir_all(&old.path);
        }
    }
    if let Some(size) = size {
        for id in ids_of(&pruned, suite)?.iter().rev().skip(room(size)) {
            let _ = fs::remove_dir_all(pruned.join(id));
        }
    }
    Ok(())
}

/// A run that can be resumed or accepted stays until `keep` newer ones count against it. A debug
/// run counts only against its like, and only while it can be resumed itself.
fn is_spared(old: &PastRun, newer: &[PastRun], keep: usize) -> bool {
    let is_debug = |run: &PastRun| run.journal().is_ok_and(|journal| journal.header.debug);
    let counts = |run: &&PastRun| !is_debug(run) || (is_debug(old) && run.is_worth_resuming());
    (Pending::is_in(&old.path) || old.is_worth_resuming())
        && newer.iter().filter(counts).take(keep).count() < keep
}

/// How many runs of this size may stay.
fn room(size: u64) -> usize {
    (MOST_BYTES / size.max(1)).clamp(1, MOST_RUNS) as usize
}

/// Gives the size of what it kept.
fn set_aside(run: &Path, aside: &Path) -> io::Result<u64> {
    let journal = File::options().read(true).write(true).open(run.join(JOURNAL))?;
    if journal.metadata()?.len() > JOURNAL_BYTES {
        journal.set_len(BufReader::new(&journal).skip_until(b'\n')? as u64)?;
    }
    drop(journal);
    fs::create_dir_all(aside)?;
    let mut size = 0;
    // The report first, so that a finished run never looks like an unfinished one.
    for name in [REPORT, JOURNAL] {
        if let Ok(file) = fs::metadata(run.join(name)) {
            fs::rename(run.join(name), aside.join(name))?;
            size += file.len();
        }
    }
    Ok(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leave(runs: &Path, number: u32, report_bytes: u64, journal: &str) {
        let run = runs.join(format!("{number}-1-a"));
        fs::create_dir_all(&run).unwrap();
        for name in [LOCK, "report.html"] {
            fs::write(run.join(name), "").unwrap();
        }
        File::create(run.join(REPORT)).unwrap().set_len(report_bytes).unwrap();
        fs::write(run.join(JOURNAL), journal).unwrap();
    }

    #[test]
    fn a_pruned_run_keeps_its_report_and_a_short_journal() {
        let store = tempfile::tempdir().unwrap();
        let (runs, pruned) = (store.path().join("runs"), store.path().join(PRUNED));
        leave(&runs, 1, 10, "header\ntrial\n");
        leave(&runs, 2, 10, &format!("header\n{}", "trial\n".repeat(200_000)));
        prune(store.path(), "a", 0).unwrap();

        let journal = |id| fs::read_to_string(pruned.join(id).join(JOURNAL)).unwrap();
        assert_eq!([journal("1-1-a"), journal("2-1-a")], ["header\ntrial\n", "header\n"]);
        assert_eq!(pruned.join("2-1-a").read_dir().unwrap().count(), 2);
        assert_eq!(runs.read_dir().unwrap().count(), 0);
    }

    #[test]
    fn the_oldest_go_for_good_past_the_bound() {
        let store = tempfile::tempdir().unwrap();
        let runs = store.path().join("runs");
        (1..=3).for_each(|number| leave(&runs, number, 10, ""));
        leave(&runs, 4, MOST_BYTES / 2, "");
        prune(store.path(), "a", 0).unwrap();
        assert_eq!(ids_of(&store.path().join(PRUNED), "a").unwrap(), ["3-1-a", "4-1-a"]);
        assert_eq!([room(0), room(u64::MAX)], [1000, 1]);
    }
}
