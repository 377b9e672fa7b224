//! OLD: replaced by `run`. Delete this module once it has no caller.
#![allow(missing_docs)]

pub const JOURNAL: &str = crate::run::RunFolder::JOURNAL;
