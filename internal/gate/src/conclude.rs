//! The last word on a run.
