use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    sync::OnceLock,
};

use forge_harness_core::{Digest, Secret, compiled::CompileCache};
use reqwest::{
    Url,
    header::{HeaderMap, HeaderName, HeaderValue},
};

use crate::ProviderError;

/// Where this process's proxy listens, once it has started.
pub(crate) static OWN_PROXY: OnceLock<SocketAddr> = OnceLock::new();

/// Where requests go, and the headers that go with them. It prints without its keys.
#[derive(Clone)]
pub struct Endpoint {
    base: Url,
    pub(crate) headers: HeaderMap,
}

impl Endpoint {
    /// An endpoint at a base URL such as `http://localhost:11434/v1`. Its query is kept.
    pub fn new(base_url: &str) -> Result<Self, ProviderError> {
        // Parsing is cached, since every trial builds a new agent and every call resolves its URL.
        static PARSED: CompileCache<Result<Endpoint, ProviderError>> = CompileCache::new();
        PARSED.get(base_url, || Self::parse(base_url))
    }

    fn parse(base_url: &str) -> Result<Self, ProviderError> {
        let base =
            Url::parse(base_url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        // The error does not quote the URL, since a key could be anywhere in it.
        let base = base.ok_or_else(|| {
            ProviderError::setup("the base URL is not a URL that starts with http:// or https://")
        })?;
        base.password().map(Secret::new);
        // A key in the query is redacted both as it is written and decoded.
        let written =
            base.query().unwrap_or_default().split('&').filter_map(|it| it.split_once('='));
        let pairs = written.map(|(name, key)| (name.into(), key.into())).chain(base.query_pairs());
        pairs.filter(|(name, _)| is_secret(name)).for_each(|(_, key)| drop(Secret::new(&key)));
        Ok(Self { base, headers: HeaderMap::new() })
    }

    /// Sets a header. One that is named like a key, such as `authorization`, is treated as one.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self, ProviderError> {
        let bad = || {
            ProviderError::setup(format!(
                "the header `{name}` has a character that HTTP does not allow"
            ))
        };
        if is_secret(name) {
            Secret::new(value.strip_prefix("Bearer ").unwrap_or(value));
        }
        let mut value = HeaderValue::from_str(value).map_err(|_| bad())?;
        value.set_sensitive(is_secret(name));
        self.headers.insert(HeaderName::try_from(name).map_err(|_| bad())?, value);
        Ok(self)
    }

    /// Whether it is on this machine.
    pub fn is_loopback(&self) -> bool {
        let host = self.base.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let local = |ip: IpAddr| ip.to_canonical().is_loopback() || ip.is_unspecified();
        host == "localhost" || host.parse().is_ok_and(local)
    }

    /// Whether it is this process's own proxy.
    pub(crate) fn is_own_proxy(&self) -> bool {
        OWN_PROXY.get().is_some_and(|address| self.base.authority() == address.to_string())
    }

    pub(crate) fn has_key(&self) -> bool {
        self.headers.values().any(HeaderValue::is_sensitive)
    }

    /// Whether it has a key anywhere, in its URL too.
    pub(crate) fn has_credentials(&self) -> bool {
        self.has_key()
            || !self.base.username().is_empty()
            || self.base.password().is_some()
            || self.base.query_pairs().any(|(name, _)| is_secret(&name))
    }

    pub(crate) fn base(&self) -> &Url {
        &self.base
    }

    pub(crate) fn base_mut(&mut self) -> &mut Url {
        &mut self.base
    }

    /// The URL of a path below the base. The empty one is the base, exactly as it was given.
    pub(crate) fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        if !path.is_empty() {
            let base = self.base.path().trim_end_matches('/');
            url.set_path(&match base.split_once("/openai/deployments/") {
                // Azure's dated API has the deployment in the path for chats, but not for responses.
                Some((root, _)) if path.starts_with("responses") => format!("{root}/openai/{path}"),
                _ => format!("{base}/{path}"),
            });
        }
        url
    }

    /// The endpoint's part of a cache key. API keys are left out, so that a new one keeps the cache
    /// valid.
    pub(super) fn identity(&self) -> String {
        format!("{self} {}", self.options(|_| true))
    }

    /// Where a recording says that a request went. A digest stands for the query and the headers,
    /// apart from those that only identify a call.
    pub(crate) fn address(&self, protocol: Protocol) -> String {
        let ids = ["session", "request-id", "trace", "idempotency", "correlation"];
        match self.options(|name| !ids.iter().any(|id| name.contains(id))) {
            none if none.is_empty() => format!("{self}/{}", protocol.path()),
            options => format!("{self}/{} (headers {})", protocol.path(), Digest::of(options)),
        }
    }

    /// The query and the headers that `count`, without keys.
    fn options(&self, counts: impl Fn(&str) -> bool) -> String {
        let query = self.base.query_pairs().filter(|(name, _)| !is_secret(name));
        let headers =
            self.headers.iter().filter(|it| !it.1.is_sensitive() && counts(it.0.as_str()));
        let mut parts: Vec<_> = query.map(|pair| format!("{pair:?}")).collect();
        parts.extend(headers.map(|header| format!("{header:?}")));
        parts.sort();
        parts.concat()
    }
}

/// The base URL without its user and query.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (origin, path) = (self.base.origin().ascii_serialization(), self.base.path());
        write!(f, "{origin}{}", forge_harness_core::redact(path.trim_end_matches('/')))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words = ["key", "auth", "token", "secret", "password", "cookie"];
    matches!(name.as_str(), "sig" | "code") || words.iter().any(|word| name.contains(word))
}

/// The format of a request and its reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// OpenAI's chat completions, which most servers speak.
    Chat,
    /// OpenAI's responses.
    Responses,
    /// OpenAI's compaction of a conversation of responses.
    Compaction,
    /// OpenAI's embeddings.
    Embeddings,
    /// Anthropic's messages.
    Messages,
}

impl Protocol {
    /// Its path below a base URL such as `https://api.openai.com/v1`.
    pub(crate) fn path(self) -> &'static str {
        match self {
            Self::Chat => "chat/completions",
            Self::Responses => "responses",
            Self::Compaction => "responses/compact",
            Self::Embeddings => "embeddings",
            Self::Messages => "messages",
        }
    }

    /// The protocol that is spoken at `path`.
    pub(crate) fn at(path: &str) -> Option<Self> {
        let all = [Self::Chat, Self::Responses, Self::Compaction, Self::Embeddings, Self::Messages];
        all.into_iter()
            .find(|it| path.strip_suffix(it.path()).is_some_and(|base| base.ends_with('/')))
    }
}
