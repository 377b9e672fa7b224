//! Runs ONNX models: once a text, on threads of their own.

mod memo;
mod network;
mod registry;
mod runtime;
mod wheel;
mod workers;

use forge_harness_core::lock;
pub(crate) use memo::Memo;
pub(crate) use network::{MAX_BYTES, Network, Tokens};
pub(crate) use registry::Registry;
pub(crate) use runtime::{environment, library};
pub(crate) use workers::{on_own_thread, on_worker};
