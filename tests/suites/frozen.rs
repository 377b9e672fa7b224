//! The suite that made the runs in `frozen/0.1.0`. An edit to a task makes their snapshot out of date.
//!
//! Both agents repeat what they are asked, but for three prefixes and the prompt in `SCRIPT_BROKEN`.

use std::{env, time::Duration};

use forge_harness::{
    agent::{Model, Provider, Recorded, rules::Rules},
    prelude::*,
};
use serde_json::{Value, json};

/// Looks a word up.
#[tool]
fn look_up(word: String) -> String {
    word.to_uppercase()
}

async fn repeat(turn: &Turn) -> Result<Reply> {
    let reply = Reply::new(turn.text()).with_usage(12, 3).with_cost(0.001);
    Ok(match turn.text().split_once(": ") {
        _ if env::var("SCRIPT_BROKEN").is_ok_and(|it| it == turn.text()) => Reply::new("No idea."),
        Some(("chat", _)) => LlmAgent::new("small").tool(look_up).ask(turn).await?,
        Some(("messages", _)) => {
            let model = Model::new("large").provider(Provider::Anthropic).max_tokens(100);
            LlmAgent::new(model).tool(look_up).ask(turn).await?
        }
        Some(("call", word)) => reply.with_tool_call("look_up", json!({"word": word}), "found"),
        _ => reply,
    })
}

#[baseline]
async fn old(turn: &Turn) -> Result<Reply> {
    match turn.text().split_once(": ") {
        Some(("chat" | "messages", _)) => Ok(Reply::new("It is OSLO.")),
        _ => repeat(turn).await,
    }
}

#[candidate]
async fn new(turn: &Turn) -> Result<Reply> {
    repeat(turn).await
}

#[task(cases = "tests/data/rows.*", tags("rows"))]
async fn rows(t: Trial, case: Case) -> Result<()> {
    t.check(&t.ask(&case.input).await?, contains(&case.expected));
    Ok(())
}

#[derive(serde::Deserialize)]
struct Order {
    note: String,
    total: f64,
}

#[task(cases = "tests/data/orders.csv", encoding = "windows-1252", weight = 2)]
async fn orders(t: Trial, order: Order) -> Result<()> {
    t.check(&t.ask(&order.note).await?, number(order.total));
    Ok(())
}

#[task(cases = [("Oslo is in Norway.", "Oslo")], must_pass)]
async fn inline(t: Trial, case: Case) -> Result<()> {
    t.check(&t.ask(&case.input).await?, starts_with(&case.expected));
    Ok(())
}

fn sums() -> Vec<(String, u32)> {
    vec![("2 + 2 is 4".into(), 4)]
}

#[task(cases = sums, held_out)]
async fn computed(t: Trial, case: Case) -> Result<()> {
    t.check(&t.ask(&case.input).await?, number(&case.expected));
    Ok(())
}

#[task(cases = "tests/data/log.jsonl")]
async fn logged(t: Trial, log: Recorded) -> Result<()> {
    let turn = log.turns().last().ok_or("the log has no question")?;
    let then = turn.reply().ok_or("the log has no answer")?;
    let reply = t.history(turn.history).ask(turn.question).await?;
    t.check(&reply, calls_exactly(then.transcript.tool_calls()));
    Ok(())
}

mod scorers {
    use super::*;

