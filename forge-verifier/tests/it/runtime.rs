use std::{fs, path::PathBuf, process::Command, thread};

use forge_harness_verifier::{__private::cache_dir, Precision, pull};
use tempfile::TempDir;

use crate::{
    child::{Child, Job, together},
    models::{self, assert_says},
};

const ADVICE: &str = "Set ORT_DYLIB_PATH";

/// The pinned library, in this process's own cache.
pub fn library() -> PathBuf {
    let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
    thread::spawn(move || runtime().block_on(pull(&[], Precision::Full))).join().unwrap().unwrap();
    let entries = |folder: PathBuf| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files = entries(cache_dir().unwrap()).flat_map(entries);
    files.find(|file| file.is_file() && file.extension() != Some("lock".as_ref())).unwrap()
}

fn fetch(child: &Child) -> Job {
    child.job("pull runtime").with("ORT_DYLIB_PATH", "")
}

#[test]
fn without_pip_or_offline_the_message_says_what_to_do() {
    let child = Child::of_this_test();
    let without_pip = || fetch(&child).with("PATH", child.cache.path());
    assert_says(without_pip().run().unwrap_err(), &["pip, which is not on PATH", ADVICE]);
    let offline = without_pip().with("HF_HUB_OFFLINE", "1");
    assert_says(offline.run().unwrap_err(), &["HF_HUB_OFFLINE", ADVICE]);
}

#[test]
fn a_wrong_path_to_the_runtime_is_an_error_that_names_it() {
    let (child, model) = (Child::of_this_test(), TempDir::new().unwrap());
    for name in ["config.json", "tokenizer.json", "model.onnx"] {
        fs::write(model.path().join(name), "{}").unwrap();
    }
    let error = child.job(&format!("embed {}", model.path().display())).run().unwrap_err();
    assert_says(error, &["ONNX Runtime is missing", "no-runtime", ADVICE]);
}

#[test]
#[ignore = "needs pip and its index, and the models of .ci/verifier"]
fn the_runtime_is_fetched_by_processes_at_once_and_then_good_offline() {
    let child = Child::of_this_test();
    let judge = format!("judge {}", models::folder().join("tool-call").display());
    let judge = || child.job(&judge).with("ORT_DYLIB_PATH", "");
    for judged in together(judge) {
        assert_says(judged.unwrap(), &["tool_not_needed"]);
    }
    assert_eq!(child.cached().len(), 1);
    judge().with("HF_HUB_OFFLINE", "1").with("PATH", "").run().unwrap();
}

#[test]
#[ignore = "needs pip"]
fn a_wheel_that_is_absent_or_not_the_pinned_one_is_refused() {
    let (child, wheels) = (Child::of_this_test(), TempDir::new().unwrap());
    let fetch = || fetch(&child).with("PIP_NO_INDEX", "1").with("PIP_FIND_LINKS", wheels.path());
    assert_says(fetch().run().unwrap_err(), &["pip could not fetch it", "1.28.0", ADVICE]);

    let (info, capi) = ("onnxruntime-1.28.0.dist-info", "onnxruntime/capi");
    for (folder, name, content) in [
        (info, "METADATA", "Metadata-Version: 2.1\nName: onnxruntime\nVersion: 1.28.0\n"),
        (info, "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"),
        (info, "RECORD", ""),
        (capi, library().file_name().unwrap().to_str().unwrap(), "another library"),
    ] {
        fs::create_dir_all(wheels.path().join(folder)).unwrap();
        fs::write(wheels.path().join(folder).join(name), content).unwrap();
    }
    let zip = ["-m", "zipfile", "-c", "onnxruntime-1.28.0-py3-none-any.whl", info, "onnxruntime"];
    assert!(Command::new("python3").args(zip).current_dir(&wheels).status().unwrap().success());
    assert_says(fetch().run().unwrap_err(), &["damaged", "checksum", ADVICE]);
    assert_eq!(child.cached(), [""; 0]);
}
