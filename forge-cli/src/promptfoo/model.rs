//! A provider that is a hosted model.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use super::{
    files::Folders,
    findings::{Carried, Findings, Place},
    keys::address_without_keys,
    node::{Fields, Node, Shape},
    text::pattern,
};

/// The prefix of an id, and our name for that provider.
const PROVIDERS: [(&str, &str); 9] = [
    ("openai", "openai"),
    ("anthropic", "anthropic"),
    ("azure", "azure"),
    ("azureopenai", "azure"),
    ("openrouter", "openrouter"),
    ("groq", "groq"),
    ("togetherai", "together"),
    ("mistral", "mistral"),
    ("ollama", "ollama"),
];
/// The services that take OpenAI's format: a prefix, an address, and the variable of the key.
const COMPATIBLE: [(&str, &str, &str); 3] = [
    ("deepseek", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    ("xai", "https://api.x.ai/v1", "XAI_API_KEY"),
    ("google", "https://generativelanguage.googleapis.com/v1beta/openai", "GOOGLE_API_KEY"),
];
/// The kinds of model that hold no conversation.
const OTHER_KINDS: &str = "agents assistant audio claude-agent-sdk claude-code codex codex-app-server \
    codex-sdk embedding embeddings image live moderation realtime transcription tts video";
/// The keys of a `config` that are fields of the request.
const PARAMETERS: &str = "temperature top_p top_k max_tokens max_completion_tokens max_output_tokens \
    seed stop stop_sequences presence_penalty frequency_penalty logit_bias response_format \
    reasoning reasoning_effort verbosity instructions thinking service_tier store tool_choice tools";

#[derive(Clone, Default, Serialize)]
pub struct Model {
    pub model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    protocol: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    base_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    api_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<Fields>,
}

impl Model {
    pub fn named(model: &str) -> Self {
        Self { model: model.into(), ..Self::default() }
    }

    /// The same model as a judge, which can't be given a key of its own.
    pub fn as_judge(&self) -> Option<Self> {
        let judge = Self { protocol: None, parameters: None, ..self.clone() };
        self.api_key.is_none().then_some(judge)
    }
}

pub fn read(
    id: &str,
    mut config: Fields,
    place: &Place,
    folders: &Folders,
    findings: &mut Findings,
) -> Carried<Model> {
    let unknown = || place.gap(format!("the provider `{id}`"));
    let (prefix, rest) = id.split_once(':').ok_or_else(unknown)?;
    let (kind, name) = match rest.split_once(':').unwrap_or((rest, "")) {
        (kind, _) if OTHER_KINDS.split(' ').any(|it| it == kind) => return Err(unknown()),
        (kind @ ("chat" | "messages" | "responses"), name) => (kind, name),
        ("completion", name) if prefix == "ollama" => ("chat", name),
        ("completion", _) => return Err(unknown()),
        _ => ("chat", rest),
    };
    let name = config.take("model").filter(|_| name.is_empty()).map_or(name.into(), |it| it.text());
    let mut model = Model::named(&with_variables(&name, place)?);
    model.protocol = (kind == "responses").then_some("responses");
    if let Some((_, url, key)) = COMPATIBLE.iter().find(|it| it.0 == prefix) {
        (model.base_url, model.api_key) = (Some((*url).into()), Some(format!("${{{key}}}")));
    } else {
        let known = PROVIDERS.iter().find(|it| it.0 == prefix && !name.is_empty());
        model.provider = Some(known.ok_or_else(unknown)?.1);
    }

    let host = config.take("apiHost").map(|it| it.with(format!("https://{}", it.text())));
    if let Some(url) = config.take("apiBaseUrl").or(host) {
        model.base_url =
            Some(address_without_keys(&with_variables(&url.text(), &url.place)?, findings));
    }
    if let Some(variable) = config.take("apiKeyEnvar") {
        model.api_key = Some(format!("${{{}}}", variable.text()));
    }
    if let Some(key) = config.take("apiKey") {
        let written = with_variables(&key.text(), &key.place)?;
        let is_variable = written.starts_with("${") && written.ends_with('}');
        model.api_key = Some(if is_variable { written } else { "${AGENT_API_KEY}".into() });
        if !is_variable {
            findings.note(format!("the `apiKey` of `{id}` is not copied; set AGENT_API_KEY to it"));
        }
    }

    let mut parameters = config.take_fields("passthrough")?;
    for (from, to) in [("num_predict", "max_tokens"), ("maxOutputTokens", "max_tokens")] {
        parameters.0.extend(config.take(from).map(|node| (to.into(), node)));
    }
    for name in PARAMETERS.split(' ') {
        let Some(mut node) = config.take(name) else { continue };
        node.map_strings(&mut |text| folders.content(text, "a parameter"))?;
        if node.text().contains("{{") {
            return Err(node.place.gap(format!("a template in `{name}`")));
        } else if name == "tools" && !are_hosted(&node) {
            return Err(node.place.gap("`tools` that the model's own service does not run"));
        }
        parameters.set(name, node);
    }
    if !parameters.has("temperature") && !parameters.has("thinking") && runs_at_zero(prefix, &name)
    {
        parameters
            .set("temperature", Node { place: place.clone(), shape: Shape::Scalar(0.into()) });
    }
    config.finish(&format!("the `config` of `{id}`"), &["apiKeyRequired", "maxRetries"])?;
    Ok(Model { parameters: (!parameters.0.is_empty()).then_some(parameters), ..model })
}

/// Where promptfoo gets a call of a function back, it takes that call for the answer.
fn are_hosted(tools: &Node) -> bool {
    let is_hosted = |tool: Node| {
        let kind = tool.into_fields().ok().and_then(|mut it| it.take("type"));
        kind.is_some_and(|it| !["function", "custom"].contains(&&*it.text()))
    };
    tools.clone().into_items().into_iter().all(is_hosted)
}

/// Whether promptfoo sets a temperature of 0 by itself. It does not for models that refuse one.
fn runs_at_zero(prefix: &str, model: &str) -> bool {
    static REFUSES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(^|/)(o\d|gpt-[5-9]|claude-[a-z]+-(4-[7-9]|[5-9]))"));
    prefix != "ollama" && !REFUSES.is_match(model)
}

/// A text with `${NAME}` for each `{{ env.NAME }}`.
pub fn with_variables(text: &str, place: &Place) -> Carried<String> {
    static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{\s*env\.(\w+)\s*\}\}"));
    match VARIABLE.replace_all(text, "$${$1}") {
        text if text.contains("{{") => {
            Err(place.gap("a template other than `{{ env.NAME }}` here"))
        }
        text => Ok(text.into()),
    }
}
