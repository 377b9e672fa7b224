//! Reasoning is no answer, and gets the tokens that it needs.

use forge_harness_agent::{
    Failure, Message, Protocol, Provider, Reply, Token, Transcript,
    mock::{Answer, Mock},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use crate::{add, ask_in, body, cached_trial, delta, failure, replay_trial, trial};

fn reasoning(reply: &Reply) -> Vec<&str> {
    let thoughts = reply.transcript.messages.iter().filter_map(|message| match message {
        Message::Assistant { reasoning, .. } => reasoning.as_deref(),
        _ => None,
    });
    thoughts.collect()
}

/// The reply of an agent that returns this text, as a trial completes it.
fn of_any_agent(text: &str) -> Reply {
    let mut reply = Reply::new(text);
    reply.fill_in(Transcript::default());
    reply
}

#[test]
fn inline_reasoning_is_no_answer_of_a_model_or_of_any_agent() {
    for (said, answer, thought) in [
        ("<think>Maybe Lima? No.</think>\nQuito", "Quito", "Maybe Lima? No."),
        ("\n<think>\nLima?\n</think>\n\nQuito", "Quito", "Lima?"),
        ("Lima?\n</think>\n\nQuito", "Quito", "Lima?"),
        ("Lima?</think>Quito", "Quito", "Lima?"),
        ("<think>Lima?</think> <think>No.</think>Quito", "Quito", "Lima?\n\nNo."),
        ("<thinking>Lima?</thinking>Quito", "Quito", "Lima?"),
        ("[THINK]Lima?[/THINK]Quito", "Quito", "Lima?"),
        ("<think>It could be 64", "", "It could be 64"),
        ("<think> maybe 64", "", "maybe 64"),
        ("So not Lima </think>\n\nQuito", "Quito", "So not Lima"),
    ] {
        let (mock, scope) = (Mock::new([said]), trial());
        let asked = ask_in(&scope, &mock.agent()).unwrap();
        // As an agent behind the proxy, which hands on what its model wrote.
        let mut relayed = Reply::new(said);
        relayed.fill_in(scope.take_transcript());
        for reply in [asked, relayed, of_any_agent(said)] {
            assert_eq!((&*reply.text, reasoning(&reply)), (answer, vec![thought]), "{said}");
        }
    }
}

#[test]
fn an_answer_that_mentions_the_tags_stays_whole() {
    for said in [
        "Models write <think>this</think> first.",
        "It ends with </think> or so.",
        "It ends with `</think>`.",
        "```\n</think>\n```",
        r#"{"text":"a</think>b"}"#,
        r#"Here: {"text":"a \" b</think>c"}"#,
    ] {
        assert_eq!(of_any_agent(said), Reply::new(said));
    }
}

#[test]
fn a_sentence_about_the_tags_is_an_answer_wherever_they_stand_in_it() {
    let mut cut = vec![
        "<think> tags hold the reasoning.",
        "<think> and </think> wrap the reasoning.",
        "<think>...</think> is the format.",
        "The closing tag is </think>\nUse it once.",
        "Close it with **</think>** at the end.",
        "It ends (with</think>).",
        "<code></think></code> closes it.",
        "Use “</think>” to close it.",
        "Split on /</think>/ here.",
        "结束标签是</think>。",
    ];
    cut.retain(|said| of_any_agent(said).text != *said);
    assert_eq!(cut, [""; 0]);
}

#[test]
fn reasoning_is_found_in_the_forms_of_other_templates() {
    let mut kept = vec![
        "Lima? No. </think> Quito",
        "Lima? Say \"Quito\"</think>Quito",
        "<think> maybe Lima </think> Quito",
        "◁think▷Lima?◁/think▷Quito",
        "<|channel>thought\nLima?<channel|>Quito",
        "<|channel|>analysis<|message|>Lima?<|end|><|start|>assistant<|channel|>final<|message|>Quito",
    ];
    kept.retain(|said| of_any_agent(said).text != "Quito");
    assert_eq!(kept, [""; 0]);
}

#[test]
fn a_reply_that_is_cut_in_its_inline_reasoning_has_no_answer() {
    let mock = Mock::new([Answer::text("<think>It could be 64").truncated()]);
    let error = mock.agent().max_tokens(9).ask_blocking("?").unwrap_err();
    assert!(failure(&error).starts_with("truncated, no answer"));
}

#[test]
fn inline_reasoning_goes_back_to_the_model_as_it_came() {
    let said = "<think>Add.</think>";
    let mock =
        Mock::new([Answer::text(said).and_tool_call("add", json!({"a": 1, "b": 2})), "3".into()]);
    assert_eq!(reasoning(&mock.agent().tool(add).ask_blocking("?").unwrap()), ["Add."]);
    assert_eq!(mock.requests()[1].json()["messages"][1]["content"], said);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 96, ..Default::default() })]

    #[test]
    fn a_stream_shows_the_answer_and_no_reasoning_however_it_is_cut(
        thinks in any::<bool>(),
        rest in "(<think>|</think>|<thi|\\[|é|a| |\n){0,6}",
        size in 1..9_usize,
    ) {
        let said = if thinks { format!(" <think>secret é</think>{rest}") } else { rest };
        let characters: Vec<_> = said.chars().collect();
        let pieces = characters.chunks(size).map(|it| delta(json!({"content": String::from_iter(it)})));
        let mock = Mock::new([Answer::events(pieces.chain([delta(json!({})), "[DONE]".into()]))]);
        let (mut shown, mut ever) = (String::new(), String::new());
        let reply = mock.agent().stream_blocking("?", |token| match token {
            Token::Text(text) => (shown, ever) = (shown.clone() + text, ever.clone() + text),
            Token::Restart => shown.clear(),
        });
        prop_assert_eq!(shown, reply.unwrap().text);
        prop_assert!(!ever.contains("secret"));
    }
}

