//! Any Rust type can be asked for, at any provider.
#![allow(dead_code, reason = "only the types' schemas are used")]

use std::collections::{BTreeMap, BTreeSet};

use forge_harness_agent::{Provider, mock::Mock, schemars::JsonSchema, tool};
use serde_json::{Value, json};

#[derive(JsonSchema)]
enum Mood {
    Glad,
    Sad,
}

#[derive(JsonSchema)]
enum Shape {
    Dot,
    Circle { radius: f64 },
}

#[derive(JsonSchema)]
struct Tree {
    /// The first branch.
    first: Option<Box<Tree>>,
    others: Vec<Tree>,
}

#[derive(JsonSchema)]
struct Holding<T> {
    /// What is held.
    held: T,
}

/// Asks for a `T` in Chat, Responses and Messages, and says in which the provider enforces it.
/// Where it does not, the model must still be shown the schema.
fn enforced<T: JsonSchema + 'static>() -> [bool; 3] {
    [Provider::OpenAi, Provider::Azure, Provider::Anthropic].map(|provider| {
        let mock = Mock::strict(|_| "{}");
        let asked = mock.agent().provider(provider).output::<T>().ask_blocking("?");
        asked.unwrap_or_else(|error| panic!("{} at {provider:?}: {error}", T::schema_name()));
        let request = mock.requests().pop().unwrap();
        assert!(request.body().contains(&*T::schema_name()), "{request:?}");
        request.body().contains(r#""strict":true"#) || request.body().contains("output_config")
    })
}

#[test]
fn optional_enums_sets_and_tuples_are_adapted_and_enforced() {
    assert_eq!(enforced::<Holding<Option<Mood>>>(), [true; 3]);
    assert_eq!(enforced::<Holding<Option<Shape>>>(), [true; 3]);
    assert_eq!(enforced::<Holding<BTreeSet<String>>>(), [true; 3]);
    assert_eq!(enforced::<Holding<(String, u8)>>(), [true; 3]);
    assert_eq!(enforced::<Holding<Vec<[char; 2]>>>(), [true; 3]);
}

#[test]
fn what_a_provider_cannot_enforce_is_shown_to_the_model_instead() {
    assert_eq!(enforced::<Holding<BTreeMap<String, u8>>>(), [false; 3]);
    assert_eq!(enforced::<Holding<BTreeMap<u32, u8>>>(), [false; 3]);
    assert_eq!(enforced::<Holding<Value>>(), [false; 3]);
    assert_eq!(enforced::<Holding<Vec<Value>>>(), [false; 3]);
    assert_eq!(enforced::<Value>(), [false; 3]);
    assert_eq!(enforced::<Vec<Mood>>(), [false; 3]);
    assert_eq!(enforced::<Shape>(), [false; 3]);
    assert_eq!(enforced::<Tree>(), [true, true, false]);
    assert_eq!(enforced::<Holding<Tree>>(), [true, true, false]);
}

#[test]
fn a_server_that_enforces_a_list_at_the_top_still_gets_its_schema() {
    let mock = Mock::new(["[]"]);
    mock.agent().schema(json!({"type": "array", "items": {}})).ask_blocking("?").unwrap();
    let format = mock.requests()[0].json()["response_format"].clone();
    assert_eq!(format["json_schema"]["schema"]["type"], "array");
}

#[test]
fn a_tool_may_take_tuples_and_any_json() {
    /// Draws.
    #[tool]
    fn draw(at: (f64, f64), styles: Vec<Value>) -> String {
        format!("{at:?} {styles:?}")
    }

    let mock = Mock::strict(|_| "ok");
    let agent = mock.agent().provider(Provider::Azure).tool(draw);
    assert_eq!(agent.ask_blocking("?").unwrap().text, "ok");
}
