//! Reads numbers in text.
