//! Agents that do what their row says with keys, folders and tasks of their own. The baseline only
//! answers `right`.

use std::{fs, process::Command, thread, time::Duration};

use forge_harness::prelude::*;
use serde_json::json;

#[derive(serde::Deserialize)]
struct Row {
    act: String,
    #[serde(default)]
    text: String,
    expected: Option<String>,
}

#[baseline]
fn old(_: &str) -> &'static str {
    "right"
}

#[candidate]
async fn new(turn: &Turn) -> Result<String> {
    let (act, text) = turn.text().split_once(' ').ok_or("no act")?;
    // The dataset must not hold the key, so a row has it backwards.
    let text: String = text.chars().rev().collect();
    let in_folder = |program: &str, words: &str| {
        Command::new(program).args(words.split(' ')).current_dir(turn.dir()).output()
    };
    match act {
        "say" => return Ok(text),
        "error" => return Err(text.into()),
        "failure" => return Err(Failure::new(text).into()),
        "panic" => panic!("{text}"),
        "print" => println!("{text}"),
        "tool" => drop(turn.tool("echo").ok_or("no tool")?.call(json!({&text: &text})).await),
        "write" => {
            let folder = turn.dir();
            fs::write(folder.join("notes.txt"), &text)?;
            fs::write(folder.join("dump.bin"), [b"\xff", text.as_bytes()].concat())?;
        }
        "reset" => drop(in_folder("git", "reset --hard")?),
        "build" => {
            in_folder("cargo", "init --vcs none --name fixture")?;
            let found = in_folder("cargo", "locate-project --workspace --message-format plain")?;
            let own = turn.dir().canonicalize()?.join("Cargo.toml");
            let is_alone = String::from_utf8(found.stdout)?.trim() == own.to_string_lossy();
            return Ok(if is_alone { "right" } else { "in a workspace" }.into());
        }
        #[cfg(unix)]
        "link" => {
            fs::remove_dir(turn.dir())?;
            std::os::unix::fs::symlink(text, turn.dir())?;
        }
        "parse" => {
            let reply = LlmAgent::new("new").ask("Well?").await?.text;
            return if reply == "{}" { Ok("right".into()) } else { Err(format!("no JSON in: {reply}").into()) };
        }
        "spawn" => {
            let asking = tokio::spawn(async { LlmAgent::new("new").ask("Well?").await });
            return Ok(asking.await??.text);
        }
        "spawn_local" => {
            let answer = std::rc::Rc::new("right");
            return Ok(tokio::task::spawn_local(async move { answer.to_string() }).await?);
        }
        "block_in_place" => return Ok(tokio::task::block_in_place(|| "right".into())),
        "slow_grader" => return Ok("right".into()),
        _ => return Err(format!("no act `{act}`").into()),
    }
    Ok("done".into())
}

#[task(cases = "tests/cases.jsonl")]
async fn asks(t: Trial, row: Row) -> Result<()> {
    t.tool(Tool::new("echo", "", json!({}), |with: serde_json::Value| async { Ok(with) }));
    let reply = t.ask(format!("{} {}", row.act, row.text)).await?;
    if row.act == "slow_grader" {
        thread::sleep(Duration::from_secs(600));
    }
    match &row.expected {
        Some(expected) => t.check(&reply, contains(expected)),
        None => {
            t.check(&reply, equals("right"));
            t.check(&reply, token_f1("right"));
            t.check(&reply, starts_with("right"));
        }
    }
    Ok(())
}

#[task]
#[ignore]
fn waits(t: Trial) {
    assert_eq!(t.ask("spawn_local ").blocking().unwrap().text, "right");
}

forge_harness::main!();
