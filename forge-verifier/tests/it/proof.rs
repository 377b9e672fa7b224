use std::fs;

use forge_harness_agent::rules::{Guard, Mode, Rules, ToolDefinition, Verifier};
use forge_harness_verifier::{Family, OnnxVerifier, Precision, Proof, Source};
use serde_json::json;
use tempfile::TempDir;

use crate::{
    artifact::edited,
    models::{assert_says, desk_call, edit, stand_in, stand_in_source, valid_calls},
};

fn refusal(verifier: OnnxVerifier, proof: &Proof) -> String {
    verifier.proof(proof.clone()).authorize(Mode::Enforce).unwrap_err().to_string()
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn enforcing_goes_by_the_upper_bound() {
    let verifier = stand_in(Family::ToolCall);
    assert_says(verifier.authorize(Mode::Enforce).unwrap_err(), &["needs a proof", "calibrate"]);

    let too_few = verifier.calibrate(valid_calls(597)).await.unwrap();
    assert_says(refusal(verifier.clone(), &too_few), &["0 false objections in 597", "0.501%"]);
    let enough = verifier.calibrate(valid_calls(598)).await.unwrap();
    assert!((enough.upper_bound() - (1.0 - 0.05f64.powf(1.0 / 598.0))).abs() < 1e-12);
    verifier.clone().proof(enough).authorize(Mode::Enforce).unwrap();

    let and_one_objection = |n| valid_calls(n).chain([desk_call("Good morning!", "refund", 7)]);
    let one_in_600 = verifier.calibrate(and_one_objection(599)).await.unwrap();
    assert_says(refusal(verifier.clone(), &one_in_600), &["1 false objections in 600", "0.788%"]);
    let one_in_1000 = verifier.calibrate(and_one_objection(999)).await.unwrap();
    verifier.proof(one_in_1000).authorize(Mode::Enforce).unwrap();
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn repeated_missing_or_unjudged_inputs_are_no_evidence() {
    let verifier = stand_in(Family::ToolCall);
    let repeated = verifier.calibrate((0..300).flat_map(|_| valid_calls(3))).await.unwrap();
    assert_says(refusal(verifier.clone(), &repeated), &["in 3 valid inputs"]);
    let empty = verifier.calibrate(valid_calls(0)).await.unwrap();
    assert_says(refusal(verifier.clone(), &empty), &["100.000%"]);
    let too_long = valid_calls(2).chain([desk_call(&"please ".repeat(300), "refund", 7)]);
    assert_says(verifier.calibrate(too_long).await.unwrap_err(), &["input 3", "would be cut"]);
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn a_proof_holds_for_its_own_weights_layout_and_thresholds_alone() {
    let verifier = stand_in(Family::ToolCall);
    let proof = verifier.calibrate(valid_calls(598)).await.unwrap();
    let quantized = stand_in_source(Family::ToolCall).precision(Precision::Quantized);
    assert_says(
        refusal(OnnxVerifier::new(Family::ToolCall, quantized), &proof),
        &["another model"],
    );
    let (shorter, _folder) = edited("artifact_manifest.json", |it| it["max_length"] = json!(200));
    assert_says(refusal(shorter, &proof), &["another model"]);
    let stricter = verifier.threshold("tool_not_needed", 0.1, 0.1);
    assert_says(refusal(stricter, &proof), &["other thresholds"]);
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn a_saved_proof_reads_back_and_a_newer_or_missing_one_is_refused() {
    let (verifier, folder) = (stand_in(Family::ToolCall), TempDir::new().unwrap());
    let path = folder.path().join("proof.json");
    let enforce = || verifier.clone().proof_file(&path).authorize(Mode::Enforce);
    verifier.calibrate(valid_calls(598)).await.unwrap().save(&path).unwrap();
    enforce().unwrap();
    edit(&path, |proof| *proof = json!({"format": 2, "else": []}));
    assert_says(enforce().unwrap_err(), &["proof.json", "format 2"]);
    fs::remove_file(&path).unwrap();
    assert_says(enforce().unwrap_err(), &["proof.json"]);
}

#[test]
#[ignore = "needs the runtime of .ci/verifier"]
fn the_proof_of_release_0_1_0_still_lets_its_verifier_enforce() {
    let model = Source::folder("../tests/frozen/0.1.0/verifier");
    let verifier = OnnxVerifier::new(Family::ToolCall, model);
    let enforce = |verifier| {
        Guard::new(Rules::new().without_schemas())
            .verifier(verifier, Mode::Enforce)
            .watch(Vec::<ToolDefinition>::new())
    };
    enforce(verifier.clone()).unwrap_err();
    enforce(verifier.proof_file("../tests/frozen/0.1.0/proof.json")).unwrap();
}
