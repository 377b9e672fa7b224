//! The ignored tests need models. `.ci/verifier` makes those, and runs the tests.

mod artifact;
mod child;
mod download;
mod guard;
mod hub;
mod invalid_run;
mod models;
mod parity;
mod proof;
mod remembering;
mod runtime;
mod scorers;
mod serializer;
