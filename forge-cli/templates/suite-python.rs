use std::path::Path;

use forge_harness::prelude::*;

/// The agent under test: a worker that starts once, in the folder above.
#[candidate]
fn agent() -> impl Agent {
    WorkerAgent::new(python()).args([$ARGUMENTS]).current_dir("..")
}

/// The project's own `.venv` where there is one, and else the Python on the `PATH`.
fn python() -> &'static str {
    let on_path = if cfg!(windows) { "python" } else { "python3" };
    let in_venv = ["../.venv/bin/python", "../.venv/Scripts/python.exe"];
    in_venv.into_iter().find(|path| Path::new(path).exists()).unwrap_or(on_path)
}
