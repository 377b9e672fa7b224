//! The keys of a suite's file. Their comments are what an editor shows.

use std::time::Duration;

use forge_harness::score::__private::checks_schema;
use forge_harness_agent::__private::ModelDescription;
use forge_harness_core::json::Verbatim;
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny},
};
use serde_json::{Value, json};

use super::agent::AgentDefinition;

/// A Forge Harness suite.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SuiteDefinition {
    /// The agent under test.
    pub agent: AgentDefinition,
    /// A second agent to hold it against, in place of the one in git.
    pub baseline: Option<AgentDefinition>,
    /// Further agents, which are reported and change no verdict.
    #[serde(default)]
    pub variants: Vec<AgentDefinition>,
    /// The model that grades for `rubric` and its like.
    #[schemars(with = "Option<Value>")]
    pub judge: Option<ModelDescription>,
    /// Checks for every case. `{{name}}` in one stands for that column of the case.
    #[serde(default)]
    #[schemars(schema_with = "checks")]
    pub checks: Vec<Verbatim>,
    /// The cases, a path or glob to datasets, or a list of both.
    #[schemars(schema_with = "cases")]
    #[expect(
        dead_code,
        reason = "the rows are read with their lines, and only when they are needed"
    )]
    cases: IgnoredAny,
    /// The encoding of datasets that are not UTF-8.
    pub encoding: Option<String>,
    /// Whether one failure of any check rejects.
    #[serde(default)]
    pub critical: bool,
    /// Whether a case that mostly fails rejects.
    #[serde(default)]
    pub must_pass: bool,
    /// The tags of every case.
    #[serde(default)]
    pub tags: Vec<String>,
    /// The score from which a trial passes, rather than when all its checks do.
    #[serde(default, deserialize_with = "share")]
    pub pass_mark: Option<f64>,
    /// The deadline of a trial, such as `90s`.
    #[serde(default, deserialize_with = "duration")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Duration>,
    /// What the suite is for.
    #[serde(default, rename = "description")]
    _description: Option<String>,
    #[serde(default, rename = "$schema")]
    _schema: Option<String>,
}

/// The JSON Schema of a suite's file.
pub fn schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    generator.definitions_mut().insert("check".into(), checks_schema());
    generator.into_root_schema_for::<SuiteDefinition>().to_value()
}

fn checks(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": {"$ref": "#/definitions/check"}})
}

fn cases(generator: &mut SchemaGenerator) -> Schema {
    let (flag, texts) = (json!({"type": "boolean"}), json!({"items": {"type": "string"}}));
    let keys = json!({
        "id": {}, "input": {}, "checks": checks(generator), "attachments": texts, "tags": texts,
        "critical": flag, "must_pass": flag, "held_out": flag,
    });
    json_schema!({"type": ["string", "array"], "items": {"type": ["string", "object"], "properties": keys}})
}

fn share<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(from)? {
        share if share > 0.0 && share <= 1.0 => Ok(Some(share)),
        other => Err(Error::custom(format!("{other} is not above 0 and at most 1"))),
    }
}

fn duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let time = humantime::parse_duration(&String::deserialize(from)?).map_err(Error::custom)?;
    (!time.is_zero()).then_some(Some(time)).ok_or_else(|| Error::custom("it has to be above 0"))
}
