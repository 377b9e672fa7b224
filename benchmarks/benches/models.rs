//! Times each model scorer on texts that it has not seen, one at a time, in CPU time.
//! `FORGE_TEST_MODELS` is the folder of models that `.ci/verifier` makes.

use std::{env, fs, path::PathBuf, time::Duration};

use cpu_time::ProcessTime;
use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use forge_harness::{
    agent::{
        Reply,
        rules::{Rules, ToolDefinition},
    },
    score::{Checking, checks, prelude::*},
    verifier::{Family, OnnxVerifier, Source},
};
use serde_json::json;

/// Words that are one token in every model.
const WORDS: [&str; 12] =
    ["the", "order", "left", "our", "store", "by", "train", "on", "time", "with", "a", "box"];

/// Sentences of 16 tokens, which with two special tokens make `tokens`.
fn prose(tokens: usize) -> String {
    let word = |at: usize| match (at % 16, WORDS[fastrand::usize(..WORDS.len())]) {
        (0, _) => " The".to_owned(),
        (15, _) => ".".to_owned(),
        (_, word) => format!(" {word}"),
    };
    (0..tokens - 2).map(word).collect::<String>().trim().into()
}

/// This process's resident memory, where Linux tells it.
fn megabytes() -> Option<i64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find(|line| line.starts_with("VmRSS:"))?;
    Some(line.split_whitespace().nth(1)?.parse::<i64>().ok()? / 1024)
}

/// Whether a benchmark is the first to use its model, and so reports the time and memory of loading
/// it.
#[derive(PartialEq)]
enum Loads {
    Yes,
    No,
}

fn time(c: &mut Criterion, name: &str, loads: Loads, check: impl Fn(String) -> Vec<Checking>) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let run = |tokens| {
        let (text, start) = (prose(tokens), ProcessTime::now());
        for checking in check(text) {
            runtime.block_on(checking.into_future()).unwrap();
        }
        start.elapsed()
    };
    let before = megabytes();
    let mut first = None;
    let mut group = c.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    for tokens in [64, 256, 512] {
        let mut times = Vec::new();
        group.bench_function(tokens.to_string(), |bencher| {
            first.get_or_insert_with(|| run(8));
            bencher.iter_custom(|runs| {
                (0..runs).map(|_| run(tokens)).inspect(|&time| times.push(time)).sum()
            });
        });
        times.sort();
        if let runs @ 1.. = times.len() {
            let [p50, p95, p99] = [50, 95, 99].map(|p| times[(runs * p).div_ceil(100) - 1]);
            println!("{name}/{tokens}: p50 {p50:.1?}, p95 {p95:.1?}, p99 {p99:.1?} of {runs} runs");
        }
    }
    if let Some(load) = first.filter(|_| loads == Loads::Yes) {
        let grown = megabytes().zip(before).map(|(after, before)| format!("{} MB", after - before));
        println!("{name}: load {load:.1?}, memory {}", grown.as_deref().unwrap_or("unknown"));
    }
}

fn models(c: &mut Criterion) {
    let folder = PathBuf::from(env::var_os("FORGE_TEST_MODELS").expect("set FORGE_TEST_MODELS"));
    let deberta = Source::folder(folder.join("entailment"));
    time(c, "similar_to", Loads::Yes, |text| checks(similar_to("A box."), &Reply::new(text)));
    time(c, "classified_as", Loads::Yes, |text| {
        checks(classified_as("neutral", deberta.clone()), &Reply::new(text))
    });
    time(c, "grounded_in/supported", Loads::No, |context| {
        let claim = context.split_inclusive('.').next().unwrap_or_default();
        checks(grounded_in(&context).model(deberta.clone()), &Reply::new(claim))
    });
    time(c, "grounded_in/unsupported", Loads::No, |context| {
        checks(grounded_in(context).model(deberta.clone()), &Reply::new("Kittens sleep all day."))
    });
    time(c, "grounded_in_tools", Loads::No, |output| {
        let reply = Reply::new("Kittens sleep all day.").with_tool_call("find", json!({}), output);
        checks(grounded_in_tools().model(deberta.clone()), &reply)
    });

    // The test model is tiny, so this times the work around it. The copy's token limit is raised to
    // that of the published model.
    let copy = tempfile::tempdir().unwrap();
    for file in folder.join("tool-call").read_dir().unwrap().map(Result::unwrap) {
        fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
    }
    let manifest = copy.path().join("artifact_manifest.json");
    let longer = fs::read_to_string(&manifest).unwrap().replace(": 256", ": 1280");
    fs::write(manifest, longer).unwrap();
    let verifier = OnnxVerifier::new(Family::ToolCall, Source::folder(&copy));
    let reply = Reply::new("Done.").with_tool_call("refund", json!({"id": 7}), "ok");
    time(c, "verified", Loads::Yes, |request| {
        let tools = [ToolDefinition::new("refund", "Refunds an order.", json!({}))];
        checks(verified(&verifier, request, &Rules::new().without_schemas(), tools), &reply)
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_secs(2));
    targets = models
}
criterion_main!(benches);
