//! A scorer's calibration and a verifier's proof.

use std::fs;

use forge_harness::{
    calibration::{Calibration, Labelled, Sample, calibrate},
    score::prelude::*,
};
use forge_harness_verifier::Proof;
use serde_json::json;

use super::frozen;

fn calibrated() -> Calibration {
    let schema = json!({"required": ["day"], "properties": {"day": {"format": "date"}}});
    let sample = |row: Labelled| Sample::new(json_schema(&schema), &row.reply(), row.good);
    calibrate("../tests/frozen/0.1.0/calibration/graded.jsonl", sample).unwrap()
}

#[test]
fn the_calibration_has_its_figures_and_still_fits_its_scorer() {
    let stored = fs::read(frozen("calibration/calibration.json")).unwrap();
    let stored: Calibration = serde_json::from_slice(&stored).unwrap();
    assert_eq!((stored.accuracy(), stored.kappa()), (0.75, 0.5));
    assert_eq!((stored.confusion("good", "bad"), stored.mistakes().len()), (1, 1));
    assert_eq!(stored.digest(), calibrated().digest());
}

/// The verifier's own tests, which have ONNX Runtime, enforce with it.
#[test]
fn the_proof_has_its_counts() {
    let proof: Proof = serde_json::from_slice(&fs::read(frozen("proof.json")).unwrap()).unwrap();
    assert_eq!((proof.false_objections(), proof.valid_inputs()), (0, 598));
}
