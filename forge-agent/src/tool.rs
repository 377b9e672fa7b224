use std::{fmt, future::Future, pin::Pin, sync::Arc};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Input, Result};

type ToolFuture = Pin<Box<dyn Future<Output = Result<String>> + Send>>;

/// A function that an agent may call.
///
/// ```
/// use forge_harness_agent::Tool;
/// use serde_json::json;
///
/// #[derive(serde::Deserialize)]
/// struct Query {
///     city: String,
/// }
///
/// let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
/// let weather = Tool::new("weather", "Today's weather.", schema, |query: Query| async move {
///     Ok(format!("Rain in {}", query.city))
/// });
/// assert_eq!(weather.name(), "weather");
/// ```
#[derive(Clone)]
pub struct Tool {
    name: Arc<str>,
    description: Arc<str>,
    parameters: Arc<Value>,
    run: Arc<dyn Fn(Value) -> ToolFuture + Send + Sync>,
}

impl Tool {
    /// A tool whose arguments follow the JSON Schema `parameters`. An output that is not text is
    /// handed to the agent as JSON.
    pub fn new<A, O, F>(
        name: impl Into<Arc<str>>,
        description: impl Into<Arc<str>>,
        parameters: impl Into<Arc<Value>>,
        run: impl Fn(A) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        O: Serialize,
        F: Future<Output = Result<O>> + Send + 'static,
    {
        let run = move |arguments| -> ToolFuture {
            let running = serde_json::from_value(arguments).map(&run);
            Box::pin(async move {
                let running = running.map_err(|e| Error::from(format!("bad arguments: {e}")))?;
                Ok(Input::new(&running.await?)?.into_text())
            })
        };
        Self {
            name: name.into(),
            description: description.into(),
            parameters: parameters.into(),
            run: Arc::new(run),
        }
    }

    /// The name that the agent calls it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it does, for the agent to read.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments.
    pub fn parameters(&self) -> &Value {
        &self.parameters
    }

    /// Runs it.
    pub async fn call(&self, arguments: Value) -> Result<String> {
        (self.run)(arguments).await
    }
}

/// Runs the tool of that name. The error for an unknown name lists the tools, for a model to read.
pub(crate) async fn call_by_name(tools: &[Tool], name: &str, arguments: Value) -> Result<String> {
    let Some(tool) = tools.iter().find(|tool| tool.name() == name) else {
        let names: Vec<_> = tools.iter().map(Tool::name).collect();
        return Err(format!("there is no tool `{name}`; the tools are {names:?}").into());
    };
    tool.call(arguments).await
}

/// `#[tool]` turns a function into one that returns the tool, so this lets its bare name be passed.
impl<F: FnOnce() -> Self> From<F> for Tool {
    fn from(tool: F) -> Self {
        tool()
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Tool").field(&self.name).finish()
    }
}
