use std::{path::PathBuf, sync::Arc, time::Duration};

use serde_json::Value;

use super::{Instructions, LlmAgent};
use crate::{Model, Protocol, Provider, Tool, rules::Guard};

impl LlmAgent {
    /// An agent on a model: its name, or a [`Model`] with further settings.
    ///
    /// Until it is given instructions of its own, it follows the spec that comes with the turn.
    pub fn new(model: impl Into<Model>) -> Self {
        Self {
            model: model.into(),
            instructions: Vec::new(),
            tools: Vec::new(),
            schema: None,
            guard: None,
            max_steps: 20,
            tool_timeout: Duration::from_secs(30),
            verbose: false,
        }
    }

    /// Adds text to the instructions.
    pub fn system(mut self, text: impl Into<String>) -> Self {
        self.instructions.push(Instructions::Text(text.into()));
        self
    }

    /// Adds a file to the instructions. A relative path starts at the package folder.
    pub fn spec(mut self, path: impl Into<PathBuf>) -> Self {
        self.instructions.push(Instructions::Spec(path.into()));
        self
    }

    /// Adds a file, as it is at a git ref such as `main`, to the instructions.
    pub fn spec_at(mut self, path: impl Into<PathBuf>, git_ref: impl Into<String>) -> Self {
        self.instructions.push(Instructions::SpecAt(path.into(), git_ref.into()));
        self
    }

    /// Offers a tool: a `#[tool]` function, or a [`Tool`]. It replaces one of the same name.
    pub fn tool(mut self, tool: impl Into<Tool>) -> Self {
        let tool = tool.into();
        self.tools.retain(|earlier| earlier.name() != tool.name());
        self.tools.push(tool);
        self
    }

    /// Asks for the answer as the JSON of a `T`, which [`Reply::json`](crate::Reply::json) reads.
    #[cfg(feature = "tools")]
    pub fn output<T: schemars::JsonSchema + 'static>(self) -> Self {
        self.schema(crate::schema::of_output::<T>())
    }

    /// Asks for the answer as JSON that follows a JSON Schema.
    pub fn schema(self, schema: impl Into<Arc<Value>>) -> Self {
        Self { schema: Some(schema.into()), ..self }
    }

    /// Enforces [`Rules`](crate::rules::Rules), or a whole [`Guard`]. A message that breaks them is
    /// withheld, and the model is nudged to try again; running out of retries is its failure.
    /// [`stream`](Self::stream) then passes on each message whole, once it is let through.
    pub fn guard(self, guard: impl Into<Guard>) -> Self {
        Self { guard: Some(guard.into()), ..self }
    }

    /// Limits the calls to the model in one turn, by default to 20. Needing more is a failure.
    pub fn max_steps(self, max_steps: u32) -> Self {
        Self { max_steps, ..self }
    }

    /// Sets how long a tool may take, by default 30 s. The model is told when one takes longer.
    pub fn tool_timeout(self, tool_timeout: Duration) -> Self {
        Self { tool_timeout, ..self }
    }

    /// Prints a line to standard error for each step and each tool call.
    pub fn verbose(self) -> Self {
        Self { verbose: true, ..self }
    }

    /// Sets who serves the model.
    pub fn provider(self, provider: Provider) -> Self {
        Self { model: self.model.provider(provider), ..self }
    }

    /// Sets the protocol; see [`Model::protocol`].
    pub fn protocol(self, protocol: Protocol) -> Self {
        Self { model: self.model.protocol(protocol), ..self }
    }

    /// Sets the model's address; see [`Model::base_url`].
    pub fn base_url(self, url: impl AsRef<str>) -> Self {
        Self { model: self.model.base_url(url), ..self }
    }

    /// Sets the key, in place of the provider's variable.
    pub fn api_key(self, key: impl AsRef<str>) -> Self {
        Self { model: self.model.api_key(key), ..self }
    }

    /// Sets how often a call to the model is retried.
    pub fn retries(self, times: u32) -> Self {
        Self { model: self.model.retries(times), ..self }
    }

    /// Sets the temperature.
    pub fn temperature(self, temperature: f64) -> Self {
        Self { model: self.model.temperature(temperature), ..self }
    }

    /// Limits the tokens of each of the model's replies.
    pub fn max_tokens(self, tokens: u32) -> Self {
        Self { model: self.model.max_tokens(tokens), ..self }
    }
}
