use std::env;

use crate::{
    Model, Provider,
    wire::{Endpoint, Protocol},
};

pub(super) const OPENAI_URLS: [&str; 2] = ["OPENAI_BASE_URL", "OPENAI_API_BASE"];
/// The official clients read the first, LangChain the second and LiteLLM the third.
pub(super) const ANTHROPIC_URLS: [&str; 3] =
    ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"];

/// The providers whose own clients speak OpenAI's protocols but read other variables, each with the
/// path at the proxy that tells its calls apart.
const PROVIDER_CLIENTS: [(Provider, &str); 3] =
    [(Provider::Azure, "/azure"), (Provider::Groq, "/groq"), (Provider::Together, "/together/v1")];

/// Where the proxy sends calls. By default that is where the client would have, by its
/// provider's variables, such as `OPENAI_BASE_URL` and `OPENAI_API_KEY`.
///
/// It converts from a base URL, from a [`Provider`], and from a [`Model`], which gives its address,
/// key, headers, price and retries. The model's name and parameters are always the client's.
#[derive(Clone, Debug, Default)]
pub struct Upstream(Option<Model>);

impl Upstream {
    /// The settings of the server that a call to this path of the proxy goes to.
    pub(super) fn serving(&self, protocol: Protocol, path: &str) -> Model {
        self.0.clone().unwrap_or_else(|| {
            if let Some((provider, _)) = PROVIDER_CLIENTS.iter().find(|it| path.starts_with(it.1)) {
                return Model::default().provider(*provider);
            }
            let (provider, variables) = match protocol {
                Protocol::Messages => (Provider::Anthropic, ANTHROPIC_URLS.as_slice()),
                _ => (Provider::OpenAi, OPENAI_URLS.as_slice()),
            };
            // Follow the frameworks' variables too, or a key for that server would go to the
            // provider's own.
            let url = variables.iter().flat_map(env::var).find(|url| !url.trim().is_empty());
            url.into_iter().fold(Model::default().provider(provider), Model::base_url)
        })
    }

    /// The clients that the proxy can serve, because it has their provider's key or is replaying.
    /// The others' variables stay unset, since some frameworks choose a provider by them.
    pub(super) fn provider_clients(
        &self,
        replaying: bool,
    ) -> impl Iterator<Item = (Provider, &'static str)> {
        let named = self.0.as_ref().and_then(Model::named_provider);
        PROVIDER_CLIENTS.into_iter().filter(move |&(provider, _)| {
            named == Some(provider)
                || Model::default().provider(provider).endpoint("").is_ok_and(|it| it.has_key())
                || replaying && env::var_os(provider.convention().url_variable).is_some()
        })
    }
}

/// Sends a call to the deployment and the version of the API that a client of Azure's named in
/// `base` and `query`. Any other client's call is left to go where the endpoint says.
pub(super) fn follow_azure_client(endpoint: &mut Endpoint, base: &str, query: &str) {
    let Some((_, below)) = base.split_once("/openai/") else { return };
    // A `..` would send the key to some other path on that host.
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
