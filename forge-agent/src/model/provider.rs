//! The providers, and how a model's address and key follow from its settings and the environment.

use std::{env, str::FromStr};

use forge_harness_core::Secret;
use serde::{
    Deserialize,
    de::{IntoDeserializer, value},
};

use crate::{Protocol, ProviderError, wire::Endpoint};

/// The service that hosts a model. It decides the protocol, the default address and the variables
/// to read.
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

/// The variables and the address that a provider's official client uses.
pub(crate) struct Convention {
    pub url_variable: &'static str,
    pub default_url: Option<&'static str>,
    /// The path that is added to a base URL without one.
    pub path: &'static str,
    pub key_variable: &'static str,
}

impl Provider {
    /// The protocol that its models are asked in at its own address.
    pub(crate) fn protocol(self) -> Protocol {
        match self {
            Self::OpenAi | Self::Azure => Protocol::Responses,
            Self::Anthropic => Protocol::Messages,
            _ => Protocol::Chat,
        }
    }

    /// Every variable that holds a provider's key.
    pub(crate) fn key_variables() -> impl Iterator<Item = &'static str> {
        use Provider::*;
        let all = [OpenAi, Anthropic, Azure, OpenRouter, Groq, Together, Mistral, Ollama];
        all.into_iter()
            .flat_map(|it| [Some(it.convention().key_variable), it.token_variable()])
            .flatten()
    }

    pub(crate) fn convention(self) -> Convention {
        let (url_variable, key_variable) = match self {
            Self::OpenAi => ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
            Self::Anthropic => ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
            Self::Azure => ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY"),
            Self::OpenRouter => ("OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"),
            Self::Groq => ("GROQ_BASE_URL", "GROQ_API_KEY"),
            Self::Together => ("TOGETHER_BASE_URL", "TOGETHER_API_KEY"),
            Self::Mistral => ("MISTRAL_BASE_URL", "MISTRAL_API_KEY"),
            Self::Ollama => ("OLLAMA_HOST", "OLLAMA_API_KEY"),
        };
        let (default_url, path) = match self {
            Self::OpenAi => (Some("https://api.openai.com"), "/v1"),
            Self::Anthropic => (Some("https://api.anthropic.com"), "/v1"),
            Self::Azure => (None, "/openai/v1"),
            Self::OpenRouter => (Some("https://openrouter.ai"), "/api/v1"),
            Self::Groq => (Some("https://api.groq.com"), "/openai/v1"),
            Self::Together => (Some("https://api.together.xyz"), "/v1"),
            Self::Mistral => (Some("https://api.mistral.ai"), "/v1"),
            Self::Ollama => (Some("http://127.0.0.1:11434"), "/v1"),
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

/// The provider, address and key that were set on a [`Model`](super::Model). They override the
/// environment.
#[derive(Clone, Debug, Default)]
pub(super) struct Connection {
    pub provider: Option<Provider>,
    pub base: Option<Result<Endpoint, ProviderError>>,
    pub key: Option<Secret>,
}

impl Connection {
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
            (Some(mut url), _) => {
                if provider == Provider::Ollama && !url.contains("://") {
                    let has_port = url.trim_end_matches(|c| c != ']' && c != ':').ends_with(':');
                    url = format!("http://{url}{}", if has_port { "" } else { ":11434" });
                }
                Endpoint::new(&url).map_err(|error| error.at(url_variable))
            }
            (None, Some(url)) => Endpoint::new(url),
            (None, None) => Err(ProviderError::setup(format!("{url_variable} is not set"))),
        };
        let mut endpoint = self.base.clone().unwrap_or_else(configured)?;

        // `OPENAI_API_KEY` must not be sent to just any host that `base_url` names.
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
        let key = key.or_else(|| variable(provider.convention().key_variable));
        let key = key.filter(|key| !key.is_empty());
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
        Err(ProviderError::setup(message))
    }
}

#[cfg(test)]
mod tests {
    //! Nothing here is sent: the addresses are only worked out.

    use super::*;

