//! JSON as it was written.
