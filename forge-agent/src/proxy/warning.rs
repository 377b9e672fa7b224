//! Warnings that something never happened in a run, which are withdrawn if it happens later.

use std::{
    collections::HashSet,
    hash::{BuildHasher, Hash},
    sync::Mutex,
};

use forge_harness_core::lock;

use crate::calls::RunContext;

/// The hashes of the subjects that have been seen.
#[derive(Default)]
struct SeenSubjects(Mutex<HashSet<u64>>);

/// Adds the warning to the run, unless its subject is seen now, was seen before or is seen later.
pub(crate) fn unless_ever_seen(
    run: &RunContext,
    subject: impl Hash,
    is_seen: bool,
    warning: impl FnOnce() -> String,
) {
    let seen = run.resources().get::<SeenSubjects>();
    let mut seen = lock(&seen.0);
    let subject = seen.hasher().hash_one(subject);
    if is_seen && seen.insert(subject) {
        run.retract(&warning());
    } else if !seen.contains(&subject) {
        run.warn(&warning());
    }
}
