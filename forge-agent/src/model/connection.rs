use std::env;

use forge_harness_core::Secret;

use super::{Provider, provider::Convention};
use crate::{ProviderError, wire::Endpoint};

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
        Err(ProviderError::setup(message))
    }
}

#[cfg(test)]
mod tests;
