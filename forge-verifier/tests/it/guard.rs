//! Verifiers in the guard of a real agent and a real proxy, whose model is scripted.

use forge_harness_agent::{
    __private::Rulebook,
    LlmAgent, Message, Reply, Result, Tool,
    mock::{Answer, Mock},
    proxy::Standalone,
    rules::{Action, Decision, Guard, Mode, Rule, Rules, Subject},
};
use forge_harness_verifier::{Family, OnnxVerifier, VerifierInput};
use serde_json::{Value, json};

use crate::models::{assert_says, desk_tools, stand_in, valid_calls};

pub fn rules() -> Rules {
    Rules::new().without_schemas()
}

pub async fn proven() -> OnnxVerifier {
    let verifier = stand_in(Family::ToolCall);
    let proof = verifier.calibrate(valid_calls(598)).await.unwrap();
    verifier.proof(proof)
}

fn call(tool: &str) -> Answer {
    Answer::tool_call(tool, json!({"id": 7}))
}

fn calling(tool: &str, arguments: Value) -> Vec<Message> {
    Reply::new("").with_tool_call(tool, arguments, "shipped").transcript.messages
}

fn at_the_desk(agent: LlmAgent) -> LlmAgent {
    desk_tools().into_iter().fold(agent, |agent, it| {
        let run = async |_: Value| Ok("shipped");
        agent.tool(Tool::new(it.name, it.description, it.parameters, run))
    })
}

async fn ask(verifier: OnnxVerifier, mode: Mode, script: Vec<Answer>) -> Result<Reply> {
    let (mock, guard) = (Mock::new(script), Guard::new(rules()).verifier(verifier, mode));
    at_the_desk(mock.agent()).guard(guard).ask("Where is order 7?").await
}

fn ran(reply: &Reply) -> Vec<&str> {
    reply.transcript.tool_calls().map(|call| call.name.as_str()).collect()
}

fn actions(reply: &Reply) -> Vec<Action> {
    reply.transcript.reviews.iter().flat_map(|it| &it.opinions).map(|it| it.action()).collect()
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn shadow_records_advisory_nudges_and_enforce_blocks() {
    let script = || vec![call("refund"), call("find_order"), Answer::text("Order 7 is shipped.")];
    let shadow = ask(stand_in(Family::ToolCall), Mode::Shadow, script()).await.unwrap();
    assert_eq!(ran(&shadow), ["refund", "find_order"]);
    assert_eq!(actions(&shadow), [Action::Record, Action::Allow]);

    let advisory = ask(stand_in(Family::ToolCall), Mode::Advisory, script()).await.unwrap();
    assert_eq!((ran(&advisory), actions(&advisory)[0]), (vec!["find_order"], Action::Advise));

    let enforce = ask(proven().await, Mode::Enforce, script()).await.unwrap();
    assert_eq!((ran(&enforce), actions(&enforce)[0]), (vec!["find_order"], Action::Block));

    let never = stand_in(Family::ToolCall).threshold("wrong_tool_semantic", 1.01, 1.01);
    assert_eq!(ran(&ask(never, Mode::Advisory, script()).await.unwrap()), ran(&shadow));

    let unproven = ask(stand_in(Family::ToolCall), Mode::Enforce, script()).await;
    assert_says(unproven.unwrap_err(), &["refused", "needs a proof"]);
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn the_proxy_guards_an_agent_that_has_no_guard() {
    for (mode, reached_the_agent) in [(Mode::Shadow, 2), (Mode::Advisory, 1), (Mode::Enforce, 1)] {
        let mock = Mock::new([call("refund"), call("find_order"), Answer::text("It shipped.")]);
        let guard = Guard::new(rules()).verifier(proven().await, mode);
        let proxy = Standalone::new(mock.model()).guard(guard).start().unwrap();
        let agent = mock.agent().base_url(proxy.url()).api_key(proxy.token().unwrap_or("none"));
        let reply = at_the_desk(agent).ask("Where is order 7?").await.unwrap();
        assert_eq!(ran(&reply), ["refund", "find_order"][2 - reached_the_agent..]);
    }
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn an_answer_that_contradicts_a_tool_is_sent_back() {
    let answers = ["Order 7 is delayed.", "Order 7 is shipped."].map(Answer::text);
    let script = [call("find_order")].into_iter().chain(answers).collect();
    let reply = ask(stand_in(Family::FinalResponse), Mode::Advisory, script).await.unwrap();
    assert_eq!(reply.text, "Order 7 is shipped.");
    assert_says(reply.transcript.reviews[0].nudge[0].text(), &["contradicts tool result"]);
}

#[tokio::test]
#[ignore = "needs the models and the runtime of .ci/verifier"]
async fn the_rules_come_first_and_the_models_view_of_them_is_only_recorded() {
    let asked = [Message::user("Refund order 7.")];
    let strict = rules().prerequisite("refund", "find_order");
    let guard = Guard::new(strict).verifier(proven().await, Mode::Enforce);
    let mut watch = guard.watch(desk_tools()).unwrap();
    let decision = watch.review(&asked, &calling("refund", json!({"id": 7}))[0]).await.unwrap();
    assert!(matches!(decision, Decision::Withhold(_)));
    assert_eq!(watch.reviews()[0].objections[0].rule, Rule::Prerequisite);
    assert!(watch.reviews()[0].opinions.is_empty());

    let unknown = crate::models::desk_call("Refund order 7.", "escalate", 7).into();
    let finding = proven().await.judge(&unknown).await.unwrap().finding;
    assert!(finding.label == "deterministic_invalid" && finding.confidence > 0.9);
    assert_eq!(Mode::Enforce.action(&finding), Action::Record);
}

#[tokio::test]
async fn a_terminal_call_is_an_answer_and_withheld_calls_are_not_in_the_trace() {
    let rules = rules().require("find_order").terminal("refund");
    let mut watch = Guard::new(rules.clone()).retries(9).watch(desk_tools()).unwrap();
    let mut conversation = vec![Message::user("Refund order 7.")];
    for _ in 0..9 {
        let early = calling("refund", json!({})).remove(0);
        let decision = watch.review(&conversation, &early).await.unwrap();
        let Decision::Withhold(nudge) = decision else { panic!("{decision:?}") };
        conversation.extend([early].into_iter().chain(nudge));
    }
    conversation.extend(calling("find_order", json!({"id": 7})));

    let rulebook = Rulebook::new(rules, desk_tools()).unwrap();
    let input = |tool, arguments| {
        let reply = Reply::new("").with_tool_call(tool, arguments, "");
        let subject = Subject::Call(reply.transcript.tool_calls().next().unwrap());
        match VerifierInput::of(Family::FinalResponse, &rulebook.situation(&conversation, subject))
        {
            Some(VerifierInput::FinalResponse(input)) => Some(input),
            _ => None,
        }
    };
    assert_eq!(input("find_order", json!({})), None);
    let answer = input("refund", json!({"summary": "Later.", "answer": "Done."})).unwrap();
    assert_eq!(answer.candidate_final_response, "Done.");
    assert_eq!(answer.tool_trace, ["find_order", "refund"]);
    assert_eq!(answer.workflow_state.completed_steps, ["find_order"]);
    assert_eq!(answer.workflow_state.recent_errors.len(), 8);
    assert_eq!(input("refund", json!({"id": 7})).unwrap().candidate_final_response, r#"{"id":7}"#);
}
