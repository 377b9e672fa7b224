use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Tool;

/// A tool as a model is told of it, with nothing to run.
///
/// It deserializes from OpenAI's form (`{"type": "function", "function": {..}}`), from Anthropic's
/// (`input_schema`) and from a bare `name`, `description` and `parameters`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "WrittenDefinition")]
#[non_exhaustive]
pub struct ToolDefinition {
    /// The name that the model calls it by.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

impl ToolDefinition {
    /// A tool whose arguments follow the JSON Schema `parameters`.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }

    /// Whether the schema lists its arguments, and this is not among them.
    pub(super) fn lacks(&self, argument: &str) -> bool {
        self.parameters["properties"].as_object().is_some_and(|all| !all.contains_key(argument))
    }
}

impl From<&Tool> for ToolDefinition {
    fn from(tool: &Tool) -> Self {
        Self::new(tool.name(), tool.description(), tool.parameters().clone())
    }
}

impl From<Tool> for ToolDefinition {
    fn from(tool: Tool) -> Self {
        Self::from(&tool)
    }
}

impl From<&Self> for ToolDefinition {
    fn from(tool: &Self) -> Self {
        tool.clone()
    }
}

#[derive(Deserialize)]
struct WrittenDefinition {
    function: Option<Box<WrittenDefinition>>,
    name: Option<String>,
    description: Option<String>,
    #[serde(alias = "input_schema")]
    parameters: Option<Value>,
}

impl TryFrom<WrittenDefinition> for ToolDefinition {
    type Error = &'static str;

    fn try_from(mut tool: WrittenDefinition) -> Result<Self, Self::Error> {
        let tool = tool.function.take().map_or(tool, |function| *function);
        Ok(Self::new(
            tool.name.ok_or("a tool needs a `name`")?,
            tool.description.unwrap_or_default(),
            tool.parameters.unwrap_or_else(|| json!({"type": "object", "properties": {}})),
        ))
    }
}
