//! Loads ONNX models, runs them on a pool of threads, and remembers their outputs.

mod memo;
mod model;
mod model_cache;
mod runtime;
mod wheel;
mod workers;

pub(crate) use memo::Memo;
pub(crate) use model::{MAX_BYTES, ModelInput, OnnxModel};
pub(crate) use model_cache::ModelCache;
pub(crate) use runtime::{environment, library};
pub(crate) use workers::{on_own_thread, on_worker};
