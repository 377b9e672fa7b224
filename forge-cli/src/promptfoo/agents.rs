//! The agents of a config: each provider with each of its prompts.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{
    files::{Folders, Language, relative},
    model::Model,
    prompt::Prompt,
    provider::{Http, Kind, Provider},
    test::Test,
    text::Names,
};
use crate::file_suite::template::{MessageTemplate, PromptTemplate, Role};

pub struct Agent<'a> {
    provider: &'a Provider,
    pub prompt: &'a Prompt,
    pub definition: Definition<'a>,
    /// The file of its adapter, and that file's text.
    pub adapter: Option<(PathBuf, String)>,
}

/// An agent, as the suite's file has it.
#[derive(Default, Serialize)]
pub struct Definition<'a> {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(flatten)]
    model: Option<&'a Model>,
    #[serde(flatten)]
    http: Option<&'a Http>,
    #[serde(skip_serializing_if = "Option::is_none")]
    python: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    javascript: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dir: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_file: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<PromptTemplate>,
}

/// `out` is the suite's file, after which adapters are named.
pub fn all<'a>(
    providers: &'a [Provider],
    prompts: &'a [Prompt],
    folders: &Folders,
    out: &Path,
) -> Vec<Agent<'a>> {
    let (mut names, mut agents) = (Names::default(), Vec::new());
    let suite = out.file_stem().unwrap_or_default().to_string_lossy().replace('-', "_");
    for (number, provider) in (1..).zip(providers) {
        for (prompt_number, prompt) in (1..).zip(prompts) {
            if !allows(&provider.prompts, [prompt.label.as_deref(), None]) {
                continue;
            }
            let mut definition = Definition {
                prompt_file: prompt.file.as_deref(),
                prompt: prompt.file.is_none().then(|| prompt.template.clone()),
                ..Definition::default()
            };
            let (mut short, mut adapter_file) = (provider.id.trim_start_matches("file://"), None);
            match &provider.kind {
                Kind::Model(model) => (short, definition.model) = (&model.model, Some(model)),
                Kind::Http(http) => (short, definition.http) = ("http", Some(http)),
                Kind::Code(adapter) => {
                    let (ending, key) = match adapter.language {
                        Language::Python => ("py", &mut definition.python),
                        Language::JavaScript => ("mjs", &mut definition.javascript),
                    };
                    let file = out.with_file_name(format!("{suite}_provider_{number}.{ending}"));
                    *key = Some(relative(&folders.config, &file) + ":answer");
                    definition.dir = Some(relative(&folders.suite, &folders.config));
                    adapter_file = Some((file, adapter.source.clone()));
                    if adapter.takes_vars {
                        definition.give_vars(prompt);
                    }
                }
            }
            let of_prompt = prompt.label.clone().unwrap_or(format!("prompt {prompt_number}"));
            let mut name = Names::default().give(provider.label.as_deref().unwrap_or(short), "");
            if prompts.len() > 1 {
                name = format!("{name:.28} {of_prompt}");
            }
            definition.name = names.give(&name, &format!("{number} {prompt_number}"));
            agents.push(Agent { provider, prompt, definition, adapter: adapter_file });
        }
    }
    agents
}

impl Definition<'_> {
    /// Puts the test's variables in a first message, which the adapter takes off again.
    fn give_vars(&mut self, prompt: &Prompt) {
        let vars = MessageTemplate { role: Role::System, content: "{{ vars }}".into() };
        let last = match &prompt.file {
            // So that the file stays the prompt's source.
            Some(file) if matches!(prompt.template, PromptTemplate::Text(_)) => {
                let content = format!("{{% include {} %}}", serde_json::json!(file));
                vec![MessageTemplate { role: Role::User, content }]
            }
            _ => prompt.messages.to_vec(),
        };
        self.prompt = Some(PromptTemplate::Messages([vec![vars], last].concat()));
        self.prompt_file = None;
    }
}

impl Agent<'_> {
    pub fn runs(&self, test: &Test) -> bool {
        allows(&test.providers, [self.provider.label.as_deref(), Some(&self.provider.id)])
            && allows(&test.prompts, [self.prompt.label.as_deref(), None])
    }

    /// Whether its prompt is copied from a file, since the adapter needs a message before it.
    pub fn copied_file(&self) -> Option<&str> {
        let is_chat = matches!(self.prompt.template, PromptTemplate::Messages(_));
        self.prompt.file.as_deref().filter(|_| is_chat && self.definition.prompt_file.is_none())
    }
}

/// Whether a filter, if there is one, has one of the names, or a prefix of it before `*` or `:`.
fn allows(filter: &Option<Vec<String>>, names: [Option<&str>; 2]) -> bool {
    let fits = |wanted: &String, name: &str| match wanted.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => {
            name.strip_prefix(wanted).is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
        }
    };
    let has = |wanted| names.iter().flatten().any(|name| fits(wanted, name));
    filter.as_ref().is_none_or(|filter| filter.iter().any(has))
}
