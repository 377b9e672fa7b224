use std::{env, str::FromStr};

use forge_harness_core::Secret;
use serde::{
    Deserialize,
    de::{IntoDeserializer, value},
};

use crate::{
    ProviderError, ProviderErrorKind,
    wire::{Endpoint, Protocol},
};

/// Who serves a model, which gives the protocol, the default address and the variables to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Provider {
    /// OpenAI or any server like it, such as vLLM or llama.cpp: `OPENAI_BASE_URL`, `OPENAI_API_KEY`.
    #[default]
    OpenAi,
    /// `ANTHROPIC_BASE_URL`, and `ANTHROPIC_API_KEY` or `ANTHROPIC_AUTH_TOKEN`.
    Anthropic,
    /// Azure OpenAI, where the model's name is the deployment's: `AZURE_OPENAI_ENDPOINT`,
    /// `AZURE_OPENAI_API_KEY` or `AZURE_OPENAI_AD_TOKEN`, and `OPENAI_API_VERSION` for a dated API.
    Azure,
    /// `OPENROUTER_BASE_URL`, `OPENROUTER_API_KEY`.
    OpenRouter,
    /// `GROQ_BASE_URL`, `GROQ_API_KEY`.
    Groq,
    /// `TOGETHER_BASE_URL`, `TOGETHER_API_KEY`.
    Together,
    /// `MISTRAL_BASE_URL`, `MISTRAL_API_KEY`.
    Mistral,
    /// `OLLAMA_HOST`, and `OLLAMA_API_KEY` if it needs one.
    Ollama,
}

/// What a provider's own client assumes.
struct Convention {
    url_variable: &'static str,
    default_url: Option<&'static str>,
    /// The path that is added to a base URL without one.
    path: &'static str,
    key_variable: &'static str,
}

/// What the user set on the builder, which wins over variables.
#[derive(Clone, Debug, Default)]
pub(super) struct Address {
    pub provider: Option<Provider>,
    pub base: Option<Result<Endpoint, ProviderError>>,
    pub key: Option<Secret>,
}

impl Provider {
    /// The protocol that its models are asked in at its own address.
    pub fn protocol(self) -> Protocol {
        match self {
            Self::OpenAi | Self::Azure => Protocol::Responses,
            Self::Anthropic => Protocol::Messages,
            _ => Protocol::Chat,
        }
    }

    /// Its endpoint for that model, as the variables give it.
    pub fn endpoint(self, model: &str) -> Result<Endpoint, ProviderError> {
        Address { provider: Some(self), ..Address::default() }.endpoint(model)
    }

    /// Every variable that holds a provider's key.
    #[cfg(feature = "proxy")]
    pub(crate) fn key_variables() -> impl Iterator<Item = &'static str> {
        use Provider::*;
        let all = [OpenAi, Anthropic, Azure, OpenRouter, Groq, Together, Mistral, Ollama];
        all.into_iter()
            .flat_map(|it| [Some(it.convention().key_variable), it.token_variable()])
            .flatten()
    }

    fn convention(self) -> Convention {
        let (url_variable, default_url, path, key_variable) = match self {
            Self::OpenAi => {
                ("OPENAI_BASE_URL", Some("https://api.openai.com"), "/v1", "OPENAI_API_KEY")
            }
            Self::Anthropic => (
                "ANTHROPIC_BASE_URL",
                Some("https://api.anthropic.com"),
                "/v1",
                "ANTHROPIC_API_KEY",
            ),
            Self::Azure => ("AZURE_OPENAI_ENDPOINT", None, "/openai/v1", "AZURE_OPENAI_API_KEY"),
            Self::OpenRouter => (
                "OPENROUTER_BASE_URL",
                Some("https://openrouter.ai"),
                "/api/v1",
                "OPENROUTER_API_KEY",
            ),
            Self::Groq => {
                ("GROQ_BASE_URL", Some("https://api.groq.com"), "/openai/v1", "GROQ_API_KEY")
            }
            Self::Together => {
                ("TOGETHER_BASE_URL", Some("https://api.together.xyz"), "/v1", "TOGETHER_API_KEY")
            }
            Self::Mistral => {
                ("MISTRAL_BASE_URL", Some("https://api.mistral.ai"), "/v1", "MISTRAL_API_KEY")
            }
            Self::Ollama => {
                ("OLLAMA_HOST", Some("http://127.0.0.1:11434"), "/v1", "OLLAMA_API_KEY")
            }
        };
        Convention { url_variable, default_url, path, key_variable }
    }

    /// The variable of a bearer token that may stand in for the key.
    fn token_variable(self) -> Option<&'static str> {
        match self {
            Self::Anthropic => Some("ANTHROPIC_AUTH_TOKEN"),
            Self::Azure => Some("AZURE_OPENAI_AD_TOKEN"),
            _ => None,
        }
    }
}

