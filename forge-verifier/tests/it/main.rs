//! Tests that are ignored for want of models are run by `.ci/verifier`.

mod artifact;
mod child;
mod download;
mod frozen;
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
