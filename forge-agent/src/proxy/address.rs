use std::sync::OnceLock;

use super::{OpenSession, ProxySettings, ProxyUrl};
use crate::{Result, Turn, calls::Scope};

/// The proxy's address for one trial, to which it attributes the calls made there. It works until
/// that trial ends.
#[derive(Clone, Debug)]
pub struct ProxyAddress {
    url: ProxyUrl,
    /// The scope owns the session, and outside a trial nothing else holds the scope.
    _scope: Scope,
}

impl ProxyAddress {
    /// The base URL for a client of OpenAI's, which ends in `/v1`.
    pub fn openai_url(&self) -> String {
        self.url.openai_url()
    }

    /// The base URL for a client of Anthropic's, which adds `/v1` itself.
    pub fn anthropic_url(&self) -> String {
        self.url.anthropic_url()
    }

    /// The API key for the client to send. It is the proxy's token, not a provider's key.
    pub fn api_key(&self) -> &str {
        self.url.token()
    }
}

impl Turn {
    /// The proxy's address for the current trial. The first call starts the proxy.
    ///
    /// Call it in the agent itself, not in a task or thread that the agent spawns.
    pub fn proxy(&self) -> Result<ProxyAddress> {
        let (scope, url) = (Scope::current(), ProxyUrl::new()?);
        let open = scope.resources().get::<OnceLock<OpenSession>>();
        let url = open.get_or_init(|| url.open(&scope, &ProxySettings::default())).url;
        Ok(ProxyAddress { url, _scope: scope })
    }
}
