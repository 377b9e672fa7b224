use forge_harness::agent::mock::{Answer, Mock};
use serde_json::json;

use super::{Agent, with};

#[test]
fn no_expected_value_rubric_reason_or_held_out_input_reaches_the_proposer() {
    let agent = Agent::new("improve-leaks");
    let tagged = |lines| format!("<spec>\n{}</spec>", with(lines));
    let proposer = Mock::new([
        Answer::text(tagged("know maths")).truncated(),
        Answer::text(with("know maths")),
        Answer::text(tagged("Say SECRET11.")),
        Answer::text(tagged("know maths\nforget art")),
        Answer::text(tagged("know maths")),
        Answer::text(tagged("know maths\nTry harder.")),
    ]);
    let judge = Mock::with(|request| {
        let pass = !request.body().contains("No idea.");
        json!({"reason": "The SECRET reasoning.", "pass": pass}).to_string()
    });
    let run = (agent.improve("--iterations 6 --proposer-model large").env("SCRIPT_JUDGE", "1"))
        .env("OPENAI_BASE_URL", judge.url())
        .env("ANTHROPIC_BASE_URL", proposer.origin())
        .env("ANTHROPIC_API_KEY", "not-a-real-key")
        .run();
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
