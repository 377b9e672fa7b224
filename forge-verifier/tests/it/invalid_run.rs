//! Whole runs of `tests/suite.rs`, in which a verifier in shadow can't be loaded.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use forge_harness_agent::mock::Mock;
use serde_json::{Deserializer, Value, json};
use tempfile::TempDir;

use crate::{
    hub::{damaged, intact, serving},
    models::{self, assert_says, edit, hollow},
    runtime::library,
};

pub fn build_suite(name: &str) -> PathBuf {
    let arguments = ["test", "--test", name, "--no-run", "--message-format=json"];
    let built = Command::new(env!("CARGO")).args(arguments).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    let messages = Deserializer::from_slice(&built.stdout).into_iter::<Value>().flatten();
    messages.filter_map(|it| it["executable"].as_str().map(PathBuf::from)).last().unwrap()
}

/// The exit code, the verdict, and what was printed.
fn run(suite: &Path, task: &str, hub: &Mock, runtime: &Path) -> (Option<i32>, Value, String) {
    let package = TempDir::new().unwrap();
    let report = package.path().join("report.json");
    let output = Command::new(suite)
        .arg(task)
        .env_clear()
        .env("CARGO_MANIFEST_DIR", package.path())
        .env("FORGE_CLASSIFIER_CACHE_DIR", package.path().join("cache"))
        .env("FORGE_REPORT", &report)
        .env("HF_ENDPOINT", hub.origin())
        .env("ORT_DYLIB_PATH", runtime)
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
    (output.status.code(), report["verdict"].clone(), String::from_utf8(output.stdout).unwrap())
}

#[test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
fn a_damaged_download_wrong_labels_or_no_runtime_make_the_run_invalid() {
    let (suite, runtime, models) = (build_suite("suite"), library(), models::folder());
    let mislabelled = hollow();
    edit(&mislabelled.path().join("tool-call/labels.json"), |it| it["labels"][1] = json!("spam"));
    for task in ["as_a_scorer", "as_a_guard"] {
        let (code, verdict, printed) = run(&suite, task, &serving(&models, intact), &runtime);
        assert_eq!((code, verdict), (Some(0), json!("hold")), "{printed}");
        for (hub, runtime, cause) in [
            (serving(&models, damaged), &*runtime, "model.onnx is damaged"),
            (serving(mislabelled.path(), intact), &runtime, "labels.json: the labels are"),
            (serving(&models, intact), &models.join("absent"), "ONNX Runtime is missing"),
        ] {
            let (code, verdict, printed) = run(&suite, task, &hub, runtime);
            assert_eq!((code, verdict), (Some(2), json!("invalid")), "{printed}");
            assert_says(printed, &[cause]);
        }
    }
}
