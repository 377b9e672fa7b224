use std::sync::{Arc, Mutex};

use fastrand::Rng;
use forge_harness_agent::{
    Agent, Attachment, Error, Message, ProviderErrorKind, Repair, Reply, Result, Turn,
    mock::{Answer, Mock},
};
use serde_json::{Value, json};

use crate::{PROVIDERS, add, failure, kind};

const INVOICE: &str = "Invoice 0042 of March 4, 2026\nLamp 24,00\nChair 1.130,50";
const RIGHT: &str = r#"{"number": "0042", "date": "2026-03-04", "lines": [{"price": 1130.50}]}"#;
const NO_NUMBER: &str = r#"{"number": null, "date": null, "lines": []}"#;

/// An agent that always says this.
struct Says(String);

impl Agent for Says {
    async fn respond(&mut self, _: &Turn) -> Result<Reply> {
        Ok(Reply::new(&self.0))
    }
}

fn schema() -> Value {
    json!({
        "type": "object",
        "required": ["number", "date", "lines"],
        "additionalProperties": false,
        "properties": {
            "number": {"type": ["string", "null"]},
            "date": {"type": ["string", "null"], "format": "date"},
            "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        },
        "$defs": {"line": {"type": "object", "properties": {"price": {"type": "number"}}}},
    })
}

fn checked<A: Agent>(repair: Repair<A>) -> Repair<A> {
    repair.schema(schema()).filled(["number"]).in_document(["number", "date", "lines.price"])
}

fn repair(answer: &str, mock: &Mock) -> Repair<Says> {
    checked(Repair::new(Says(answer.into()), mock.model().retries(0)))
}

async fn ask(mut agent: impl Agent) -> Result<Reply> {
    agent.respond(&Turn::new(INVOICE)).await
}

fn asked_for(mock: &Mock) -> Value {
    mock.requests()[0].json()["response_format"]["json_schema"]["schema"]["required"].clone()
}

#[tokio::test]
async fn no_call_is_made_where_no_field_is_wrong() {
    let mock = Mock::with(|_| "{}");
    let unlisted = RIGHT.replacen('{', r#"{"note": 1, "#, 1);
    for answer in [RIGHT, &unlisted, "Which invoice?", r#"{"number": "00"#, "[1]"] {
        let reply = ask(repair(answer, &mock)).await.unwrap();
        assert_eq!((reply.text(), reply.transcript.messages.len()), (answer, 0));
    }
    assert!(mock.requests().is_empty());
}

#[tokio::test]
async fn only_the_wrong_fields_are_asked_for_and_changed() {
    let answer = "So:\n```json\n{\"lines\": [{\"price\": 24.00}, {\"price\": 130.5}], \"date\": \"March 4\"\n}\n```";
    let mock = Mock::new([r#"{"number": "0042", "date": "2026-03-04", "lines.1.price": 1130.50,
        "lines.0.price": 1130.5, "lines": []}"#]);
    assert_eq!(
        ask(repair(answer, &mock).system("Read invoices.")).await.unwrap().text,
        "So:\n```json\n{\"lines\": [{\"price\": 24.00}, {\"price\": 1130.50}], \"date\": \"2026-03-04\", \"number\": \"0042\"\n}\n```"
    );
    assert_eq!(asked_for(&mock), json!(["date", "lines.1.price", "number"]));
    let request = &mock.requests()[0];
    assert!(request.question().contains(INVOICE) && request.system().contains("Read invoices."));
    assert!(request.question().contains("130.5 is not in the document"));
}

#[tokio::test]
async fn an_empty_object_is_filled_up_to_the_limit() {
    let mock = Mock::new([r#"{"number": "0042", "date": null, "lines": []}"#]);
    let reply = ask(repair("{ }", &mock).max_fields(2)).await.unwrap();
    assert_eq!(reply.text, r#"{"date": null, "lines": [] }"#);
}

#[tokio::test]
async fn a_malformed_cut_or_no_better_answer_keeps_the_original() {
    let refused = json!({"error": {"code": "json_validate_failed", "message": "no"}});
    for answer in [
        Answer::text("It is 0042."),
        Answer::text(r#"{"number": "0042""#),
        Answer::text(r#"["0042"]"#),
        Answer::text(r#"{"number": "0042"}"#).truncated(),
        Answer::text("{}"),
        Answer::text(r#"{"number": " "}"#),
        Answer::text(r#"{"number": 42}"#),
        Answer::text(r#"{"number": "42"}"#),
        Answer::raw(refused.to_string()).status(400),
    ] {
        let mock = Mock::new([answer]);
        assert_eq!(ask(repair(NO_NUMBER, &mock)).await.unwrap().text, NO_NUMBER);
        assert_eq!(mock.requests().len(), 1);
    }
}

#[tokio::test]
async fn null_replaces_an_invented_value_but_not_a_stated_one() {
    for (date, after) in [(r#""2026-03-09""#, "null"), (r#""March 4""#, r#""March 4""#)] {
        let answer =
            |number, date| format!(r#"{{"number": {number}, "date": {date}, "lines": []}}"#);
        let mock = Mock::new([r#"{"number": "0042", "date": null}"#]);
        let reply = ask(repair(&answer("null", date), &mock)).await.unwrap();
        assert_eq!(reply.text, answer(r#""0042""#, after));
    }
}

#[tokio::test]
async fn a_cure_that_breaks_another_field_is_not_taken() {
    let schema = json!({"required": ["paid"], "dependentRequired": {"paid": ["paid_on"]}});
    let mock = Mock::new([r#"{"paid": true}"#]);
    let reply = ask(Repair::new(Says("{}".into()), mock.model()).schema(schema)).await;
    assert_eq!((reply.unwrap().text(), mock.requests().len()), ("{}", 1));
}

#[tokio::test]
async fn an_outage_is_an_error_and_the_agents_failure_is_passed_on() {
    let mock = Mock::with(|_| Answer::error(503, "down"));
    assert_eq!(kind(&ask(repair(NO_NUMBER, &mock)).await.unwrap_err()), ProviderErrorKind::Server);

    struct GivesUp;
    impl Agent for GivesUp {
        async fn respond(&mut self, _: &Turn) -> Result<Reply> {
            Err(Error::failure("gave up"))
        }
    }
    let error = ask(checked(Repair::new(GivesUp, mock.model()))).await.unwrap_err();
    assert_eq!((failure(&error), mock.requests().len()), ("gave up", 1));
}

#[tokio::test]
async fn the_transcript_has_the_calls_of_both_and_a_tools_output_is_document() {
    for provider in PROVIDERS {
        let first = r#"{"number": null, "date": null, "lines": [{"price": 77}]}"#;
        let mock = Mock::new([
            Answer::tool_call("add", json!({"a": 70, "b": 7})).usage(1, 1),
            Answer::text(first).usage(10, 10),
            Answer::text(r#"{"number": "0042", "lines.0.price": 24}"#).usage(100, 100),
        ]);
        let agent = Repair::new(mock.agent().tool(add), mock.model().provider(provider));
        let reply = ask(checked(agent)).await.unwrap();
        assert_eq!(reply.text, first.replacen("null", r#""0042""#, 1));
        assert_eq!(reply.transcript.usage().unwrap().total(), 222);
        let said: Vec<_> = reply.transcript.messages.iter().map(Message::text).collect();
        assert_eq!((&said[..3], said.len()), (&["", "77", first][..], 4));
    }
}

#[tokio::test]
async fn attached_text_is_searched_and_an_image_is_trusted() {
    let mock = Mock::with(|_| "{}");
    for (media_type, content, calls) in
        [("text/plain", INVOICE, 0), ("image/png", "pixels", 0), ("text/plain", "other", 1)]
    {
        let turn =
            Turn::new("Read it.").attach(Attachment::new("a", media_type, content.as_bytes()));
        let reply = repair(RIGHT, &mock).respond(&turn).await.unwrap();
        assert_eq!(reply.transcript.calls.len(), calls, "{content}");
    }
    assert!(mock.requests()[0].body().contains("File a:"));
}

#[tokio::test]
async fn a_wrong_setup_is_an_error_before_any_call() {
    let mock = Mock::with(|_| RIGHT);
    let new = || Repair::new(mock.agent(), mock.model());
    for (agent, expected) in [
        (new(), "nothing to check"),
        (checked(new()).in_document(["lines.prize"]), "`lines.prize`, which is not in its schema"),
        (new().schema(json!({"type": "thing"})), "not valid"),
    ] {
        let error = ask(agent).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert!(mock.requests().is_empty());
}

/// Values that a round trip through `Value` would spell differently, or that could mislead a splice.
const VALUES: [&str; 9] = [
    "123456789012345678901234567890",
    "0.10000000000000000000001",
    "1.50",
    "-0.0",
    "1E+2",
    r#""\u00e4\/ä""#,
    r#""}, \"fix\": {``` </think>""#,
    r#"{"z":1,  "fix": null, "a":[ ]}"#,
    "null",
];

/// Stands where the value of a field named `fix` goes.
const HOLE: &str = "<hole>";

fn pick<'a>(random: &mut Rng, from: &[&'a str]) -> &'a str {
    from[random.usize(..from.len())]
}

fn object(random: &mut Rng, more: Option<String>) -> String {
    let keys = ["z", "a", "ä", "lines.0.fix", "0"].into_iter().take(random.usize(..6));
    let mut fields: Vec<_> =
        keys.map(|key| format!("\"{key}\" :{}", pick(random, &VALUES))).collect();
    fields.extend(more.into_iter().chain([format!("\"fix\": {HOLE}")]));
    random.shuffle(&mut fields);
    format!("{{{}}}", fields.join(pick(random, &[",", " ,\r\n\t"])))
}

#[tokio::test]
async fn untouched_fields_never_change() {
    let next = Arc::new(Mutex::new(String::new()));
    let script = next.clone();
    let mock = Mock::with(move |_| script.lock().unwrap().clone());
    let mut cured = 0;
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let lines: Vec<_> = (0..random.usize(..4)).map(|_| object(random, None)).collect();
        let json = object(random, Some(format!("\"lines\": [{}]", lines.join(","))));
        let form = pick(random, &["@", " @\n", "Voilà: @.", "<think>{}</think>```json\n@\n```"]);
        let template = form.replace('@', &json);

        // The model also answers for every field that it was not asked for.
        let mut patch: Vec<_> =
            ["z", "a", "ä", "0", "lines", "lines.0.z"].map(|key| format!("\"{key}\": 24")).into();
        let (mut before, mut expected) = (template.clone(), template);
        let fix = pick(random, &["24.00", "1130.5", "25", "\"Sofa\""]);
        patch.push(format!("\"fix\": {fix}"));
        patch.extend((0..lines.len()).map(|line| format!("\"lines.{line}.fix\": {fix}")));
        let whole = random.u8(..5) > 0;
        *next.lock().unwrap() = format!("{{{}{}", patch.join(","), if whole { "}" } else { "" });
        for _ in 0..=lines.len() {
            let old = pick(random, &["null", "\"\"", "99.90", "\"Lamp\"", "1130.500"]);
            let wrong = !matches!(old, "\"Lamp\"" | "1130.500");
            let cures = wrong && whole && matches!(fix, "24.00" | "1130.5");
            cured += usize::from(cures);
            before = before.replacen(HOLE, old, 1);
            expected = expected.replacen(HOLE, if cures { fix } else { old }, 1);
        }

        let names = ["fix", "lines.fix"];
        let agent = Repair::new(Says(before), mock.model()).filled(names).in_document(names);
        let expected = expected.trim_start_matches("<think>{}</think>");
        assert_eq!(ask(agent).await.unwrap().text, expected, "seed {seed}");
    }
    assert!(cured > 100, "{cured}");
}
