//! The finished trials of a run.
