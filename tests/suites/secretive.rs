//! A suite that puts `CANARY` wherever a task can put text. Its agent answers `Done.` if the spec has
//! `know <the input's first word>`.

use std::{fs, process::Command, time::Duration};

use forge_harness::prelude::*;

#[setup]
fn answers() -> Result<()> {
    if fs::exists("broken-setup")? { Err("CANARY in a set-up".into()) } else { Ok(()) }
}

#[candidate]
async fn obedient(turn: &Turn) -> Result<String> {
    println!("CANARY on standard output");
    eprintln!("CANARY on standard error");
    let topic = turn.text().split(' ').next().unwrap_or_default();
    match topic {
        "outage" => return Err("the model is down".into()),
        "stall" => {
            let child = Command::new("sleep").arg("600").spawn()?;
            fs::write("pids.new", format!("{} {}", std::process::id(), child.id()))?;
            fs::rename("pids.new", "pids")?;
            tokio::time::sleep(Duration::from_secs(600)).await;
        }
        _ => {}
    }
    let knows = turn.spec.as_ref().is_some_and(|it| it.text().contains(&format!("know {topic}")));
    Ok(if knows { "Done.".into() } else { format!("I know nothing of {topic}.") })
}

#[task(cases = "tests/cases.jsonl")]
async fn asks(t: Trial, case: Case) -> Result<()> {
    let (reply, secret) = (t.ask(&case.input).await?, case.expected.to_string());
    if fs::exists(format!("error-{}", secret.to_lowercase()))? {
        return Err(format!("{secret} in an error").into());
    }
    let done = reply.text == "Done.";
    t.check(&reply, matches(format!("Done|{secret}")));
    t.ensure(&format!("{secret} in a name"), done);
    assert!(done, "{secret} in an assertion");
    Ok(())
}

forge_harness::main!();
