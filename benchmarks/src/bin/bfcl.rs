//! Checks the trajectory scorers against the Berkeley Function Calling Leaderboard's accepted
//! answers.

use std::{collections::BTreeMap, error::Error, path::PathBuf, process::ExitCode};

use clap::Parser;
use forge_harness::{
    agent::Reply,
    score::{Category, Check, checks, prelude::*},
};
use forge_harness_dataset as dataset;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// Scores every accepted answer and wrong ones made from them, and fails on any wrong verdict.
#[derive(Parser)]
struct BfclArgs {
    /// The folder that holds `bfcl.jsonl`.
    data: PathBuf,
}

#[derive(Deserialize)]
struct BfclProblem {
    /// For each call, a tool with the accepted values of its arguments; `""` makes one optional.
    ground_truth: Vec<BTreeMap<String, Value>>,
}

type ToolCalls = Vec<(String, Value)>;

fn main() -> ExitCode {
    match compare(BfclArgs::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn compare(BfclArgs { data }: BfclArgs) -> Result<(), Box<dyn Error>> {
    let rows = dataset::load::<BfclProblem>(&data, "bfcl.jsonl", None)?;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut tally = BTreeMap::<&str, (usize, usize)>::new();
    for row in &rows {
        let truth: ToolCalls =
            row.parse::<BfclProblem>()?.ground_truth.into_iter().flatten().collect();
        let scorer =
            calls_in_any_order(truth.iter().map(|(tool, it)| call(tool).with(pattern(it))));
        let forms =
            truth.iter().map(|(tool, it)| spellings(it).into_iter().map(|it| (tool.clone(), it)));
        let accepted = combinations(forms.map(Iterator::collect));
        let wrong = accepted.iter().take(1).flat_map(mutations);
        let accepted = accepted.iter().map(|answer| ("accepted", None, answer.clone()));
        for (kind, category, mut answer) in accepted.chain(wrong) {
            rng.shuffle(&mut answer);
            let check = score(&scorer, &answer)?;
            let (right, all) = tally.entry(kind).or_default();
            *all += 1;
            if check.diagnosis.map(|diagnosis| diagnosis.category) == category {
                *right += 1;
            } else {
                println!("{} ({kind}): {answer:?}\n{}", row.id(), check.why);
            }
        }
    }
    println!("{} cases", rows.len());
    for (kind, (right, all)) in &tally {
        println!("{kind:14} {right} of {all} scored and diagnosed rightly");
    }
    if tally.values().any(|(right, all)| right < all) {
        return Err("some answers were scored wrongly".into());
    }
    Ok(())
}

fn score(scorer: impl Scorer, answer: &ToolCalls) -> Result<Check, Box<dyn Error>> {
    let made =
        |reply: Reply, (tool, with): &(String, Value)| reply.with_tool_call(tool, with.clone(), "");
    let check = checks(scorer, &answer.iter().fold(Reply::default(), made)).pop();
    Ok(check.and_then(|check| check.ready()).ok_or("the scorer did not answer at once")??)
}

fn choices(field: &Value) -> &[Value] {
    field.as_array().map_or(std::slice::from_ref(field), Vec::as_slice)
}

/// Converts BFCL's accepted arguments to a pattern. At every depth, an object lists the accepted
/// values of each field.
fn pattern(accepted: &Value) -> Value {
    let field = |field: &Value| {
        let (absent, values): (Vec<_>, Vec<_>) = choices(field).iter().partition(|it| *it == "");
        match (absent.is_empty(), values.is_empty()) {
            (_, true) => optional(Value::Null),
            (true, _) => one_of(values.into_iter().map(pattern)),
            (false, _) => optional(one_of(values.into_iter().map(pattern))),
        }
    };
    match accepted {
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), field(it))).collect(),
        Value::Array(items) => items.iter().map(pattern).collect(),
        other => other.clone(),
    }
}

/// Every value that is accepted, worked out without the scorer.
fn spellings(accepted: &Value) -> Vec<Value> {
    match accepted {
        Value::Object(fields) => {
            let field = |(key, field): (&String, &Value)| {
                let entry = |value: Value| (value != "").then(|| (key.clone(), value));
                choices(field).iter().flat_map(spellings).map(entry).collect()
            };
            let objects = combinations(fields.iter().map(field)).into_iter();
            objects.map(|fields| Map::from_iter(fields.into_iter().flatten()).into()).collect()
        }
        Value::Array(items) => {
            combinations(items.iter().map(spellings)).into_iter().map(Value::Array).collect()
        }
        other => vec![other.clone()],
    }
}

/// Every way to take one item of each list.
fn combinations<T: Clone>(lists: impl Iterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    lists.fold(vec![Vec::new()], |starts, list| {
        let longer = |start: &Vec<T>, item| [start, std::slice::from_ref(item)].concat();
        starts.iter().flat_map(|start| list.iter().map(|item| longer(start, item))).collect()
    })
}

/// Wrong answers, each one edit from a right one, with the diagnosis that it should get.
fn mutations(answer: &ToolCalls) -> Vec<(&'static str, Option<Category>, ToolCalls)> {
    let mut wrong = Vec::new();
    let mut add = |kind, category, edit: &dyn Fn(&mut ToolCalls)| {
        let mut answer = answer.clone();
        edit(&mut answer);
        wrong.push((kind, Some(category), answer));
    };
    add("extra call", Category::UnexpectedCall, &|it| it.push(("other".into(), json!({}))));
    for (at, made) in answer.iter().enumerate() {
        add("extra call", Category::UnexpectedCall, &|it| it.push(made.clone()));
        add("missing call", Category::MissingCall, &|it| drop(it.remove(at)));
        add("wrong tool", Category::WrongTool, &|it| it[at].0.push('2'));
        add("extra argument", Category::WrongArguments, &|it| it[at].1["other"] = 1.into());
        for key in made.1.as_object().into_iter().flat_map(Map::keys) {
            add("wrong value", Category::WrongArguments, &|it| mutate(&mut it[at].1[key]));
        }
    }
    wrong
}

/// Changes one value deep inside to one that no case accepts, keeping its type where that can be.
fn mutate(value: &mut Value) {
    match value {
        Value::String(text) => text.push('~'),
        Value::Number(number) => *value = (number.as_f64().unwrap_or(0.0) * 1.001 + 0.137).into(),
        Value::Array(items) if !items.is_empty() => items.iter_mut().take(1).for_each(mutate),
        Value::Object(fields) if !fields.is_empty() => fields.values_mut().take(1).for_each(mutate),
        // Some cases accept both `true` and `false`.
        _ => *value = value.to_string().into(),
    }
}
