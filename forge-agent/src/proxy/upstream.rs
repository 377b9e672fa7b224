use std::env;

use crate::{
    Model, Provider,
    wire::{Endpoint, Protocol},
};

pub(super) const OPENAI_URLS: [&str; 2] = ["OPENAI_BASE_URL", "OPENAI_API_BASE"];
/// The official clients read the first, LangChain the second and LiteLLM the third.
pub(super) const ANTHROPIC_URLS: [&str; 3] =
    ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"];

/// A provider whose client speaks OpenAI's protocols, and reads variables of its own.
pub(super) struct OwnClient {
    provider: Provider,
    /// Its base URL at the proxy, below the lane. The first segment tells its calls from others.
    pub path: &'static str,
    pub url_variable: &'static str,
    pub key_variable: &'static str,
}

static OWN_CLIENTS: [OwnClient; 3] = [
    OwnClient {
        provider: Provider::Azure,
        path: "/azure",
        url_variable: "AZURE_OPENAI_ENDPOINT",
        key_variable: "AZURE_OPENAI_API_KEY",
    },
    OwnClient {
        provider: Provider::Groq,
        path: "/groq",
        url_variable: "GROQ_BASE_URL",
        key_variable: "GROQ_API_KEY",
    },
    OwnClient {
        provider: Provider::Together,
        path: "/together/v1",
        url_variable: "TOGETHER_BASE_URL",
        key_variable: "TOGETHER_API_KEY",
    },
];

/// Where the proxy sends calls. By default that is where the client would have, by its
/// provider's variables, such as `OPENAI_BASE_URL` and `OPENAI_API_KEY`.
///
/// It converts from a base URL, from a [`Provider`], and from a [`Model`], which gives its address,
/// key, headers, price and retries. The model's name and parameters are always the client's.
#[derive(Clone, Debug, Default)]
pub struct Upstream(Option<Model>);

impl Upstream {
    /// Who serves a call to that path of the proxy.
    pub(super) fn serving(&self, protocol: Protocol, path: &str) -> Model {
        self.0.clone().unwrap_or_else(|| {
            if let Some(client) = OWN_CLIENTS.iter().find(|client| path.starts_with(client.path)) {
                return Model::default().provider(client.provider);
            }
            let (provider, variables) = match protocol {
                Protocol::Messages => (Provider::Anthropic, ANTHROPIC_URLS.as_slice()),
                _ => (Provider::OpenAi, OPENAI_URLS.as_slice()),
            };
            // A key that is meant for the server in a framework's variable must go to no other.
            let url = variables.iter().flat_map(env::var).find(|url| !url.trim().is_empty());
            url.into_iter().fold(Model::default().provider(provider), Model::base_url)
        })
    }

    /// The clients that the proxy can serve: it has their provider's key, or needs none to replay.
    /// The others' variables stay unset, since some frameworks choose a provider by them.
    pub(super) fn own_clients(&self, replaying: bool) -> impl Iterator<Item = &'static OwnClient> {
        let named = self.0.as_ref().and_then(Model::named_provider);
        OWN_CLIENTS.iter().filter(move |client| {
            named == Some(client.provider)
                || client.provider.endpoint("").is_ok_and(|endpoint| endpoint.has_key())
                || replaying && env::var_os(client.url_variable).is_some()
        })
    }
}

/// Sends a call to the deployment and the version of the API that a client of Azure's named in
/// `base` and `query`. Any other client's call is left to go where the endpoint says.
pub(super) fn follow_azure_client(endpoint: &mut Endpoint, base: &str, query: &str) {
    let Some((_, below)) = base.split_once("/openai/") else { return };
    // The key must not reach whatever else is on that host.
    if below.split(['/', '\\']).any(|part| part.to_lowercase().replace("%2e", ".") == "..") {
        return;
    }
    let url = endpoint.base_mut();
    let path = format!("{}/", url.path().trim_end_matches('/'));
    let root = path.split_once("/openai/").map_or(path.trim_end_matches('/'), |(root, _)| root);
    url.set_path(&format!("{root}/openai/{below}"));

    let is_version = |pair: &&str| pair.starts_with("api-version=");
    let own = url.query().unwrap_or_default().split('&');
    let own = own.filter(|pair| !pair.is_empty() && !is_version(pair));
    let query = own.chain(query.split('&').filter(is_version)).collect::<Vec<_>>().join("&");
    url.set_query(Some(&*query).filter(|query| !query.is_empty()));
}

impl From<Model> for Upstream {
    fn from(model: Model) -> Self {
        Self(Some(model))
    }
}

impl From<Provider> for Upstream {
    fn from(provider: Provider) -> Self {
        Model::default().provider(provider).into()
    }
}

impl From<&str> for Upstream {
    fn from(base_url: &str) -> Self {
        Model::default().base_url(base_url).into()
    }
}

impl From<String> for Upstream {
    fn from(base_url: String) -> Self {
        base_url.as_str().into()
    }
}
