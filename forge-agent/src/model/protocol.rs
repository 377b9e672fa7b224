//! Which protocol a model is asked in.

use std::env;

use super::{Model, Provider, responses};
use crate::{
    ProviderError, ProviderErrorKind as Kind,
    wire::{Endpoint, Protocol},
};

const VARIABLE: &str = "FORGE_OPENAI_PROTOCOL";

/// The domains at which OpenAI's models are served by OpenAI or Azure.
const DOMAINS: [&str; 4] =
    ["api.openai.com", "openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ProtocolChoice {
    /// The user named it, or the provider has no other.
    Only(Protocol),
    /// The first, and the second if the server refuses the first.
    Either([Protocol; 2]),
}

impl ProtocolChoice {
    pub fn of(model: &Model, endpoint: &Endpoint) -> Result<Self, ProviderError> {
        use Protocol::{Chat, Compaction, Embeddings, Responses};
        let setup = |message: String| Err(ProviderError::setup(message));
        let provider = model.connection.provider.unwrap_or_default();
        match model.protocol {
            Some(other @ (Compaction | Embeddings)) => {
                return setup(format!("a model can't be asked in `Protocol::{other:?}`"));
            }
            Some(named) => return Ok(Self::Only(named)),
            None if provider.protocol() != Responses => return Ok(Self::Only(provider.protocol())),
            None => {}
        }
        match env::var(VARIABLE).unwrap_or_default().trim() {
            "chat" => Ok(Self::Only(Chat)),
            "responses" => Ok(Self::Only(Responses)),
            "" if has_responses(provider, endpoint) && responses::takes(&model.parameters) => {
                Ok(Self::Either([Responses, Chat]))
            }
            "" => Ok(Self::Either([Chat, Responses])),
            other => setup(format!("{VARIABLE} is `{other}`; expected `chat` or `responses`")),
        }
    }
}

/// Most servers that imitate OpenAI have only Chat, and so have most of Azure's dated APIs.
fn has_responses(provider: Provider, endpoint: &Endpoint) -> bool {
    let host = endpoint.base().host_str().unwrap_or_default();
    let within = |domain: &&str| {
        host.strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.'))
    };
    (provider == Provider::Azure || DOMAINS.iter().any(within))
        && !endpoint.base().path().contains("/deployments/")
}

/// Whether the server refused a request for its protocol.
pub(super) fn is_refused(protocol: Protocol, error: &ProviderError) -> bool {
    let body = error.body().unwrap_or_default().to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    match (protocol, error.kind()) {
        (Protocol::Responses, Kind::NotFound) => true,
        (Protocol::Responses, Kind::BadRequest) => {
            says(&["responses api", "operation is unsupported", "model not supported"])
        }
        (_, Kind::BadRequest | Kind::NotFound) => says(&["v1/responses", "operationnotsupported"]),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing is sent: the addresses are only looked at.
    #[test]
    fn responses_are_for_openais_and_azures_own_addresses() {
        for (provider, url, expected) in [
            (Provider::OpenAi, "https://api.openai.com/v1", true),
            (Provider::OpenAi, "https://eu.api.openai.com/v1", true),
            (Provider::OpenAi, "https://team.openai.azure.com/openai/v1", true),
            (Provider::Azure, "https://gateway.example/openai/v1", true),
            (Provider::Azure, "https://team.openai.azure.com/openai/deployments/m", false),
            (Provider::OpenAi, "https://api.openai.com.example/v1", false),
            (Provider::OpenAi, "http://localhost:8000/v1", false),
        ] {
            assert_eq!(has_responses(provider, &Endpoint::new(url).unwrap()), expected, "{url}");
        }
    }
}
