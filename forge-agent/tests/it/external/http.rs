use forge_harness_agent::{
    HttpAgent, ProviderError, ProviderErrorKind,
    mock::{Answer, Mock},
};
use serde_json::json;

use super::{ask, unmeasured};
use crate::{body, failure, kind, trial};

#[tokio::test]
async fn it_is_sent_the_turn_and_answers_in_text_or_json() {
    let answers = [Answer::raw("Hi"), body(json!("Hi")), body(json!({"answer": "Hi"}))];
    let mock = Mock::new(answers.into_iter().chain([body(json!({"failure": "lost"}))]));
    let (scope, mut agent) = (trial(), HttpAgent::new(mock.origin() + "/ask/?v=2"));
    for _ in 0..3 {
        assert_eq!(ask(&mut agent, &scope, "Hello").await.unwrap().text, "Hi");
    }
    assert_eq!(failure(&ask(&mut agent, &scope, "Hello").await.unwrap_err()), "lost");
    let sent = &mock.requests()[0];
    assert_eq!((sent.path(), &sent.json()["input"]), ("/ask/?v=2", &json!("Hello")));
    assert!(sent.json()["proxy"]["openai_url"].is_string());
}

#[tokio::test]
async fn a_format_of_its_own_is_described_and_a_reply_without_the_answer_is_no_answer() {
    let mock = Mock::new([json!({"reply": ["Hi"]}), json!({}), json!({"reply": "Hi"})].map(body));
    let (scope, plain) = (trial(), HttpAgent::new(mock.origin()));
    let mut agent = plain.clone().body(|turn| json!({"q": turn.text()})).answer_at("/reply/0");
    assert_eq!(ask(&mut agent, &scope, "Hello").await.unwrap().text, "Hi");
    assert_eq!(mock.requests()[0].json(), &json!({"q": "Hello"}));
    assert!(unmeasured(ask(&mut agent, &scope, "").await.unwrap_err()).contains("`/reply/0`"));
    assert!(unmeasured(ask(&mut { plain }, &scope, "").await.unwrap_err()).contains("`answer_at`"));
}

#[tokio::test]
async fn a_crash_is_an_error_and_a_refused_key_stops_the_run_without_being_shown() {
    let echo = Answer::error(401, "canary-77e1 and canary-77e2 are wrong");
    let (mock, scope) = (Mock::new([Answer::error(500, "down"), echo]), trial());
    let agent = HttpAgent::new(mock.origin() + "/?key=canary-77e1");
    let mut agent = agent.header("authorization", "Bearer canary-77e2");
    assert!(unmeasured(ask(&mut agent, &scope, "").await.unwrap_err()).contains("HTTP 500"));
    assert!(scope.run().fatal().is_none());
    let error = unmeasured(ask(&mut agent, &scope, "").await.unwrap_err());
    assert!(!format!("{error} {agent:?} {}", scope.run().fatal().unwrap()).contains("canary"));
}

#[tokio::test]
async fn an_outage_is_a_provider_error_and_the_endpoints_own_error_is_none() {
    use ProviderErrorKind::*;

    let scope = trial();
    let error_of = async |answer| {
        let mock = Mock::new([answer]);
        ask(&mut HttpAgent::new(mock.origin()), &scope, "").await.unwrap_err()
    };
    for (status, expected) in [(429, RateLimit), (502, Server), (503, Server), (504, Server)] {
        assert_eq!(kind(&error_of(Answer::error(status, "away")).await), expected);
    }
    assert_eq!(kind(&error_of(Answer::raw("an answer").cut()).await), Network);
    for own in [Answer::error(500, "bug"), Answer::error(422, "no"), Answer::raw("{")] {
        assert!(ProviderError::find(error_of(own).await.as_std()).is_none());
    }

    // The port is held, so that no other test gets it, but nothing listens.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut agent = HttpAgent::new(format!("http://{}", socket.local_addr().unwrap()));
    assert_eq!(kind(&ask(&mut agent, &scope, "").await.unwrap_err()), Unreachable);
    assert!(scope.run().fatal().is_none());
}

#[tokio::test]
async fn half_an_emoji_does_not_lose_an_endpoints_answer() {
    let (text, object) = (r#""Done \ud83c""#, r#"{"answer": "Done \ud83c"}"#);
    let (mock, scope) = (Mock::new([text, object, object].map(Answer::raw)), trial());
    let plain = HttpAgent::new(mock.origin());
    for mut agent in [plain.clone(), plain.clone(), plain.answer_at("/answer")] {
        assert_eq!(ask(&mut agent, &scope, "").await.unwrap().text, "Done \u{fffd}");
    }
}
