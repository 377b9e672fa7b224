//! Finds, builds and runs a suite.
