//! Times each scorer as a trial uses it, from building it to the finished checks, on a short reply
//! and on one of 100 KB.

use std::{hint::black_box, time::Duration};

use criterion::{Criterion, criterion_group, criterion_main};
use forge_harness::{
    agent::Reply,
    score::{Checking, checks, prelude::*},
};
use serde_json::json;

const SIZES: [(&str, usize); 2] = [("short", 60), ("100KB", 100_000)];
const WORDS: [&str; 10] =
    ["the", "database", "is", "locked", "while", "another", "writer", "holds", "it", "open"];

/// Random words. The text that the scorers look for comes last, so that they read the whole reply.
fn prose(bytes: usize, seed: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut text = String::new();
    while text.len() < bytes {
        text.extend([WORDS[rng.usize(..WORDS.len())], " "]);
    }
    text + "so set busy_timeout to 5,000."
}

fn invoice(bytes: usize) -> String {
    let lines: Vec<_> =
        (0..bytes / 30).map(|n| json!({"sku": format!("A-{n:04}"), "count": n})).collect();
    json!({"id": "0010", "lines": lines, "total": 99.5}).to_string()
}

fn time<S: Scorer>(c: &mut Criterion, id: String, reply: &Reply, build: impl Fn() -> S) {
    let run = || checks(build(), black_box(reply));
    assert!(run().iter().all(|check| matches!(check, Checking::Ready(Ok(_)))), "{id} broke");
    c.bench_function(&id, |bencher| bencher.iter(run));
}

fn text(c: &mut Criterion) {
    for (size, bytes) in SIZES {
        let id = |name| format!("{name}/{size}");
        let text = prose(bytes, 1);
        let reply = &Reply::new(&text).with_usage(100, 20).with_cost(0.001);
        let accented = &Reply::new(text.replace("open", "ouvért"));
        let (similar, unrelated) = (text.replacen("locked", "looked", 100), prose(bytes, 2));
        time(c, id("equals"), reply, || equals(&text));
        time(c, id("contains"), reply, || contains("busy_timeout"));
        time(c, id("contains_accented"), accented, || contains("busy_timeout"));
        time(c, id("contains_ignore_case"), reply, || contains("BUSY_timeout").ignore_case());
        time(c, id("contains_all"), reply, || contains_all(["busy_timeout", "5,000", "WAL"]));
        time(c, id("contains_any"), reply, || contains_any(["WAL", "busy_timeout"]));
        time(c, id("starts_with"), reply, || starts_with("the"));
        time(c, id("ends_with"), reply, || ends_with("5,000."));
        time(c, id("matches"), reply, || matches(r"busy_\w+ to \d"));
        time(c, id("number"), reply, || number("5000"));
        time(c, id("length"), reply, || length(..=500));
        time(c, id("length_in_words"), reply, || length(..=500).in_words());
        time(c, id("token_f1"), reply, || token_f1(&unrelated));
        time(c, id("edit_distance_similar"), reply, || edit_distance(&similar));
        time(c, id("edit_distance_unrelated"), reply, || edit_distance(&unrelated));
        time(c, id("max_latency"), reply, || max_latency(Duration::from_secs(1)));
        time(c, id("max_tokens"), reply, || max_tokens(500));
        time(c, id("max_cost"), reply, || max_cost(0.01));
        time(c, id("not"), reply, || not(contains("--force")));
        time(c, id("any_of"), reply, || any_of((contains("WAL"), number(5000))));
        time(c, id("all_of"), reply, || all_of((contains("busy_timeout"), number(5000))));
        time(c, id("modified"), reply, || contains("WAL").weight(2.0).critical().named("advice"));
        time(c, id("custom"), reply, || custom("brief", |reply| reply.text.len() < 500));
    }
}

fn structured(c: &mut Criterion) {
    let line = json!({"required": ["sku"], "properties": {"count": {"type": "integer"}}});
    let schema = json!({"required": ["id"], "properties": {"lines": {"items": line}}}).to_string();
    for (size, bytes) in SIZES {
        let id = |name| format!("{name}/{size}");
        let json = invoice(bytes);
        let reply = &Reply::new(&json);
        let fenced = &Reply::new(format!("<think>Easy.</think>\n```json\n{json}\n```"));
        let fields = || json_fields(r#"{"id": "0010", "total": 99.5}"#);
        time(c, id("valid_json"), reply, valid_json);
        time(c, id("json_equals"), reply, || json_equals(&json));
        time(c, id("json_fields"), reply, fields);
        time(c, id("json_fields_fenced"), fenced, fields);
        time(c, id("json_schema"), reply, || json_schema(&schema));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400));
    targets = text, structured
}
criterion_main!(benches);