    /// The URL, and the headers that carry a key.
    fn resolved(connection: &Connection, variables: &[(&str, &str)]) -> String {
        let variable =
            |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        let endpoint = connection.resolve("m", variable).unwrap();
        let keys = endpoint.headers.iter().filter(|(_, value)| value.is_sensitive());
        let keys: String =
            keys.map(|(name, value)| format!(" {name}: {}", value.to_str().unwrap())).collect();
        format!("{}{keys}", endpoint.url(connection.provider.unwrap_or_default().protocol().path()))
    }

    fn of(provider: Provider) -> Connection {
        Connection { provider: Some(provider), ..Connection::default() }
    }

    #[test]
    fn each_provider_reads_its_usual_variables() {
        use Provider::*;
        let azure = ("AZURE_OPENAI_ENDPOINT", "https://a.example/");
        let expected: [(_, &[_], _); _] = [
            (
                OpenAi,
                &[("OPENAI_API_KEY", "k")],
                "https://api.openai.com/v1/responses authorization: Bearer k",
            ),
            (OpenAi, &[("OPENAI_BASE_URL", "http://h:8/x/?a=1")], "http://h:8/x/responses?a=1"),
            (
                Anthropic,
                &[("ANTHROPIC_API_KEY", "k")],
                "https://api.anthropic.com/v1/messages x-api-key: k",
            ),
            (
                Anthropic,
                &[("ANTHROPIC_BASE_URL", "http://h/x"), ("ANTHROPIC_AUTH_TOKEN", "t")],
                "http://h/x/v1/messages authorization: Bearer t",
            ),
            (
                Azure,
                &[azure, ("AZURE_OPENAI_API_KEY", "k")],
                "https://a.example/openai/v1/responses api-key: k",
            ),
            (
                Azure,
                &[azure, ("OPENAI_API_VERSION", "2024-10-21")],
                "https://a.example/openai/responses?api-version=2024-10-21",
            ),
            (Groq, &[("OPENAI_API_KEY", "k")], "https://api.groq.com/openai/v1/chat/completions"),
            (OpenRouter, &[], "https://openrouter.ai/api/v1/chat/completions"),
            (Ollama, &[("OLLAMA_HOST", "box")], "http://box:11434/v1/chat/completions"),
            (Ollama, &[("OLLAMA_HOST", "[::1]:9")], "http://[::1]:9/v1/chat/completions"),
        ];
        for (provider, variables, request) in expected {
            assert_eq!(resolved(&of(provider), variables), request);
        }
    }

    #[test]
    fn azures_dated_api_has_the_deployment_in_the_path_of_a_chat() {
        let variable = |name: &str| match name {
            "AZURE_OPENAI_ENDPOINT" => Some("https://a.example".into()),
            "OPENAI_API_VERSION" => Some("2024-10-21".into()),
            _ => None,
        };
        let url = of(Provider::Azure).resolve("m", variable).unwrap().url(Protocol::Chat.path());
        assert_eq!(url.path(), "/openai/deployments/m/chat/completions");
    }

    #[test]
    fn openais_key_goes_to_another_host_only_when_the_provider_is_named() {
        let variables = [("OPENAI_API_KEY", "k")];
        let mut connection = Connection {
            base: Some(Endpoint::new("https://other.example/v1")),
            ..Connection::default()
        };
        assert!(!resolved(&connection, &variables).contains("Bearer"));
        connection.provider = Some(Provider::OpenAi);
        assert!(resolved(&connection, &variables).ends_with("Bearer k"));
    }

    #[test]
    fn a_missing_key_or_address_names_its_variable() {
        let groq = of(Provider::Groq);
        let error = groq.check_key(&groq.resolve("m", |_| None).unwrap()).unwrap_err();
        assert!(error.message().starts_with("GROQ_API_KEY is not set"), "{error}");
        let error = of(Provider::Azure).resolve("m", |_| None).unwrap_err();
        assert_eq!(error.message(), "AZURE_OPENAI_ENDPOINT is not set");
    }
}
