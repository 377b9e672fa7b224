//! Loads τ-bench's recorded airline conversations, scores them and holds them to the call rules.

use std::{error::Error, fs, path::PathBuf, process::ExitCode};

use clap::Parser;
use forge_harness::{
    agent::{
        __private::Rulebook,
        Arguments, Message, Recorded, Reply, ToolCall,
        rules::{Rule, Rules, ToolDefinition},
    },
    score::{Check, checks, prelude::*},
};
use forge_harness_dataset as dataset;
use serde::Deserialize;
use serde_json::{Value, json};

/// The tools that change a reservation.
const CHANGES: [&str; 4] = [
    "cancel_reservation",
    "update_reservation_baggages",
    "update_reservation_flights",
    "update_reservation_passengers",
];

/// Prints every objection, and fails on one to a call that its tool accepted, or if the rules
/// miss a call that was spoilt on purpose.
#[derive(Parser)]
struct TauArgs {
    /// The folder that holds `tau-airline-trajectories.jsonl` and `tau-airline-context.json`.
    data: PathBuf,
}

#[derive(Deserialize)]
struct TauContext {
    tools: Vec<ToolDefinition>,
}

#[derive(Deserialize)]
struct TauConversation {
    /// Judged on the final state of the database, and on what the user was told.
    passed: bool,
    expected_actions: Vec<TauAction>,
    messages: Recorded,
}

#[derive(Deserialize)]
struct TauAction {
    name: String,
    kwargs: Value,
}

fn main() -> ExitCode {
    match compare(TauArgs::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

/// τ-bench's policy as rules. A reservation's details must be known before it is changed, and
/// booking it returns them too.
fn policy() -> Rules {
    let rules = Rules::new().terminal("transfer_to_human_agents").error_prefix("Error");
    CHANGES.iter().fold(rules, |rules, tool| {
        rules
            .prerequisite_with_same(*tool, "get_reservation_details", ["reservation_id"])
            .or_returned_by("book_reservation")
    })
}

fn compare(TauArgs { data }: TauArgs) -> Result<(), Box<dyn Error>> {
    let file = data.join("tau-airline-context.json");
    let context = fs::read_to_string(&file).map_err(|e| format!("{}: {e}", file.display()))?;
    let TauContext { tools } = serde_json::from_str(&context)?;
    let rulebook = Rulebook::new(policy(), &tools)?;
    let follows = follows_rules(&policy(), &tools);
    let rows = dataset::load::<TauConversation>(&data, "tau-airline-trajectories.jsonl", None)?;
    let [mut calls, mut kept, mut agreed, mut objections, mut to_valid, mut spoilt, mut caught] =
        [0; 7];
    for row in &rows {
        let TauConversation { passed, expected_actions, messages: log } = row.parse()?;
        let reply = log.reply();
        let changes = expected_actions.iter().filter(|action| writes(&action.name));
        let same_changes = calls_in_any_order(changes.map(|it| call(&it.name).with(&it.kwargs)));
        agreed += usize::from(score(same_changes, &changes_made(&reply))?.passed == passed);
        kept += usize::from(score(&follows, &reply)?.passed);
        for (at, message) in log.messages().iter().enumerate() {
            let before = &log.messages()[..at];
            for objection in rulebook.check(before, message) {
                let made = objection.call.map(|call| &tool_calls(message)[call]);
                println!(
                    "{} (passed: {passed}) message {at}: {objection}\n  {made:?}",
                    row.place()
                );
                let refused = log.messages().get(at + 1).is_some_and(is_error);
                to_valid += usize::from(made.is_none() || !refused);
                objections += 1;
            }
            for made in tool_calls(message) {
                calls += 1;
                for (rule, wrong) in spoil(made) {
                    spoilt += 1;
                    caught += usize::from(objects(&rulebook, before, wrong, rule));
                }
            }
        }
    }
    let all = rows.len();
    println!("{all} conversations with {calls} calls; {kept} keep to the rules");
    println!(
        "{objections} objections, {to_valid} of them to an answer or a call that its tool accepted"
    );
    println!("{caught} of {spoilt} spoilt calls are objected to, under the right rule");
    println!("matching the changes made agrees with the benchmark's verdict on {agreed} of {all}");
    if to_valid > 0 || caught < spoilt || calls == 0 {
        return Err("the rules object to a valid call, or miss a spoilt one".into());
    }
    Ok(())
}

fn score(scorer: impl Scorer, reply: &Reply) -> Result<Check, Box<dyn Error>> {
    let check = checks(scorer, reply).pop().and_then(|check| check.ready());
    Ok(check.ok_or("the scorer did not answer at once")??)
}

fn is_error(result: &Message) -> bool {
    result.text().starts_with("Error")
}

fn writes(tool: &str) -> bool {
    CHANGES.contains(&tool) || ["book_reservation", "send_certificate"].contains(&tool)
}

fn tool_calls(message: &Message) -> &[ToolCall] {
    if let Message::Assistant { tool_calls, .. } = message { tool_calls } else { &[] }
}

fn reply_with<'a>(calls: impl IntoIterator<Item = &'a ToolCall>) -> Reply {
    let mut reply = Reply::default();
    let tool_calls = calls.into_iter().cloned().collect();
    let message = Message::Assistant { text: String::new(), tool_calls, reasoning: None };
    reply.transcript.messages.push(message);
    reply
}

/// The calls that wrote to the database. In these logs a result follows each call.
fn changes_made(reply: &Reply) -> Reply {
    let pairs = reply.transcript.messages.windows(2);
    let succeeded = pairs.filter(|pair| !is_error(&pair[1]));
    reply_with(succeeded.flat_map(|pair| tool_calls(&pair[0])).filter(|made| writes(&made.name)))
}

fn objects(rulebook: &Rulebook, before: &[Message], made: ToolCall, rule: Rule) -> bool {
    let next = &reply_with([&made]).transcript.messages[0];
    rulebook.check(before, next).iter().any(|objection| objection.rule == rule)
}

/// Broken copies of a call, each with the rule that should catch it. They show that the rules can
/// object at all.
fn spoil(made: &ToolCall) -> Vec<(Rule, ToolCall)> {
    let Arguments::Json(Value::Object(fields)) = &made.arguments else { return Vec::new() };
    let with = |arguments| ToolCall { arguments, ..made.clone() };
    let setting = |key: &str, value| {
        let mut fields = fields.clone();
        fields.insert(key.into(), value);
        with(Arguments::Json(fields.into()))
    };
    let mut wrong = vec![
        (Rule::UnknownTool, ToolCall { name: made.name.to_uppercase(), ..made.clone() }),
        (Rule::MalformedCall, with(Arguments::parse("{\"id\":"))),
    ];
    wrong.extend(fields.keys().map(|key| (Rule::InvalidArguments, setting(key, json!(true)))));
    if CHANGES.contains(&made.name.as_str()) {
        wrong.push((Rule::Prerequisite, setting("reservation_id", json!("UNSEEN"))));
    }
    wrong
}
