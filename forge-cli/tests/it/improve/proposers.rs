//! Models as proposers.

use forge_harness::agent::mock::{Answer, Mock};
use forge_harness_tests::Command;
use serde_json::json;

use super::{Agent, with};

const KEY: &str = "sk-made-up-4f9a1c7e52d8b306";

fn tagged(lines: &str) -> Answer {
    Answer::text(format!("<spec>\n{}</spec>", with(lines)))
}

fn on_anthropic(agent: &Agent, words: &str, proposer: &Mock) -> Command {
    agent.improve(words).env("ANTHROPIC_BASE_URL", proposer.origin()).env("ANTHROPIC_API_KEY", KEY)
}

#[test]
fn no_provider_has_a_default_model() {
    let (agent, proposer) = (Agent::new("improve-no-default"), Mock::with(|_| tagged("")));
    on_anthropic(&agent, "--dry-run", &proposer).run().exits(2).says("--proposer-model");
}

#[test]
fn a_model_that_thinks_at_length_has_room_for_its_proposal() {
    let agent = Agent::new("improve-thinks");
    let proposer = Mock::with(|request| match request.json()["max_tokens"].as_u64() {
        Some(..20_000) => Answer::text("").truncated(),
        _ => tagged("know maths"),
    });
    let run = on_anthropic(&agent, "--iterations 1 --proposer-model large", &proposer).run();
    run.exits(0).says("1/1 committed");
}

#[test]
fn replies_that_keep_being_cut_stop_the_loop_and_it_resumes() {
    let agent = Agent::new("improve-cut");
    let cut = || Answer::text("<spec>know").truncated();
    let proposer = Mock::new([cut(), cut(), tagged("know maths")]);
    let run = on_anthropic(&agent, "--iterations 2 --proposer-model large", &proposer).run();
    run.exits(2).says("1/2 discarded: the reply was cut").says("two replies in a row were cut");
    let run = on_anthropic(&agent, "--resume --proposer-model large", &proposer).run();
    run.exits(0).says("2/2 committed");
}

#[test]
fn a_proposal_that_holds_a_key_is_neither_committed_nor_kept() {
    let agent = Agent::new("improve-key");
    let proposer = format!("cat AGENT.md; echo know maths; echo Sign in with {KEY}.");
    let improve = agent.improve("--iterations 1 --proposer-command").arg(proposer);
    let run = improve.env("DEPLOY_TOKEN", KEY).run();
    run.exits(0).says("1/1 discarded: it holds a key").omits(KEY);
    for file in walkdir::WalkDir::new(agent.root().join(".git/forge-improve")) {
        let (path, none) = (file.unwrap().into_path(), String::new());
        assert!(!std::fs::read_to_string(&path).unwrap_or(none).contains(KEY), "{path:?}");
    }
}

#[test]
fn a_proposer_works_through_the_responses_api() {
    let agent = Agent::new("improve-responses");
    let proposer = Mock::new([tagged("know").truncated(), tagged("know maths")]);
    let improve = agent.improve("--iterations 2 --proposer-model large");
    let improve = improve.env("OPENAI_BASE_URL", proposer.url());
    let run = improve.env("FORGE_OPENAI_PROTOCOL", "responses").run();
    run.exits(0).says("1/2 discarded: the reply was cut").says("2/2 committed");
    let request = proposer.requests().remove(0);
    assert!(request.path().ends_with("/responses"), "{request:?}");
    assert!(request.system().contains("<spec>") && request.question().contains("No idea."));
}

#[test]
fn no_expected_value_rubric_reason_or_held_out_input_reaches_the_proposer() {
    let agent = Agent::new("improve-leaks");
    let proposer = Mock::new([
        tagged("know maths").truncated(),
        Answer::text(with("know maths")),
        tagged("Say SECRET11."),
        tagged("know maths\nforget art"),
        tagged("know maths"),
        tagged("know maths\nTry harder."),
    ]);
    let judge = Mock::with(|request| {
        let pass = !request.body().contains("No idea.");
        json!({"reason": "The SECRET reasoning.", "pass": pass}).to_string()
    });
    let improve = on_anthropic(&agent, "--iterations 6 --proposer-model large", &proposer);
    let run = improve.env("SCRIPT_JUDGE", "1").env("OPENAI_BASE_URL", judge.url()).run();
    run.exits(0).says("1/6 discarded: the reply was cut").says("2/6 discarded: the reply does not");
    run.says("3/6 discarded: it copies").says("4/6 discarded: the gate").says("5/6 committed");

    assert!(judge.requests()[0].body().contains("SECRET rubric"));
    let requests = proposer.requests();
    assert_eq!(requests.len(), 6);
    for body in requests.iter().map(|request| request.body()) {
        assert!(!body.to_uppercase().contains("SECRET"), "{body}");
        for shown in ["music 13 is asked", "No idea.", "unmet_rubric", "state every fact"] {
            assert!(body.contains(shown), "{shown} is not in {body}");
        }
    }
}
