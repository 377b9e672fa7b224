use std::str::FromStr;

use serde::{
    Deserialize,
    de::{IntoDeserializer, value},
};

use crate::Protocol;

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
    pub(super) fn token_variable(self) -> Option<&'static str> {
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
