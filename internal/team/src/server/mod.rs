//! `forge-harness serve`: the dashboard, its JSON API and the review queue.
//!
//! `access` checks every request. The dashboard is one `page`, which fetches its data from the `api`
//! and fetches it again whenever `live` reports a change.

mod access;
mod api;
mod error;
mod live;
mod memory;
mod page;
mod progress;
mod review;

use std::{
    convert::Infallible,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

pub use access::ServerToken;
use access::{Access, Exposure, SignInCode};
use anyhow::{Context, Result};
use axum::{
    Router, extract::FromRequestParts, http::request::Parts, middleware, routing,
    serve::ListenerExt,
};
use live::LiveState;
use tokio::net::TcpListener;

use crate::{database::Database, upload::LocalRepo};

/// How long the requests in flight get to finish once the server is told to stop.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

/// A server that has bound its port.
pub struct TeamServer {
    listener: TcpListener,
    access: Access,
    /// The address that it listens on.
    pub address: SocketAddr,
    /// The token that it generated, if it was given none.
    pub generated: Option<GeneratedToken>,
}

/// A token that the server generated, as it was given none.
#[derive(Clone, Debug)]
pub struct GeneratedToken {
    /// The token.
    pub token: ServerToken,
    /// A link that signs one browser in.
    pub link: String,
}

/// What the handlers share.
#[derive(Clone)]
struct AppState {
    db: Database,
    live: LiveState,
    repo: Option<LocalRepo>,
}

/// Lets a handler take `db: Database`.
impl FromRequestParts<AppState> for Database {
    type Rejection = Infallible;

    async fn from_request_parts(_: &mut Parts, state: &AppState) -> Result<Self, Infallible> {
        Ok(state.db.clone())
    }
}

impl TeamServer {
    /// Binds the port; 0 picks a free one.
    ///
    /// A server that others can reach is refused unless it has a strong token. `require_token` says
    /// that they can even on loopback, as through a proxy. Any other server generates a token if it
    /// is given none.
    pub async fn bind(
        address: SocketAddr,
        token: Option<ServerToken>,
        require_token: bool,
    ) -> Result<Self> {
        let (token, code, is_local) = match token {
            token if require_token || !address.ip().to_canonical().is_loopback() => {
                (ServerToken::strong(token)?, None, false)
            }
            Some(token) => (token, None, true),
            None => (ServerToken::random()?, Some(ServerToken::random()?), true),
        };
        let listener = TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("can't listen on {address}"))?;
        let address = listener.local_addr()?;
        let generated = code.as_ref().map(|code| GeneratedToken {
            token: token.clone(),
            link: format!("http://{address}/#code={}", code.expose()),
        });
        let exposure =
            if is_local { Exposure::Loopback(SignInCode::new(code)) } else { Exposure::Network };
        Ok(Self { listener, address, access: Access { token, exposure }, generated })
    }

    /// Serves `db` until `stop` resolves, and meanwhile indexes the runs and loops of `repo`.
    pub async fn run(
        self,
        db: Database,
        repo: Option<LocalRepo>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let (live, mut watchers) = LiveState::start(&db, repo.clone()).await;
        let access = Arc::new(self.access);
        let router = Router::new()
            .route("/", routing::get(page::dashboard))
            .route(access::SIGN_IN, routing::post(access::sign_in).with_state(access.clone()));
        let router = api::add_to(router)
            .layer(middleware::map_response(error::rejection_as_json))
            .layer(middleware::from_fn_with_state(access, access::guard))
            .with_state(AppState { db, live: live.clone(), repo });
        // Events are small writes, which Nagle's algorithm would delay.
        let listener = self.listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let serving = axum::serve(listener, router).with_graceful_shutdown(live.ended());
        let deadline = async {
            stop.await;
            watchers.shutdown().await;
            tokio::time::sleep(GRACE_PERIOD).await;
        };
        tokio::select! {
            served = serving => Ok(served?),
            () = deadline => Ok(()),
        }
    }
}

/// Fails unless the local server that listens on `address` is healthy.
pub async fn check(mut address: SocketAddr, token: Option<&ServerToken>) -> Result<()> {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    forge_harness_agent::__private::install_tls_provider();
    let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(10)).build()?;
    let request = client.get(format!("http://{address}/api/health"));
    let request = token.iter().fold(request, |request, token| request.bearer_auth(token.expose()));
    let response = request.send().await.with_context(|| format!("{address} does not answer"))?;
    let status = response.status();
    anyhow::ensure!(status.is_success(), "{address} answers {status}: {}", response.text().await?);
    Ok(())
}
