//! An agent as a suite's file defines it. The comments on its keys are what an editor shows.

use std::{collections::BTreeMap, path::PathBuf};

use forge_harness::{
    __private::DynAgent,
    agent::{Agent, CommandAgent, HttpAgent, LlmAgent, Protocol, Tool, WorkerAgent},
};
use forge_harness_agent::__private::ModelDescription;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::template::{FilledJson, PromptTemplate, Prompted, values_of, with_variables};

/// Builds the agent of one trial.
pub type Builder = Box<dyn Fn() -> Box<dyn DynAgent> + Sync>;

/// The key that names each kind of agent, and the keys that go with it beside `name` and the prompt.
const KINDS: [(&str, &[&str]); 6] = [
    ("python", &["dir", "env", "proxy", "processes", "interpreter"]),
    ("javascript", &["dir", "env", "proxy", "processes", "interpreter"]),
    ("worker", &["dir", "env", "proxy", "processes"]),
    ("command", &["dir", "env", "proxy"]),
    ("http", &["headers", "body", "answer_at"]),
    (
        "model",
        &[
            "provider",
            "protocol",
            "base_url",
            "api_key",
            "parameters",
            "system",
            "tools",
            "schema",
            "max_steps",
        ],
    ),
];

/// One of `python`, `javascript`, `worker`, `command`, `http` and `model`, with its options.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an agent, such as {python: \"app.agent:answer\"}")]
pub struct AgentDefinition {
    /// A function, as `module:name` or `file.py:name`.
    python: Option<String>,
    /// A function, as `file.mjs:name`. Without a name it is the default export.
    javascript: Option<String>,
    /// A program and its arguments, which reads and writes lines of JSON.
    worker: Option<Vec<String>>,
    /// A program and its arguments, which is started for each question.
    command: Option<Vec<String>>,
    /// The address that each question is posted to.
    http: Option<String>,
    /// The name of a model.
    model: Option<String>,

    /// What reports call it.
    name: Option<String>,
    /// A Jinja template that turns the input into the question.
    prompt: Option<PromptTemplate>,
    /// A file with that template. One in JSON or YAML has a list of messages.
    prompt_file: Option<PathBuf>,

    /// The folder that it runs in.
    dir: Option<PathBuf>,
    /// Its variables.
    env: Option<BTreeMap<String, String>>,
    /// Whether its model calls go through the proxy, as they do by default.
    proxy: Option<bool>,
    /// How many trials it answers at once. The default is 4.
    processes: Option<u16>,
    /// The Python or Node that runs the function.
    interpreter: Option<PathBuf>,

    /// The request's headers.
    headers: Option<BTreeMap<String, String>>,
    /// The request's JSON, whose strings are templates.
    body: Option<Value>,
    /// The JSON pointer to the answer in the reply.
    answer_at: Option<String>,

    /// The service that hosts the model, such as `openai`, `anthropic` or `ollama`.
    provider: Option<String>,
    /// Which of OpenAI's formats it is asked in, where only one will do.
    protocol: Option<OpenAiProtocol>,
    /// The model's address, in place of the provider's.
    base_url: Option<String>,
    /// The variable that holds the key, as `${NAME}`, in place of the provider's.
    api_key: Option<String>,
    /// Fields of the request, such as `temperature`.
    parameters: Option<Map<String, Value>>,
    /// The model's instructions, in place of the spec.
    system: Option<String>,
    /// Tools that the model may call.
    tools: Option<Vec<FixedTool>>,
    /// The JSON Schema of the answer.
    schema: Option<Value>,
    /// The most calls to the model in a turn.
    max_steps: Option<u32>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum OpenAiProtocol {
    Chat,
    Responses,
}

/// A tool that always answers the same.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FixedTool {
    name: String,
    #[serde(default)]
    description: String,
    /// The JSON Schema of its arguments.
    parameters: Option<Value>,
    /// What it answers.
    output: String,
}

/// Applies the options that a worker and a command share.
macro_rules! started_as {
    ($definition:expr, $variables:expr, $agent:expr) => {{
        let agent = $variables.iter().fold($agent, |agent, (name, value)| agent.env(name, value));
        let agent = $definition.dir.iter().fold(agent, |agent, dir| agent.current_dir(dir));
        if $definition.proxy == Some(false) { agent.without_proxy() } else { agent }
    }};
}

impl AgentDefinition {
    /// Its name. `key` is its place in the file.
    pub fn name(&self, key: &str) -> Result<String, String> {
        let name = self.name.clone().unwrap_or(key.replace("s[", "_").replace(']', ""));
        let is_word =
            !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.:/".contains(c));
        is_word.then_some(name).ok_or("`name` has only letters, digits and `_-.:/`".into())
    }

    /// The keys that are set. They change when the agent is replaced.
    pub fn text(&self) -> String {
        json!(self.keys()).to_string()
    }

    fn keys(&self) -> BTreeMap<String, Value> {
        let Value::Object(all) = json!(self) else { return BTreeMap::new() };
        all.into_iter().filter(|(_, value)| !value.is_null()).collect()
    }