#[test]
fn a_token_limit_that_the_user_never_set_fails_no_trial() {
    let thinks = |tokens| Mock::strict(move |_| Answer::text("7").thinking("hm").usage(9, tokens));
    let (long, endless) = (thinks(20_000), thinks(1_000_000));
    let agent = |mock: &Mock| mock.agent().provider(Provider::Anthropic);
    assert_eq!(agent(&long).ask_blocking("?").unwrap().text, "7");

    let scope = trial();
    let error = ask_in(&scope, &agent(&endless)).unwrap_err();
    assert!(Failure::find(error.as_std()).is_none() && error.to_string().contains("`max_tokens`"));
    assert!(scope.error().is_some() && scope.run().fatal().is_none());

    let error = agent(&long).max_tokens(4096).ask_blocking("?").unwrap_err();
    assert!(failure(&error).starts_with("truncated, no answer"));
}

#[test]
fn a_replay_finds_the_calls_that_were_cached_under_the_earlier_default_limit() {
    let (dir, mock) = (tempfile::tempdir().unwrap(), Mock::new(["ok"]));
    let agent = mock.agent().provider(Provider::Anthropic);
    ask_in(&cached_trial(dir.path()), &agent.clone().max_tokens(4096)).unwrap();
    let replay = replay_trial(dir.path());
    assert_eq!(ask_in(&replay, &agent).unwrap().text, "ok");
}

#[test]
fn the_default_limit_is_lowered_for_a_model_that_writes_less_and_the_users_is_not() {
    let mock = Mock::with(|request| match request.json()["max_tokens"].as_u64().unwrap() {
        limit @ 8193.. => Answer::error(400, &format!("max_tokens: {limit} > 8192")),
        _ => "ok".into(),
    });
    let (agent, scope) = (mock.agent().provider(Provider::Anthropic), trial());
    for _ in 0..2 {
        assert_eq!(ask_in(&scope, &agent).unwrap().text, "ok");
    }
    ask_in(&scope, &agent.max_tokens(9000)).unwrap_err();
    let limits: Vec<_> = mock.requests().iter().map(|it| it.json()["max_tokens"].clone()).collect();
    assert_eq!(limits, [64_000, 32_000, 4096, 4096, 9000]);
}

#[test]
fn the_messages_of_a_response_do_not_run_together() {
    let said =
        |text| json!({"type": "message", "content": [{"type": "output_text", "text": text}]});
    let mock = Mock::new([body(json!({"output": [said("Step 1"), said("42")]}))]);
    let reply = mock.agent().protocol(Protocol::Responses).ask_blocking("?").unwrap();
    assert_eq!(reply.text, "Step 1\n\n42");
}
