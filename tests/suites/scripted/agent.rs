//! An agent that does what `SCRIPT_CANDIDATE` or `SCRIPT_BASELINE` says.
//!
//! A script is rules such as `a=wrong lost*=right,wrong *=echo`. The first whose pattern matches
//! the prompt applies. It gives an act for each call with that prompt, and then starts over. With
//! no rule the answer is `right`.

use std::{
    collections::BTreeMap,
    env,
    fs::{self, File},
    future,
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    process,
    sync::Mutex,
    thread,
    time::Duration,
};

use forge_harness::prelude::*;

pub async fn answer(side: &str, prompt: &str) -> Result<String> {
    let call = count(side, prompt)?;
    let script = env::var(format!("SCRIPT_{}", side.to_uppercase())).unwrap_or_default();
    let mut rules = script.split_whitespace().filter_map(|rule| rule.split_once('='));
    let rule = rules.find(|(pattern, _)| match pattern.strip_suffix('*') {
        Some(start) => prompt.starts_with(start),
        None => prompt == *pattern,
    });
    let acts = rule.map_or("right", |(_, acts)| acts);
    let act = acts.split(',').cycle().nth(call).unwrap_or_default();
    let (verb, argument) = act.split_once(':').unwrap_or((act, ""));
    match verb {
        "echo" => return Ok(prompt.into()),
        "read" => return Ok(fs::read_to_string(argument)?),
        "error" if !argument.is_empty() => return Err(fs::read_to_string(argument)?.into()),
        "error" => return Err("the service is down".into()),
        "failure" => return Err(Failure::new("out of turns").into()),
        "panic" => panic!("the agent broke"),
        "exit" => process::exit(0),
        "hang" => future::pending().await,
        "block" => loop {
            thread::park();
        },
        "print" => {
            println!("chatter on stdout {{");
            eprintln!("chatter on stderr");
        }
        // Right with this probability.
        "chance" => {
            let mut hasher = DefaultHasher::new();
            (env::var("SCRIPT_SEED").ok(), side, prompt, call).hash(&mut hasher);
            if hasher.finish() as f64 / u64::MAX as f64 >= argument.parse()? {
                return Ok("wrong".into());
            }
        }
        // Blocks its thread until this prompt has been asked.
        "after" => {
            while !fs::read_to_string("calls.log")?.contains(&format!(" {argument}\n")) {
                thread::sleep(Duration::from_millis(2));
            }
        }
        _ => return Ok(act.into()),
    }
    Ok("right".into())
}

/// Logs the call, and gives the number of those like it before.
fn count(side: &str, prompt: &str) -> Result<usize> {
    static CALLS: Mutex<BTreeMap<String, usize>> = Mutex::new(BTreeMap::new());
    let line = format!("{side} {prompt}\n");
    File::options().create(true).append(true).open("calls.log")?.write_all(line.as_bytes())?;
    let mut calls = CALLS.lock().unwrap();
    let count = calls.entry(line).or_default();
    *count += 1;
    Ok(*count - 1)
}
