//! The process has one proxy, and tells trials apart by a number in the base URL. A client keeps
//! its lane for life, and the lane is opened to one trial at a time.

use std::{
    collections::HashMap,
    io,
    ops::Deref,
    sync::{
        Arc, LazyLock, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use forge_harness_core::{Secret, lock};
use hyper::{Request, Response, StatusCode, body::Incoming};

use super::{
    Layers,
    respond::Refusal,
    serve::{Delivery, serve},
    session::Session,
    token,
};
use crate::{
    Result,
    calls::Scope,
    server::{Body, Server},
    wire::{Endpoint, transport::trusting},
};

static LOOPBACK: LazyLock<io::Result<Loopback>> = LazyLock::new(|| {
    let token = token::random()?;
    let required = token.clone();
    Ok(Loopback { server: Server::start(move |request| route(request, required.clone()))?, token })
});

static OPEN: LazyLock<Mutex<HashMap<u64, Arc<Session>>>> = LazyLock::new(Mutex::default);

#[derive(Debug)]
struct Loopback {
    server: Server,
    token: Secret,
}

/// A base URL of the proxy that is one client's alone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lane {
    number: u64,
    loopback: &'static Loopback,
}

impl Lane {
    /// The first one starts the proxy.
    pub fn new() -> Result<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let loopback = LOOPBACK.as_ref().map_err(|why| format!("can't start the proxy: {why}"))?;
        Ok(Self { number: NEXT.fetch_add(1, Relaxed), loopback })
    }

    /// Whether an endpoint is a lane of this process's own proxy.
    pub fn is_at(endpoint: &Endpoint) -> bool {
        let Some(Ok(loopback)) = LazyLock::get(&LOOPBACK) else { return false };
        endpoint.base().authority() == loopback.server.address.to_string()
    }

    pub fn anthropic_url(self) -> String {
        format!("http://{}/{}", self.loopback.server.address, self.number)
    }

    pub fn openai_url(self) -> String {
        self.anthropic_url() + "/v1"
    }

    pub fn token(self) -> &'static str {
        self.loopback.token.expose()
    }

    /// Makes its calls those of `scope`.
    pub fn open(self, scope: &Scope, layers: &Layers) -> Open {
        let session = Arc::new(Session::new(scope.detached(), layers.clone()));
        lock(&OPEN).insert(self.number, session.clone());
        Open { lane: self, session }
    }
}

/// An open lane. Dropping it ends the calls that are under way, and refuses any more.
#[derive(Debug)]
pub(crate) struct Open {
    pub lane: Lane,
    session: Arc<Session>,
}

impl Deref for Open {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        lock(&OPEN).remove(&self.lane.number);
        let _ = self.session.closed.set(());
    }
}

async fn route(request: Request<Incoming>, token: Secret) -> Response<Body> {
    if !token::is_held(&token, request.headers()) {
        return Refusal::no_token().into();
    }
    let over = || Refusal::new(StatusCode::GONE, "no trial is under way at this address").into();
    let number = request.uri().path().split('/').nth(1).and_then(|number| number.parse().ok());
    let Some(session) = number.and_then(|number| lock(&OPEN).get(&number).cloned()) else {
        return over();
    };
    tokio::select! {
        biased;
        _ = session.closed.wait() => over(),
        response = trusting(&session.layers.authorities, serve(request, &session, Delivery::Whole)) => response,
    }
}
