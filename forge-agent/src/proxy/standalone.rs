use std::{net::SocketAddr, thread};

use forge_harness_core::Secret;

use super::{
    ProxySettings, Upstream,
    respond::ErrorResponse,
    serve::{Delivery, has_token, random_token, serve},
    session::ProxySession,
};
use crate::{
    Result,
    calls::Scope,
    rules::Guard,
    server::{HttpServer, LOOPBACK},
    wire::Protocol,
};

/// The proxy on its own, in front of a model server. It retries and guards, and keeps nothing of a
/// call once it is answered: there is no transcript, cache or budget.
///
/// ```no_run
/// use forge_harness_agent::{proxy::Standalone, rules::Rules};
///
/// let rules = Rules::new().prerequisite("refund", "find_order");
/// let serving = Standalone::new("http://127.0.0.1:11434/v1").guard(rules).start()?;
/// println!("OPENAI_BASE_URL={}", serving.url());
/// serving.forever();
/// # Ok::<_, forge_harness_agent::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Standalone {
    settings: ProxySettings,
    address: SocketAddr,
    token: Option<Secret>,
}

impl Standalone {
    /// A proxy for `upstream` on a free loopback port, without a guard.
    pub fn new(upstream: impl Into<Upstream>) -> Self {
        let settings = ProxySettings { upstream: upstream.into(), ..ProxySettings::default() };
        Self { settings, address: LOOPBACK, token: None }
    }

    /// Sets where it listens.
    pub fn listen(self, address: SocketAddr) -> Self {
        Self { address, ..self }
    }

    /// Enforces a guard, or [`Rules`](crate::rules::Rules), in every request that offers tools.
    /// Rules about tools that a request does not offer are left out for it.
    pub fn guard(mut self, guard: impl Into<Guard>) -> Self {
        self.settings.guard = Some(guard.into());
        self
    }

    /// Sets the key that callers must send.
    ///
    /// By default a [random one](RunningProxy::token) is required, unless the proxy gives access to
    /// nothing new: it listens on loopback, and its upstream is on loopback and takes no key.
    pub fn token(self, token: impl AsRef<str>) -> Self {
        Self { token: Some(Secret::new(token.as_ref())), ..self }
    }

    /// Starts to serve, on threads of its own.
    pub fn start(self) -> Result<RunningProxy> {
        let Self { settings, address, token } = self;
        let mut is_harmless = address.ip().is_loopback();
        for protocol in [Protocol::Chat, Protocol::Messages] {
            let endpoint = settings.upstream.serving(protocol, "").endpoint("")?;
            is_harmless &= endpoint.is_loopback() && !endpoint.has_credentials();
        }
        let token = match token {
            Some(token) if token.expose().is_empty() => return Err("the token is empty".into()),
            None if !is_harmless => Some(random_token()?),
            given => given,
        };
        let required = token.clone();
        let server = HttpServer::start(address, move |request| {
            let admitted = required.as_ref().is_none_or(|it| has_token(it, request.headers()));
            // Outside a trial each scope is new, so what it records is dropped with the request.
            let session = ProxySession::new(Scope::current(), settings.clone());
            async move {
                if !admitted {
                    return ErrorResponse::no_token().into();
                }
                serve(request, &session, Delivery::Live).await
            }
        });
        let server = server.map_err(|error| format!("can't listen on {address}: {error}"))?;
        Ok(RunningProxy { server, token })
    }
}

/// A [`Standalone`] proxy that has been started. It stops when it is dropped.
#[derive(Debug)]
#[must_use = "the proxy stops when this is dropped"]
pub struct RunningProxy {
    server: HttpServer,
    token: Option<Secret>,
}

impl RunningProxy {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// Its base URL, as `OPENAI_BASE_URL` takes it.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address())
    }

    /// The key that callers must send, if they must.
    pub fn token(&self) -> Option<&str> {
        self.token.as_ref().map(Secret::expose)
    }

    /// Blocks the thread, and serves until the process ends.
    pub fn forever(self) -> ! {
        loop {
            thread::park();
        }
    }
}
