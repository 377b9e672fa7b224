//! Scores the JSON pairs on stdin, for `peers/versus_sentence_transformers.py`: by similarity, or by
//! entailment with the model in the folder that is given.

use std::{env, io, time::Instant};

use cpu_time::ProcessTime;
use forge_harness::{
    agent::{Reply, Result},
    score::{Checking, checks, prelude::*},
    verifier::Source,
};
use futures_util::future::try_join_all;
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let pairs: Vec<(String, String)> = serde_json::from_reader(io::stdin())?;
    let entailment = env::args().nth(1).map(Source::folder);
    let score = async |pairs: &[(String, String)]| {
        let check = |(first, second): &(String, String)| match (&entailment, Reply::new(second)) {
            (Some(model), reply) => {
                checks(classified_as("entailment", model.clone()).given(first), &reply)
            }
            (None, reply) => checks(similar_to(first), &reply),
        };
        try_join_all(pairs.iter().flat_map(check).map(Checking::into_future)).await
    };
    // A warm-up, with enough pairs at once that every worker creates its ONNX session.
    score(&(0..32).map(|n| ("warm".into(), format!("up {n}"))).collect::<Vec<_>>()).await?;
    let (wall, cpu) = (Instant::now(), ProcessTime::now());
    let scores: Vec<_> = score(&pairs).await?.iter().map(|check| check.score).collect();
    let (wall, cpu) = (wall.elapsed().as_secs_f64(), cpu.elapsed().as_secs_f64());
    println!("{}", json!({"wall": wall, "cpu": cpu, "scores": scores}));
    Ok(())
}
