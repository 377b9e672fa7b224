use forge_harness::prelude::*;

/// The agent under test: a worker that starts once, in the folder above.
#[candidate]
fn agent() -> impl Agent {
    WorkerAgent::new("node").args([$ARGUMENTS]).current_dir("..")
}