    #[task]
    async fn text(t: Trial) -> Result<()> {
        let said = "I’ve paid Zoë 7,000 in “cash”";
        let reply = t.ask(said).await?;
        t.check(&reply, equals(said));
        t.check(&reply, contains("I’VE").ignore_case());
        t.check(&reply, contains_all(["paid", "Zoë"]));
        t.check(&reply, contains_any(r#"["card", "CASH"]"#).ignore_case());
        t.check(&reply, ends_with("“cash”").weight(2.0));
        t.check(&reply, matches(r"(?i)\d,\d+").named("amount"));
        t.check(&reply, length(3..=9).in_words());
        t.check(&reply, edit_distance("I’ve paid Zoe 7,000 in “cash”").at_most(1));
        t.check(&reply, token_f1(said).pass_mark(0.9));
        t.check(&reply, not(contains("--force")).critical());
        t.check(&reply, any_of((equals("no"), contains("paid"))));
        t.check(&reply, all_of((length(1..), starts_with("I"))));
        Ok(())
    }

    #[task(critical)]
    async fn numbers(t: Trial) -> Result<()> {
        let reply = t.ask("It grew by 35%").await?;
        t.check(&reply, number(35));
        t.check(&reply, number("35.2").tolerance(0.5));
        t.check(&reply, number("$36").relative_tolerance(0.1));
        t.check(&reply, number(0.35).percent_as_fraction());
        t.check(&reply, max_latency(Duration::from_secs(600)));
        t.check(&reply, max_tokens(100));
        t.check(&reply, max_cost(0.5));
        Ok(())
    }

    #[task(pass_mark = 0.8)]
    async fn json(t: Trial) -> Result<()> {
        let said = r#"{"sim": 89441100682562700541, "total": 1.50, "buyer": {"name": "Zoë"}}"#;
        let reply = t.ask(said).await?;
        t.check(&reply, valid_json());
        t.check(&reply, valid_json().anywhere());
        t.check(&reply, json_equals(said).tolerance(0.01));
        t.check(&reply, json_fields(json!({"total": 2, "buyer": {"name": "ZOË"}})).ignore_case());
        Ok(())
    }

    #[task]
    async fn calls(t: Trial) -> Result<()> {
        let reply = t.ask("call: oslo").await?;
        let with = |word: Value| call("look_up").with(json!({"word": word, "n": optional(1.0)}));
        t.check(&reply, called("look_up").times(1));
        t.check(&reply, never_called(call("look_up").including(json!({"word": u64::MAX}))));
        t.check(&reply, calls_exactly([with(one_of(["oslo", "lima"]))]));
        t.check(&reply, calls_in_order([with(anything())]));
        t.check(&reply, calls_in_any_order(["look_up"]).allow_others());
        t.check(&reply, not(no_calls()));
        t.check(&reply, max_steps(2));
        let rules = Rules::new().require("look_up").without_schemas();
        t.check(&reply, follows_rules(&rules, [look_up()]));
        Ok(())
    }

    #[task]
    async fn own(t: Trial) -> Result<()> {
        let reply = t.ask("Read this.").attach("tests/data/note.txt").await?;
        t.check(&reply, custom("brief", |reply| reply.text.len() < 20).argument(&20));
        t.ensure("ends a sentence", reply.text.ends_with('.'));
        assert_eq!(reply.text, "Read this.");
        Ok(())
    }

    #[task]
    async fn judged(t: Trial) -> Result<()> {
        let (reply, judge) = (t.ask("Returns take 30 days.").await?, Judge::new("judge"));
        t.check(&reply, judge.rubric("Is brief.").graded().pass_mark(0.7));
        t.check(&reply, judge.faithful_to("We take returns for 30 days."));
        t.check(&reply, judge.guidance("Be strict.").agrees_with("A month."));
        Ok(())
    }
}

#[task(cases = ["chat: oslo", "messages: oslo"])]
async fn models(t: Trial, case: Case) -> Result<()> {
    t.check(&t.ask(&case.input).await?, contains("OSLO"));
    Ok(())
}

#[task]
async fn scripted(t: Trial) -> Result<()> {
    t.check(&t.script(["Monday.", "Tuesday."]).await?.answers(), contains("Monday"));
    Ok(())
}

#[task]
async fn simulated(t: Trial) -> Result<()> {
    let user = SimulatedUser::new("user", "Hear your own words.").persona("Brief.");
    t.ensure("the goal is met", t.converse(&user.opening("Hello.").max_turns(2)).await?.goal_met());
    Ok(())
}

forge_harness::main!();
