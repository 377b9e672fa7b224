//! Scores against those of Python's onnxruntime, which `scripts/verifier/reference.py` wrote.

use std::fs;

use forge_harness_verifier::{
    Classifier, Embedder, Family, FinalResponseInput, OnnxVerifier, Precision, Prediction, Source,
    ToolCallInput, VerifierInput,
};
use futures_util::future::join_all;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::models::{self, assert_says};

fn reference<T: DeserializeOwned>(key: &str) -> Vec<T> {
    let all = fs::read(models::folder().join("reference.json")).unwrap();
    let rows = Vec::<T>::deserialize(&serde_json::from_slice::<Value>(&all).unwrap()[key]).unwrap();
    assert!(rows.len() > 5);
    rows
}

#[track_caller]
fn assert_close(ours: impl IntoIterator<Item = f64>, pythons: &[f64]) {
    let ours: Vec<_> = ours.into_iter().collect();
    assert_eq!(ours.len(), pythons.len());
    for (ours, pythons) in ours.iter().zip(pythons) {
        assert!((ours - pythons).abs() <= 1e-5, "{ours} is not {pythons}");
    }
}

fn probabilities(prediction: &Prediction) -> impl Iterator<Item = f64> {
    prediction.iter().map(|(_, probability)| probability)
}

/// Results are remembered by source, so scoring a text again needs a second name for the file.
#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn minilm_matches_python_alone_and_beside_longer_texts() {
    let rows: Vec<(String, Vec<f64>)> = reference("embeddings");
    let alone = Embedder::load(&Source::minilm()).await.unwrap();
    let at_once = Embedder::load(&Source::minilm().onnx_file("onnx/model.onnx")).await.unwrap();
    let together = join_all(rows.iter().map(|(text, _)| at_once.embed(text))).await;
    // The tokenizer's file asks to pad and cut to 128 tokens.
    assert!(together.iter().flatten().any(|embedding| embedding.tokens > 290));
    for ((text, pythons), together) in rows.iter().zip(together) {
        let embedding = alone.embed(text).await.unwrap();
        assert_close(embedding.vector.iter().map(|&x| x.into()), pythons);
        assert_eq!(embedding, together.unwrap());
    }
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn deberta_matches_python_whatever_else_is_running() {
    let rows: Vec<((String, String), Vec<f64>)> = reference("entailment");
    let alone = Classifier::load(&models::entailment()).await.unwrap();
    let at_once = Classifier::load(&models::entailment().onnx_file("model.onnx")).await.unwrap();
    let together = join_all(rows.iter().map(|((a, b), _)| at_once.classify_pair(a, b))).await;
    for (((premise, hypothesis), pythons), together) in rows.iter().zip(together) {
        let prediction = alone.classify_pair(premise, hypothesis).await.unwrap();
        assert_close(probabilities(&prediction), pythons);
        assert_eq!(prediction, together.unwrap());
    }
    let error = alone.classify_pair(&"word ".repeat(600), "A word.").await.unwrap_err();
    assert_says(error, &["not scored", "limit 512"]);
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn both_families_match_python_at_both_precisions() {
    for family in Family::ALL {
        let rows: Vec<(Value, String, Vec<f64>, Vec<f64>)> = reference(&family.to_string());
        for (input, label, full, quantized) in rows {
            let input: VerifierInput = match family {
                Family::ToolCall => ToolCallInput::deserialize(input).unwrap().into(),
                Family::FinalResponse => FinalResponseInput::deserialize(input).unwrap().into(),
            };
            for (precision, pythons) in [(Precision::Full, full), (Precision::Quantized, quantized)]
            {
                let source = models::stand_in_source(family).precision(precision);
                let judgement = OnnxVerifier::new(family, source).judge(&input).await.unwrap();
                assert_close(probabilities(&judgement.prediction), &pythons);
                assert_eq!(judgement.finding.label, label);
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn quantized_minilm_is_another_model_with_like_vectors() {
    let embed = async |precision| {
        let embedder = Embedder::load(&Source::minilm().precision(precision)).await.unwrap();
        embedder.embed("The database is locked.").await.unwrap()
    };
    let cosine = embed(Precision::Full).await.cosine(&embed(Precision::Quantized).await);
    assert!((0.95..0.9999).contains(&cosine), "{cosine}");
}
