use std::{env, process::Command, sync::OnceLock};

use super::{
    Lane, Layers, Open, Upstream,
    upstream::{ANTHROPIC_URLS, OPENAI_URLS},
};
use crate::{
    Provider, Result, Turn,
    calls::{CacheMode, Scope},
};

/// Where a client reaches the proxy, so that its calls are those of one trial. It works until
/// that trial ends.
#[derive(Clone, Debug)]
pub struct Address {
    lane: Lane,
    /// Outside a trial, nothing else keeps the lane open.
    _scope: Scope,
}

impl Address {
    /// The base URL for a client of OpenAI's, which ends in `/v1`.
    pub fn openai_url(&self) -> String {
        self.lane.openai_url()
    }

    /// The base URL for a client of Anthropic's, which adds `/v1` itself.
    pub fn anthropic_url(&self) -> String {
        self.lane.anthropic_url()
    }

    /// What the client sends as its key: the run's token, and no provider's key.
    pub fn api_key(&self) -> &str {
        self.lane.token()
    }
}

impl Turn {
    /// The proxy's address for the current trial. The first call starts the proxy.
    ///
    /// Call it in the agent itself, not in a task or thread that the agent spawns.
    pub fn proxy(&self) -> Result<Address> {
        let (scope, lane) = (Scope::current(), Lane::new()?);
        let kept = scope.kept().get::<OnceLock<Open>>();
        let lane = kept.get_or_init(|| lane.open(&scope, &Layers::default())).lane;
        Ok(Address { lane, _scope: scope })
    }
}

impl Lane {
    /// Points a child's clients at this lane, and takes the providers' keys from it.
    pub fn direct(self, child: &mut Command, upstream: &Upstream, scope: &Scope) {
        for key in Provider::key_variables() {
            child.env_remove(key);
        }
        child.envs(OPENAI_URLS.map(|name| (name, self.openai_url())));
        child.envs(ANTHROPIC_URLS.map(|name| (name, self.anthropic_url())));
        child.envs(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map(|name| (name, self.token())));
        for client in upstream.own_clients(scope.run().settings().cache.mode == CacheMode::Replay) {
            child.env(client.url_variable, self.anthropic_url() + client.path);
            child.env(client.key_variable, self.token());
        }

        // Python's clients would send even a call to loopback to the company's proxy.
        let either = |name: &str| env::var(name).or_else(|_| env::var(name.to_uppercase()));
        if either("http_proxy").or_else(|_| either("all_proxy")).is_ok() {
            let exempt = match either("no_proxy").unwrap_or_default().trim() {
                "" => "127.0.0.1".into(),
                "*" => "*".into(),
                others => format!("{others},127.0.0.1"),
            };
            child.envs(["no_proxy", "NO_PROXY"].map(|name| (name, &exempt)));
        }
    }
}
