//! `forge-harness serve`: the dashboard, its JSON API and the review queue.
//!
//! Every request passes `access`. The dashboard is one `page` that asks the `api` for its data, and
//! asks again whenever `live` tells it of a change.

mod access;
mod api;
mod error;
mod live;
mod page;
mod progress;
mod recall;
mod review;
mod token;

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use access::{Access, Reach};
use anyhow::{Context, Result};
use axum::{Router, middleware, routing, serve::ListenerExt};
use live::Live;
use token::SignInCode;
pub use token::Token;
use tokio::net::TcpListener;

use crate::store::{Repo, Store};

/// How long the requests in flight get to finish once the server is told to stop.
const GRACE: Duration = Duration::from_secs(5);

/// Where to listen, and who may ask.
#[derive(Clone, Debug)]
pub struct Options {
    /// Port 0 takes any that is free.
    pub address: SocketAddr,
    /// Without one, a server on loopback makes its own.
    pub token: Option<Token>,
    /// Whether others can reach it even on loopback, as through a proxy.
    pub require_token: bool,
}

/// A server that has its port.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    access: Access,
    made: Option<MadeToken>,
}

/// A token that the server made for itself.
#[derive(Clone, Debug)]
pub struct MadeToken {
    /// The token.
    pub token: Token,
    /// A link that signs one browser in.
    pub link: String,
}

/// What the handlers share.
#[derive(Clone)]
struct App {
    store: Store,
    live: Live,
    repo: Option<Repo>,
}

impl Server {
    /// Takes the port. It refuses to be in others' reach without a strong token.
    pub async fn bind(Options { address, token, require_token }: Options) -> Result<Self> {
        let (token, code, is_open) = match token {
            token if require_token || !address.ip().to_canonical().is_loopback() => {
                (Token::strong(token)?, None, false)
            }
            Some(token) => (token, None, true),
            None => (Token::random()?, Some(Token::random()?), true),
        };
        let listener = TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("can't listen on {address}"))?;
        let address = listener.local_addr()?;
        let made = code.as_ref().map(|code| MadeToken {
            token: token.clone(),
            link: format!("http://{address}/#code={}", code.expose()),
        });
        let reach = if is_open { Reach::Loopback(SignInCode::new(code)) } else { Reach::Network };
        Ok(Self { listener, address, access: Access { token, reach }, made })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Its token, if it was given none.
    pub fn made_token(&self) -> Option<&MadeToken> {
        self.made.as_ref()
    }

    /// Serves `store` until `stop`, and keeps it up to date with `repo`.
    pub async fn run(
        self,
        store: Store,
        repo: Option<Repo>,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let (live, watchers) = Live::start(&store, repo.clone()).await;
        let access = Arc::new(self.access);
        let router = Router::new()
            .route("/", routing::get(page::dashboard))
            .route(access::SIGN_IN, routing::post(access::sign_in).with_state(access.clone()));
        let router = api::add_to(router)
            .layer(middleware::from_fn_with_state(access, access::guard))
            .with_state(App { store, live: live.clone(), repo });
        // An event is a small write, which would otherwise wait for the last to be acknowledged.
        let listener = self.listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let serving = axum::serve(listener, router).with_graceful_shutdown(live.ended());
        let deadline = async {
            stop.await;
            watchers.end().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            served = serving => Ok(served?),
            () = deadline => Ok(()),
        }
    }
}

/// Fails unless the server that this machine has at `address` is healthy.
pub async fn check(mut address: SocketAddr, token: Option<&Token>) -> Result<()> {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    forge_harness::agent::install_tls_provider();
    let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(10)).build()?;
    let request = client.get(format!("http://{address}/api/health"));
    let request = token.iter().fold(request, |request, token| request.bearer_auth(token.expose()));
    let response = request.send().await.with_context(|| format!("{address} does not answer"))?;
    let status = response.status();
    anyhow::ensure!(status.is_success(), "{address} answers {status}: {}", response.text().await?);
    Ok(())
}
