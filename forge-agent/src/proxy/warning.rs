//! Warnings of something that has not happened in a run so far, and may yet.

use std::{
    collections::HashSet,
    hash::{BuildHasher, Hash},
    sync::Mutex,
};

use forge_harness_core::lock;

use crate::calls::RunContext;

/// The hashes of the subjects that have been seen.
#[derive(Default)]
struct Seen(Mutex<HashSet<u64>>);

/// Has the run end with this warning, unless its subject is seen now or at any other time.
pub(crate) fn unless_ever_seen(
    run: &RunContext,
    subject: impl Hash,
    is_seen: bool,
    warning: impl FnOnce() -> String,
) {
    let seen = run.kept().get::<Seen>();
    let mut seen = lock(&seen.0);
    let subject = seen.hasher().hash_one(subject);
    if is_seen && seen.insert(subject) {
        run.retract(&warning());
    } else if !seen.contains(&subject) {
        run.warn(&warning());
    }
}