    pub fn builder(&'static self) -> Result<Builder, String> {
        self.check_keys()?;
        let variables = all_with_variables(&self.env)?;
        let mut words = self.worker.iter().chain(&self.command).flatten();
        if let Some(url) = &self.http {
            let agent = self.http_agent(url)?;
            return self.prompted(move || agent.clone());
        } else if let Some(name) = &self.model {
            let agent = self.model_agent(name)?;
            return self.prompted(move || agent.clone());
        } else if self.python.is_none()
            && self.javascript.is_none()
            && words.clone().next().is_none()
        {
            return Err("the list has to start with a program".into());
        }
        let program = words.next().cloned().unwrap_or_default();
        if self.command.is_some() {
            return self.prompted(move || {
                started_as!(self, variables, CommandAgent::new(&program).args(words.clone()))
            });
        }
        self.prompted(move || {
            let worker = match (&self.python, &self.javascript) {
                (Some(function), _) => WorkerAgent::python(function),
                (_, Some(function)) => WorkerAgent::javascript(function),
                _ => WorkerAgent::new(&program).args(words.clone()),
            };
            let worker = self.interpreter.iter().fold(worker, WorkerAgent::interpreter);
            started_as!(
                self,
                variables,
                self.processes.into_iter().fold(worker, WorkerAgent::processes)
            )
        })
    }

    /// Refuses two kinds at once, and a key that would have no effect.
    fn check_keys(&self) -> Result<(), String> {
        let keys = self.keys();
        let kinds: Vec<_> = KINDS.iter().filter(|(kind, _)| keys.contains_key(*kind)).collect();
        let [(kind, own)] = kinds[..] else {
            let names = KINDS.map(|(kind, _)| format!("`{kind}`")).join(", ");
            return Err(format!("an agent has exactly one of {names}"));
        };
        let applies = |key: &str| {
            [kind, "name", "prompt", "prompt_file"].contains(&key) || own.contains(&key)
        };
        match keys.keys().find(|key| !applies(key)) {
            Some(key) => Err(format!("`{key}` does not go with `{kind}`")),
            None => Ok(()),
        }
    }

    fn prompted<A: Agent + 'static>(
        &self,
        build: impl Fn() -> A + Sync + 'static,
    ) -> Result<Builder, String> {
        let prompt = match (&self.prompt, &self.prompt_file) {
            (Some(_), Some(_)) => return Err("give `prompt` or `prompt_file`, and not both".into()),
            (prompt, None) => prompt.clone(),
            (None, Some(path)) => Some(PromptTemplate::read(path)?),
        };
        let prompt = prompt.map(PromptTemplate::messages).transpose()?;
        Ok(Box::new(move || Box::new(Prompted { agent: build(), prompt: prompt.clone() })))
    }

    fn http_agent(&self, url: &str) -> Result<HttpAgent, String> {
        let headers = all_with_variables(&self.headers)?;
        let agent = HttpAgent::new(with_variables(url)?);
        let agent = headers.iter().fold(agent, |agent, (name, value)| agent.header(name, value));
        let agent = self.answer_at.iter().fold(agent, HttpAgent::answer_at);
        let Some(mut body) = self.body.clone() else { return Ok(agent) };
        FilledJson::prepare(&mut body)?;
        Ok(agent.body(move |turn| FilledJson(body.clone(), values_of(turn))))
    }

    fn model_agent(&self, name: &str) -> Result<LlmAgent, String> {
        let filled = |text: &Option<String>| text.as_deref().map(with_variables).transpose();
        let description = ModelDescription {
            model: with_variables(name)?,
            provider: serde_json::from_value(json!(self.provider))
                .map_err(|why| format!("`provider`: {why}"))?,
            base_url: filled(&self.base_url)?,
            parameters: self.parameters.clone().unwrap_or_default(),
            guidance: None,
        };
        let model = match self.protocol {
            Some(OpenAiProtocol::Chat) => description.to_model().protocol(Protocol::Chat),
            Some(OpenAiProtocol::Responses) => description.to_model().protocol(Protocol::Responses),
            None => description.to_model(),
        };
        let agent = filled(&self.api_key)?.iter().fold(LlmAgent::new(model), LlmAgent::api_key);
        let agent = self.system.iter().fold(agent, LlmAgent::system);
        let agent = self.schema.iter().cloned().fold(agent, LlmAgent::schema);
        let agent = self.max_steps.into_iter().fold(agent, LlmAgent::max_steps);
        Ok(self
            .tools
            .iter()
            .flatten()
            .cloned()
            .map(FixedTool::into_tool)
            .fold(agent, LlmAgent::tool))
    }
}

impl FixedTool {
    fn into_tool(self) -> Tool {
        let Self { name, description, parameters, output } = self;
        let parameters = parameters.unwrap_or(json!({"type": "object", "properties": {}}));
        Tool::new(name, description, parameters, move |_: Value| {
            std::future::ready(Ok(output.clone()))
        })
    }
}

fn all_with_variables(
    all: &Option<BTreeMap<String, String>>,
) -> Result<Vec<(String, String)>, String> {
    all.iter().flatten().map(|(name, value)| Ok((name.clone(), with_variables(value)?))).collect()
}
