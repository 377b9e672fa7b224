//! An agent that does to its process what the question says.

use std::{hint::black_box, io::Write, thread, time::Duration};

use forge_harness::prelude::*;

#[baseline]
fn old(_: &str) -> String {
    "right".into()
}

#[candidate]
fn new(prompt: &str) -> String {
    if prompt == "wait" {
        std::fs::write("waiting", "").unwrap();
        thread::sleep(Duration::from_secs(3600));
    }
    while std::env::var_os("SCRIPT_WAIT").is_some() && !std::fs::exists("waiting").unwrap() {
        thread::yield_now();
    }
    println!("about to {prompt}");
    match prompt {
        "overflow" => _ = descend(0),
        "overflow_in_print" => println!("{Endless}"),
        "overflow_elsewhere" => _ = thread::spawn(|| descend(0)).join(),
        "abort" => std::process::abort(),
        "exit" => std::process::exit(0),
        "flood" => {
            let megabyte = format!("{}\n", "x".repeat(1023)).repeat(1024);
            (0..300).for_each(|_| std::io::stdout().write_all(megabyte.as_bytes()).unwrap());
            println!("the flood is over");
        }
        "tell" => {
            let key = std::env::var("SCRIPT_API_KEY").unwrap();
            println!("my key is {key}");
            key.chars().for_each(|letter| eprint!("{letter}"));
        }
        "git" => return std::env::var("GIT_DIR").unwrap_or("right".into()),
        _ => {}
    }
    "right".into()
}

fn descend(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { descend(depth + 1) + 1 }
}

struct Endless;

impl std::fmt::Display for Endless {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", descend(0))
    }
}

#[task(cases = "tests/cases.jsonl")]
async fn asks(t: Trial, case: Case) -> Result<()> {
    t.check(&t.ask(&case.input).await?, equals(&case.expected));
    Ok(())
}

forge_harness::main!();
