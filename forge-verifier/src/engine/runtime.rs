//! Loads ONNX Runtime, once a process.

use std::{
    env,
    path::{self, PathBuf},
    sync::Mutex,
};

use forge_harness_core::lock;
use ort::environment::Environment;

use super::wheel;
use crate::{Error, Result, files::variable};

/// The runtime at `ORT_DYLIB_PATH`, else the pinned one. This blocks.
pub(crate) fn environment() -> Result<Environment> {
    static LOADED: Mutex<Option<Environment>> = Mutex::new(None);
    let mut loaded = lock(&LOADED);
    if let Some(environment) = &*loaded {
        return Ok(environment.clone());
    }
    if users_library().is_some() {
        disable_telemetry();
    }
    let environment = ort::init_from(library()?)
        .map_err(|error| Error::Runtime(error.to_string()))?
        .with_name("forge-harness")
        .with_telemetry(false)
        .build()
        .map_err(|error| Error::Runtime(error.to_string()))?;
    Ok(loaded.insert(environment).clone())
}

/// Where the runtime's library is, after fetching it if need be. This blocks.
pub(crate) fn library() -> Result<PathBuf> {
    users_library().map_or_else(wheel::library, Ok)
}

fn users_library() -> Option<PathBuf> {
    let library = PathBuf::from(variable("ORT_DYLIB_PATH")?);
    // ort would look for a relative path beside the executable. A bare name that is no file here
    // is left to the system's search.
    Some(path::absolute(&library).ok().filter(|file| file.exists()).unwrap_or(library))
}

/// From 1.29 on, Microsoft's builds upload telemetry unless this variable is set when they load.
/// The pinned version uploads nothing, so only a user's own library needs this.
#[expect(unsafe_code, reason = "the runtime takes this setting in no other way")]
fn disable_telemetry() {
    if env::var_os("ORT_DISABLE_TELEMETRY").is_none() {
        // SAFETY: std locks the environment against all Rust code. What remains is C code that
        // reads it at this very moment, which users rule out by setting the variable themselves.
        unsafe { env::set_var("ORT_DISABLE_TELEMETRY", "1") };
    }
}
