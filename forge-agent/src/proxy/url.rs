//! The process has one proxy, which tells clients apart by a number in the base URL. A client keeps
//! its URL for life, and the URL is open to one trial at a time.

use std::{
    collections::HashMap,
    env, io,
    ops::Deref,
    process::Command,
    sync::{
        Arc, LazyLock, Mutex, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use forge_harness_core::{Secret, lock};
use hyper::{Request, Response, StatusCode, body::Incoming};

use super::{
    ProxySettings, Upstream,
    respond::ErrorResponse,
    serve::{Delivery, has_token, random_token, serve},
    session::ProxySession,
    upstream::{ANTHROPIC_URLS, OPENAI_URLS},
};
use crate::{
    Provider, Result, Turn,
    calls::{CacheMode, Scope},
    server::{Body, HttpServer, LOOPBACK},
    wire::{endpoint::OWN_PROXY, transport::trusting},
};

static SHARED: LazyLock<io::Result<SharedProxy>> = LazyLock::new(|| {
    let token = random_token()?;
    let required = token.clone();
    let server = HttpServer::start(LOOPBACK, move |request| route(request, required.clone()))?;
    OWN_PROXY.get_or_init(|| server.address);
    Ok(SharedProxy { server, token })
});

static SESSIONS: LazyLock<Mutex<HashMap<u64, Arc<ProxySession>>>> = LazyLock::new(Mutex::default);

#[derive(Debug)]
struct SharedProxy {
    server: HttpServer,
    token: Secret,
}

/// One client's base URL at the proxy.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ProxyUrl {
    number: u64,
    proxy: &'static SharedProxy,
}

impl ProxyUrl {
    /// A URL that no other client has. The first call starts the proxy.
    pub fn new() -> Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let proxy = SHARED.as_ref().map_err(|why| format!("can't start the proxy: {why}"))?;
        Ok(Self { number: NEXT.fetch_add(1, Relaxed), proxy })
    }

    pub fn anthropic_url(self) -> String {
        format!("http://{}/{}", self.proxy.server.address, self.number)
    }

    pub fn openai_url(self) -> String {
        self.anthropic_url() + "/v1"
    }

    pub fn token(self) -> &'static str {
        self.proxy.token.expose()
    }

    /// Points a child process's clients at this URL, and removes the providers' keys from its
    /// environment.
    pub fn configure_child(self, child: &mut Command, upstream: &Upstream, scope: &Scope) {
        for key in Provider::key_variables() {
            child.env_remove(key);
        }
        child.envs(OPENAI_URLS.map(|name| (name, self.openai_url())));
        child.envs(ANTHROPIC_URLS.map(|name| (name, self.anthropic_url())));
        child.envs(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"].map(|name| (name, self.token())));
        let replaying = scope.run().settings().cache.mode == CacheMode::Replay;
        for (provider, path) in upstream.provider_clients(replaying) {
            child.env(provider.convention().url_variable, self.anthropic_url() + path);
            child.env(provider.convention().key_variable, self.token());
        }

        // Python's clients would send even a call to loopback through `http_proxy`.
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

    /// Attributes the calls at this URL to `scope`, until the result is dropped.
    pub fn open(self, scope: &Scope, settings: &ProxySettings) -> OpenSession {
        let session = Arc::new(ProxySession::new(scope.without_resources(), settings.clone()));
        lock(&SESSIONS).insert(self.number, session.clone());
        OpenSession { url: self, session }
    }
}

/// The session that a URL is open to. Dropping it ends the calls in flight, and refuses any more.
#[derive(Debug)]
pub(crate) struct OpenSession {
    pub url: ProxyUrl,
    session: Arc<ProxySession>,
}

impl Deref for OpenSession {
    type Target = ProxySession;

    fn deref(&self) -> &ProxySession {
        &self.session
    }
}

impl Drop for OpenSession {
    fn drop(&mut self) {
        lock(&SESSIONS).remove(&self.url.number);
        let _ = self.session.closed.set(());
    }
}

async fn route(request: Request<Incoming>, token: Secret) -> Response<Body> {
    if !has_token(&token, request.headers()) {
        return ErrorResponse::no_token().into();
    }
    let over =
        || ErrorResponse::new(StatusCode::GONE, "no trial is under way at this address").into();
    let number = request.uri().path().split('/').nth(1).and_then(|number| number.parse().ok());
    let Some(session) = number.and_then(|number| lock(&SESSIONS).get(&number).cloned()) else {
        return over();
    };
    tokio::select! {
        biased;
        _ = session.closed.wait() => over(),
        response = trusting(&session.settings.authorities, serve(request, &session, Delivery::Whole)) => response,
    }
}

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
