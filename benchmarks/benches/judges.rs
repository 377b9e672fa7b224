//! Times each judge from building it to its finished check, against a model on loopback that
//! answers at once. That model's own work is part of each figure.

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use forge_harness::{
    agent::{Reply, mock::Mock},
    score::{builtin::JudgeScorer, checks, prelude::*},
};
use serde_json::json;

fn judges(c: &mut Criterion) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let text = "Opened boxes can be returned within 30 days. ".repeat(20);
    let reply = Reply::new(&text).answering("Can I return an opened box?");
    let reply = reply.with_tool_call("policy", json!({"topic": "returns"}), &text);
    let mut time = |name, verdict: serde_json::Value, build: &dyn Fn(Judge) -> JudgeScorer| {
        let mock = Mock::with(move |_| verdict.to_string());
        let run = || {
            for checking in checks(build(Judge::new(mock.model())), &reply) {
                assert!(runtime.block_on(checking.into_future()).unwrap().passed);
            }
        };
        c.bench_function(name, |bencher| bencher.iter(run));
    };
    let pass = || json!({"reason": "It says so.", "pass": true});
    time("rubric", pass(), &|judge| judge.rubric("Is warm and brief."));
    time("agrees_with", pass(), &|judge| judge.agrees_with("Yes, within 30 days."));
    time("faithful_to", pass(), &|judge| judge.faithful_to(&text));
    time("faithful_to_tools", pass(), &|judge| judge.faithful_to_tools());
    time("relevant", pass(), &|judge| judge.relevant());
    let graded = json!({"reason": "It says so.", "score": 0.9});
    time("graded", graded, &|judge| judge.rubric("Is warm and brief.").graded());
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400));
    targets = judges
}
criterion_main!(benches);
