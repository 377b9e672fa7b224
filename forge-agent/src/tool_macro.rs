//! What the code that `#[tool]` generates calls.

#![allow(missing_docs, reason = "only generated code uses it")]

use std::{
    fmt::Display,
    panic::{self, AssertUnwindSafe},
    thread,
};

use schemars::{JsonSchema, SchemaGenerator};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use tokio::sync::oneshot;

use crate::{Input, Result, calls::Scope, schema};

/// Builds the schema of a function's parameters.
pub struct Parameters {
    generator: SchemaGenerator,
    properties: Map<String, Value>,
    required: Vec<&'static str>,
}

impl Default for Parameters {
    fn default() -> Self {
        Self { generator: schema::generator(), properties: Map::new(), required: Vec::new() }
    }
}

impl Parameters {
    pub fn with<T: JsonSchema + DeserializeOwned>(mut self, name: &'static str, doc: &str) -> Self {
        let mut schema = self.generator.subschema_for::<T>();
        if !doc.is_empty() {
            schema.insert("description".into(), doc.into());
        }
        self.properties.insert(name.into(), schema.into());
        if T::deserialize(Value::Null).is_err() {
            self.required.push(name);
        }
        self
    }

    pub fn schema(mut self) -> Value {
        let Self { properties, required, .. } = &self;
        let mut schema = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        let recursive = self.generator.take_definitions(true);
        if !recursive.is_empty() {
            schema["$defs"] = recursive.into();
        }
        schema::each(&mut schema, &mut schema::simplify);
        schema
    }
}

/// The arguments of a call, taken one by one.
#[derive(Deserialize)]
#[serde(transparent)]
pub struct ToolArguments(Map<String, Value>);

impl ToolArguments {
    /// Refuses any other argument. A misspelt optional one would otherwise be ignored, and the tool
    /// run without it.
    pub fn only(&self, names: &[&str]) -> Result<()> {
        let unknown = self.0.keys().find(|name| !names.contains(&name.as_str()));
        let Some(name) = unknown else { return Ok(()) };
        Err(format!("unknown argument `{name}`; the arguments are {names:?}").into())
    }

    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        let taken = match self.0.remove(name) {
            Some(value) => {
                T::deserialize(value).map_err(|why| format!("bad argument `{name}`: {why}"))
            }
            None => T::deserialize(Value::Null).map_err(|_| format!("missing argument `{name}`")),
        };
        Ok(taken?)
    }
}

/// What a tool's function returned. `text` resolves to the inherent method for a `Result`, under
/// any alias, and to [`PlainOutput`] for other values.
pub struct ToolOutput<T>(pub T);

impl<T: Serialize, E: Display> ToolOutput<Result<T, E>> {
    pub fn text(self) -> Result<String> {
        PlainOutput::text(ToolOutput(self.0.map_err(|error| format!("{error:#}"))?))
    }
}

pub trait PlainOutput {
    fn text(self) -> Result<String>;
}

impl<T: Serialize> PlainOutput for ToolOutput<T> {
    fn text(self) -> Result<String> {
        Ok(Input::new(&self.0)?.into_text())
    }
}

/// Runs a sync tool on a thread of its own, so that it can run beside others and be timed out. A
/// runtime's blocking pool would keep the process from ending while a tool hangs.
pub async fn on_thread(tool: impl FnOnce() -> Result<String> + Send + 'static) -> Result<String> {
    let (sender, receiver) = oneshot::channel();
    let (scope, runtime) = (Scope::current(), tokio::runtime::Handle::try_current());
    thread::Builder::new().name("forge-tool".into()).spawn(move || {
        let _entered = runtime.as_ref().map(tokio::runtime::Handle::enter);
        let _ = sender.send(panic::catch_unwind(AssertUnwindSafe(|| scope.enter_blocking(tool))));
    })?;
    receiver.await?.unwrap_or_else(|panic| panic::resume_unwind(panic))
}