impl FromStr for Provider {
    type Err = value::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::deserialize(text.into_deserializer())
    }
}

impl Address {
    pub fn endpoint(&self, model: &str) -> Result<Endpoint, ProviderError> {
        self.resolve(model, |name| {
            Some(env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
        })
    }

    fn resolve(
        &self,
        model: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Endpoint, ProviderError> {
        let provider = self.provider.unwrap_or_default();
        let Convention { url_variable, default_url, path, .. } = provider.convention();
        let configured = || match (variable(url_variable), default_url) {
            (Some(host), _) if provider == Provider::Ollama && !host.contains("://") => {
                let port = if host.trim_end_matches(|c| c != ']' && c != ':').ends_with(':') {
                    ""
                } else {
                    ":11434"
                };
                Endpoint::new(&format!("http://{host}{port}"))
                    .map_err(|error| error.at(url_variable))
            }
            (Some(url), _) => Endpoint::new(&url).map_err(|error| error.at(url_variable)),
            (None, Some(url)) => Endpoint::new(url),
            (None, None) => Err(ProviderError::new(
                ProviderErrorKind::Setup,
                format!("{url_variable} is not set"),
            )),
        };
        let mut endpoint = self.base.clone().unwrap_or_else(configured)?;

        // OpenAI's key must not go to whatever host the code names.
        let trusted = self.provider.is_some()
            || endpoint.is_loopback()
            || configured().is_ok_and(|known| known.base().origin() == endpoint.base().origin());
        let version =
            variable("OPENAI_API_VERSION").or_else(|| variable("AZURE_OPENAI_API_VERSION"));
        let url = endpoint.base_mut();
        match (provider, url.path().trim_end_matches('/'), version) {
            (Provider::Azure, "" | "/openai", Some(version)) if version.starts_with("20") => {
                url.set_path(&format!("/openai/deployments/{model}"));
                url.query_pairs_mut().append_pair("api-version", &version);
            }
            (_, "", _) | (Provider::Azure, "/openai", _) => url.set_path(path),
            (Provider::Anthropic, base, _) if !base.ends_with(path) => {
                url.set_path(&format!("{base}{path}"))
            }
            _ => {}
        }
        self.authorize(endpoint, |name| variable(name).filter(|_| trusted))
    }

    fn authorize(
        &self,
        mut endpoint: Endpoint,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Endpoint, ProviderError> {
        let provider = self.provider.unwrap_or_default();
        if provider == Provider::Anthropic {
            endpoint = endpoint.header("anthropic-version", "2023-06-01")?;
        }
        let key = self.key.as_ref().map(|key| key.expose().to_owned());
        let key = key
            .or_else(|| variable(provider.convention().key_variable))
            .filter(|key| !key.is_empty());
        match (provider, key, provider.token_variable().and_then(&variable)) {
            (Provider::Anthropic, Some(key), _) => endpoint.header("x-api-key", &key),
            (Provider::Azure, Some(key), _) => endpoint.header("api-key", &key),
            (_, Some(token), _) | (_, _, Some(token)) => {
                endpoint.header("authorization", &format!("Bearer {token}"))
            }
            _ => Ok(endpoint),
        }
    }

    /// Fails where the provider's own address would be asked without a key: the user forgot to
    /// configure something, and the prompt should not leave the machine for that.
    pub fn check_key(&self, endpoint: &Endpoint) -> Result<(), ProviderError> {
        let Convention { url_variable, default_url, key_variable, .. } =
            self.provider.unwrap_or_default().convention();
        let hosted = default_url.and_then(|url| url.strip_prefix("https://"));
        if hosted.is_none() || hosted != endpoint.base().host_str() || endpoint.has_key() {
            return Ok(());
        }
        let message =
            format!("{key_variable} is not set; set it, or point {url_variable} at another server");
        Err(ProviderError::new(ProviderErrorKind::Setup, message))
    }
}

#[cfg(test)]
#[path = "provider_tests.rs"]
mod tests;
