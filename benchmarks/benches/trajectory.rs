//! Times the trajectory scorers, the call rules and the reading of logs, at 10, 100 and 1,000 calls.

use std::{hint::black_box, time::Duration};

use criterion::{Criterion, criterion_group, criterion_main};
use forge_harness::{
    agent::{
        Recorded, Reply,
        rules::{Rules, ToolDefinition},
    },
    score::{Checking, checks, prelude::*},
};
use serde_json::{Value, json};

const SIZES: [usize; 3] = [10, 100, 1000];

fn tool(step: usize) -> String {
    format!("tool_{}", step % 10)
}

fn arguments(step: usize) -> Value {
    json!({"id": step / 10, "city": "Oslo", "legs": [{"date": "2024-05-20"}]})
}

fn reply(steps: impl IntoIterator<Item = usize>) -> Reply {
    let add = |reply: Reply, step| reply.with_tool_call(tool(step), arguments(step), "ok");
    steps.into_iter().fold(Reply::new("Done."), add)
}

fn time<S: Scorer>(
    c: &mut Criterion,
    id: String,
    reply: &Reply,
    passes: bool,
    build: impl Fn() -> S,
) {
    let run = || checks(build(), black_box(reply));
    assert!(matches!(&run()[..], [Checking::Ready(Ok(check))] if check.passed == passes), "{id}");
    c.bench_function(&id, |bencher| bencher.iter(run));
}

fn sequences(c: &mut Criterion) {
    for size in SIZES {
        let expected: Vec<_> =
            (0..size).map(|step| call(tool(step)).with(arguments(step))).collect();
        let mut shuffled: Vec<_> = (0..size).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
        let one_wrong =
            reply((0..size).map(|step| if step == size / 2 { step + size } else { step }));
        let id = |name| format!("{name}/{size}");
        time(c, id("exactly"), &reply(0..size), true, || calls_exactly(&expected));
        time(c, id("exactly_one_wrong"), &one_wrong, false, || calls_exactly(&expected));
        time(c, id("shuffled"), &reply(shuffled), true, || calls_in_any_order(&expected));
    }
}

fn single_calls(c: &mut Criterion) {
    for size in SIZES {
        let reply = &reply(0..size);
        let last = || call(tool(size - 1)).with(arguments(size - 1));
        let loose = json!({"id": one_of([0, 1]), "city": anything(), "note": optional("none")});
        time(c, format!("called/{size}"), reply, true, || called(last()));
        time(c, format!("called_loosely/{size}"), reply, true, || {
            called(call(tool(0)).with(including(loose.clone())))
        });
        time(c, format!("never_called/{size}"), reply, true, || never_called("delete"));
        time(c, format!("in_order/{size}"), reply, true, || {
            calls_in_order([call(tool(0)), last()])
        });
        time(c, format!("no_calls/{size}"), reply, false, no_calls);
        time(c, format!("max_steps/{size}"), reply, true, || max_steps(size));
    }
}

fn rules(c: &mut Criterion) {
    let schema = json!({"type": "object", "required": ["id"], "properties": {
        "id": {"type": "integer", "minimum": 0},
        "city": {"enum": ["Oslo", "Bergen"]},
        "legs": {"type": "array", "items": {"properties": {"date": {"format": "date"}}}},
    }});
    let tools: Vec<_> = (0..10).map(|n| ToolDefinition::new(tool(n), "", schema.clone())).collect();
    let rules = Rules::new().require(tool(0)).prerequisite_with_same(tool(1), tool(0), ["id"]);
    for size in SIZES {
        time(c, format!("rules/{size}"), &reply(0..size), true, || follows_rules(&rules, &tools));
    }
}

fn logs(c: &mut Criterion) {
    for size in SIZES {
        let mut log = vec![json!({"role": "user", "content": "Book it."})];
        for step in 0..size {
            let function = json!({"name": tool(step), "arguments": arguments(step).to_string()});
            log.push(
                json!({"role": "assistant", "tool_calls": [{"id": "c", "function": function}]}),
            );
            log.push(json!({"role": "tool", "tool_call_id": "c", "content": "ok"}));
        }
        let log = Value::from(log).to_string();
        let read = || serde_json::from_str::<Recorded>(black_box(&log)).expect("a valid log");
        c.bench_function(&format!("read_log/{size}"), |bencher| bencher.iter(read));
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800))
        .sample_size(20);
    targets = sequences, single_calls, rules, logs
}
criterion_main!(benches);
