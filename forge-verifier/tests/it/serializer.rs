use std::{env, fs, path::PathBuf};

use forge_harness_agent::rules::ToolDefinition;
use forge_harness_verifier::{
    __private::Serializer, Family, FinalResponseInput, Metadata, ToolCallInput, VerifierInput,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::models::{assert_says, desk_call};

fn written(serializer: Serializer, input: impl Into<VerifierInput>) -> String {
    serializer.serialize(&input.into()).unwrap().text
}

/// The body of the third layout's section of other tools, and the whole text.
fn other_tools(request: &str, tools: impl IntoIterator<Item = String>) -> (String, String) {
    let mut input = desk_call(request, "absent", 7);
    let tool = |(n, description)| ToolDefinition::new(format!("t{n}"), description, Value::Null);
    input.available_tools = tools.into_iter().enumerate().map(tool).collect();
    let text = written(Serializer::ToolCallV3, input);
    let (_, rest) = text.split_once("OTHER_AVAILABLE_TOOLS:\n").unwrap();
    (rest.split_once("\n\nSCORING_METADATA").unwrap().0.into(), text.clone())
}

#[test]
#[ignore = "needs FORGE_SHARED_DIR"]
fn the_fixtures_match_byte_for_byte() {
    #[derive(Deserialize)]
    struct Fixture {
        serializer: Option<Serializer>,
        input: Value,
        serialized: String,
    }
    let folder = PathBuf::from(env::var_os("FORGE_SHARED_DIR").unwrap()).join("verifier");
    let read = |name| fs::read(folder.join(name)).unwrap();
    let mut fixtures: Vec<Fixture> = serde_json::from_slice(&read("own_examples.json")).unwrap();
    for (name, serializer) in [
        ("serializer_fixture.json", Some(Serializer::ToolCallV1)),
        ("serializer_fixture_v3.json", Some(Serializer::ToolCallV3)),
    ] {
        fixtures.push(Fixture { serializer, ..serde_json::from_slice(&read(name)).unwrap() });
    }
    assert_eq!(fixtures.len(), 5);
    for Fixture { serializer, input, serialized } in fixtures {
        let serializer = serializer.unwrap();
        let input: VerifierInput = match serializer.family() {
            Family::ToolCall => ToolCallInput::deserialize(input).unwrap().into(),
            Family::FinalResponse => FinalResponseInput::deserialize(input).unwrap().into(),
        };
        assert_eq!(written(serializer, input), serialized);
    }
}

#[test]
fn the_first_layout_ends_with_the_call() {
    let mut input = desk_call("Hi", "ping", 7);
    input.available_tools = vec![ToolDefinition::new("ping", "Pings é.", Value::Null)];
    input.workflow_state.terminal_tools = vec!["ping".into(), "pong".into()];
    assert_eq!(
        written(Serializer::ToolCallV1, input),
        "SCHEMA_VERSION:\ntoolcall-verifier-input/v1\n\nUSER_REQUEST:\nHi\n\nWORKFLOW_STATE:\n\
         required_steps=[]\ncompleted_steps=[]\npending_steps=[]\nterminal_tools=['ping', 'pong']\n\
         recent_errors=[]\n\nAVAILABLE_TOOLS:\nping: Pings é.\n\
         PARAMETERS: {\"properties\": {}, \"type\": \"object\"}\n\n\
         CANDIDATE_CALL:\n{\"arguments\": {\"id\": 7}, \"name\": \"ping\"}"
    );
}

#[test]
fn only_the_tool_call_family_escapes_its_metadata() {
    let metadata = Some(Metadata { scenario_family: Some("é".into()), ..Default::default() });
    let call = ToolCallInput { metadata: metadata.clone(), ..Default::default() };
    let answer = FinalResponseInput { metadata, ..Default::default() };
    assert_says(written(Serializer::ToolCallV2, call), &["scenario_family=\"\\u00e9\"\n"]);
    assert_says(
        written(Serializer::FinalResponseV1, answer),
        &["scenario_family=\"é\"\n", "TOOL_RESULTS:\n\n\nCANDIDATE_FINAL_RESPONSE"],
    );
}

#[test]
fn only_the_third_layout_shortens_json() {
    let mut input = desk_call("Hi", "refund", 7);
    input.candidate_call.arguments = json!({"a": "x".repeat(3000)});
    input.available_tools[1].parameters = json!("y".repeat(3000));
    assert!(!written(Serializer::ToolCallV2, input.clone()).contains("truncated"));
    let call = format!("\n{{\"arguments\": {{\"a\": \"{}...<truncated>\n", "x".repeat(2400 - 21));
    let schema = format!("PARAMETERS: \"{}...<truncated>\n", "y".repeat(2399));
    assert_says(written(Serializer::ToolCallV3, input), &[&call, &schema]);
}

#[test]
fn the_third_layout_lists_twelve_other_tools_by_their_lines() {
    let (body, text) = other_tools("Hi", (0..14).map(|_| "a\n\nb".into()));
    assert!(body.starts_with("t0: a\nb\nt1: a") && body.ends_with("t11: a\nb"), "{body}");
    assert_says(text, &["CANDIDATE_TOOL_SCHEMA:\n\n\nWORKFLOW_STATE"]);
}

#[test]
fn the_third_layout_counts_its_room_in_characters() {
    let bare = other_tools("", []).1.len();
    let with_room =
        |room| other_tools(&"猫".repeat(4480 - bare - room), ["é".into(), "é".into()]).0;
    assert_eq!(with_room(12), "t0: é\nt1: é");
    assert_eq!(with_room(11), "t0: é\n...<+1 more tools>");
    assert_eq!(with_room(1), "...<+2 more tools>");
    assert_eq!(with_room(0), "");
}

#[test]
fn an_input_of_the_other_family_is_refused() {
    let error = Serializer::FinalResponseV1.serialize(&ToolCallInput::default().into());
    assert_says(error.unwrap_err(), &["final-response verifier", "tool-call input"]);
}
