use std::sync::Barrier;

use forge_harness_agent::{
    calls::Scope,
    mock::{Answer, Mock},
    schemars::JsonSchema,
    tool,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::trial_with;

#[derive(Deserialize, Serialize, JsonSchema)]
enum Unit {
    Celsius,
    Kelvin,
}

/// The weather.
///
/// Today only.
#[tool(name = "get-weather")]
async fn weather(
    /// A city's name.
    weather: &str,
    r#type: Option<Unit>,
    hours: &[u32],
    note: Option<&str>,
) -> anyhow::Result<(String, Option<Unit>, usize)> {
    anyhow::ensure!(weather != "Atlantis", "no such city");
    Ok((format!("{weather}{}", note.unwrap_or_default()), r#type, hours.len()))
}

#[test]
fn the_schema_comes_from_types_and_doc_comments() {
    let tool = weather();
    assert_eq!((tool.name(), tool.description()), ("get-weather", "The weather.\n\nToday only."));
    let schema = tool.parameters();
    assert_eq!(schema["required"], json!(["weather", "hours"]));
    assert_eq!(
        schema["properties"]["weather"],
        json!({"type": "string", "description": "A city's name."})
    );
    assert_eq!(schema["properties"]["hours"]["items"], json!({"type": "integer", "minimum": 0}));
    assert!(schema["properties"]["type"].to_string().contains("Kelvin"));
    assert!(std::ptr::eq(schema, weather().parameters()), "the schema is shared");
}

#[tokio::test]
async fn arguments_are_checked_by_name() {
    let call =
        async |arguments| weather().call(arguments).await.unwrap_or_else(|error| error.to_string());
    let whole = call(json!({"weather": "Oslo", "hours": [1], "type": "Kelvin"})).await;
    assert_eq!(whole, r#"["Oslo","Kelvin",1]"#);
    assert_eq!(call(json!({"weather": "Atlantis", "hours": []})).await, "no such city");
    assert_eq!(call(json!({"hours": []})).await, "missing argument `weather`");
    let misspelt = call(json!({"weather": "Oslo", "hours": [], "typ": 1})).await;
    assert!(misspelt.starts_with("unknown argument `typ`"));
    assert!(weather::call("Oslo", None, &[], None).await.is_ok());
}

#[test]
fn sync_tools_run_at_once_and_in_the_trials_scope() {
    /// Waits for a second call.
    #[tool]
    fn meet() -> u64 {
        static BOTH: Barrier = Barrier::new(2);
        BOTH.wait();
        Scope::current().run().spend().calls
    }

    let mock = Mock::new([
        Answer::tool_call("meet", json!({})).and_tool_call("meet", json!("")),
        "ok".into(),
    ]);
    trial_with(json!({"budget": {"calls": 9}}))
        .enter_blocking(|| mock.agent().tool(meet).ask_blocking("Go"))
        .unwrap();
    assert_eq!(mock.requests()[1].tool_results(), ["1", "1"]);
}

#[tokio::test]
#[should_panic = "out of order"]
async fn a_sync_tools_panic_reaches_the_caller() {
    /// Panics.
    #[tool]
    fn broken() {
        panic!("out of order");
    }

    let _ = broken().call(json!({})).await;
}
