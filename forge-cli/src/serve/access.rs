//! Who may ask what. Every request passes here first.
//!
//! The only credential is a bearer token, which a browser never sends by itself. There is no
//! cookie, since browsers send one to every port of its host. So another site can't act as the
//! user, and what is left to guard is the reading that loopback allows without a token.

use std::{net::IpAddr, sync::Arc};

use axum::{
    Json,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};

use super::{
    error::{Body, Problem},
    page,
    token::{SignInCode, Token},
};

pub const SIGN_IN: &str = "/api/sign-in";

/// What every response has, unless its handler set its own.
const HEADERS: [(&str, &str); 7] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// The token, and what needs it.
#[derive(Debug)]
pub struct Access {
    pub token: Token,
    pub reach: Reach,
}

/// Who can reach the server.
#[derive(Debug)]
pub enum Reach {
    /// This machine alone, so reading needs no token.
    Loopback(SignInCode),
    /// Others too, so every request needs it.
    Network,
}

enum Refusal {
    OtherHost,
    OtherSite,
    NoToken,
    WrongToken,
}

/// Refuses what has to be refused, and hardens each response.
pub async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let mut response = match access.check(&request) {
        Ok(()) => next.run(request).await,
        // The page holds no data, and asks for the token.
        Err(Refusal::NoToken) if is_page(&request) => {
            (StatusCode::UNAUTHORIZED, page::dashboard().await).into_response()
        }
        Err(refusal) => refusal.problem().into_response(),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

impl Access {
    fn check(&self, request: &Request) -> Result<(), Refusal> {
        let headers = request.headers();
        let on_loopback = matches!(self.reach, Reach::Loopback(_));
        if on_loopback && !is_for_loopback(headers) {
            return Err(Refusal::OtherHost);
        }
        // A link from elsewhere may open the dashboard, which its opener can't look into.
        let is_link = is_page(request) && text(headers, "sec-fetch-dest") == Some("document");
        if is_from_other_site(headers) && !is_link {
            return Err(Refusal::OtherSite);
        }
        let is_free = on_loopback && (is_read(request) || request.uri().path() == SIGN_IN);
        match bearer(headers) {
            Some(offered) if self.token.is(offered) => Ok(()),
            _ if is_free => Ok(()),
            Some(_) => Err(Refusal::WrongToken),
            None => Err(Refusal::NoToken),
        }
    }
}

impl Refusal {
    fn problem(self) -> Problem {
        let (status, message) = match self {
            Self::OtherHost => (
                StatusCode::FORBIDDEN,
                "this server answers only to localhost; behind a proxy, start it with \
                 --require-token",
            ),
            Self::OtherSite => (StatusCode::FORBIDDEN, "requests from other sites are refused"),
            Self::NoToken => (
                StatusCode::UNAUTHORIZED,
                "this needs the server's FORGE_TOKEN, as `Authorization: Bearer TOKEN`",
            ),
            Self::WrongToken => (StatusCode::UNAUTHORIZED, "that is not the server's FORGE_TOKEN"),
        };
        Problem::new(status, message)
    }
}

/// A header that is not text counts as present and wrong.
fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn is_read(request: &Request) -> bool {
    [Method::GET, Method::HEAD].contains(request.method())
}

fn is_page(request: &Request) -> bool {
    is_read(request) && request.uri().path() == "/"
}

/// A site that points its own name at loopback still sends that name, and a proxy says that it is
/// one. Any port will do, for the sake of `ssh -L`.
fn is_for_loopback(headers: &HeaderMap) -> bool {
    let is_loopback = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback())
    };
    let host = text(headers, "host").and_then(|host| host.parse::<Authority>().ok());
    let is_proxied = headers.contains_key("forwarded") || headers.contains_key("x-forwarded-for");
    host.is_some_and(|host| is_loopback(host.host())) && !is_proxied
}

/// Another port of this host is `same-site`, and counts as another site. Browsers send
/// `Sec-Fetch-Site` only to loopback and over TLS; elsewhere `Origin` tells.
fn is_from_other_site(headers: &HeaderMap) -> bool {
    match (text(headers, "sec-fetch-site"), text(headers, "origin")) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        (None, Some(origin)) => {
            origin.split_once("://").is_none_or(|(_, host)| Some(host) != text(headers, "host"))
        }
        (None, None) => false,
    }
}

#[derive(Deserialize)]
pub struct SignIn {
    code: Option<String>,
}

#[derive(Serialize)]
pub struct SignedIn {
    token: String,
}

/// Gives the token for the link's code, or back to one who has it, which is how a page checks it.
pub async fn sign_in(
    State(access): State<Arc<Access>>,
    headers: HeaderMap,
    Body(SignIn { code }): Body<SignIn>,
) -> Result<Json<SignedIn>, Problem> {
    match (code, &access.reach) {
        _ if bearer(&headers).is_some_and(|offered| access.token.is(offered)) => {}
        (Some(code), Reach::Loopback(unused)) if unused.redeem(&code) => {}
        (Some(_), _) => {
            let used = "that link has been used, or is from an earlier start of the server";
            return Err(Problem::new(StatusCode::UNAUTHORIZED, used));
        }
        (None, _) => return Err(Refusal::WrongToken.problem()),
    }
    Ok(Json(SignedIn { token: access.token.expose().into() }))
}
