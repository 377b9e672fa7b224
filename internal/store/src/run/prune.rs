//! Removes old runs, and keeps the two files of each that the history reads.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::Path,
};

use super::RunFolder;

/// The most pruned runs that a suite keeps.
const MAX_RUNS: u64 = 1000;
/// The most space that they take, supposing that each is as large as the newest.
pub const MAX_BYTES: u64 = 128 << 20;
/// A longer journal is cut down to its header.
const MAX_JOURNAL_BYTES: u64 = 1 << 20;

/// Prunes `runs` (newest first) into the folder `pruned`, except the first `keep`, any that is going
/// on and any that [`is_spared`]. If it pruned one, returns how many pruned runs may stay.
///
/// Errors are ignored: another process may be pruning too, and the next run tries again.
pub fn runs(runs: &[RunFolder], keep: usize, pruned: &Path) -> Option<usize> {
    let mut newest_bytes = None;
    for (age, old) in runs.iter().enumerate().skip(keep) {
        let Ok(lock) = File::open(old.lock_file()) else { continue };
        if !is_spared(old, &runs[..age], keep) && lock.try_lock().is_ok() {
            let moved = move_files(old, &RunFolder::at(pruned.join(old.name())));
            newest_bytes = newest_bytes.or(moved.ok());
            drop(lock);
            let _ = fs::remove_dir_all(old.path());
        }
    }
    newest_bytes.map(room)
}

/// A run that can be resumed or accepted stays until `keep` newer runs count against it. A debug run
/// counts only against other debug runs, and only while it can be resumed itself.
fn is_spared(old: &RunFolder, newer: &[RunFolder], keep: usize) -> bool {
    let counts = |run: &&RunFolder| !run.is_debug() || (old.is_debug() && run.is_worth_resuming());
    (old.pending_note().exists() || old.is_worth_resuming())
        && newer.iter().filter(counts).take(keep).count() < keep
}

/// How many pruned runs of this size may stay.
pub fn room(bytes: u64) -> usize {
    (MAX_BYTES / bytes.max(1)).clamp(1, MAX_RUNS) as usize
}

/// Moves the report and the journal, and returns their size.
fn move_files(from: &RunFolder, to: &RunFolder) -> io::Result<u64> {
    let journal = File::options().read(true).write(true).open(from.journal())?;
    if journal.metadata()?.len() > MAX_JOURNAL_BYTES {
        journal.set_len(BufReader::new(&journal).skip_until(b'\n')? as u64)?;
    }
    drop(journal);
    fs::create_dir_all(to.path())?;
    let mut bytes = 0;
    // The report goes first, so that a finished run never looks like a killed one.
    for path_in in [RunFolder::report, RunFolder::journal] {
        if let Ok(file) = fs::metadata(path_in(from)) {
            fs::rename(path_in(from), path_in(to))?;
            bytes += file.len();
        }
    }
    Ok(bytes)
}
