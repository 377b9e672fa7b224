//! Authenticates every request, and refuses those from other sites.
//!
//! The only credential is a bearer token, which a browser never sends by itself. There is no
//! cookie, since browsers send cookies to every port of a host. So another site can't act as the
//! user, and what remains to guard is reading, which needs no token on loopback.

use std::{
    collections::HashSet,
    net::IpAddr,
    sync::{Arc, Mutex},
};

use anyhow::{Result, anyhow, ensure};
use axum::{
    Json,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use forge_harness_core::{Secret, lock};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::{error::ApiError, page};

pub const SIGN_IN: &str = "/api/sign-in";

/// Added to every response, unless its handler set the same header.
const SECURITY_HEADERS: [(&str, &str); 7] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// The token, and which requests need it.
#[derive(Debug)]
pub struct Access {
    pub token: ServerToken,
    pub exposure: Exposure,
}

/// Who can reach the server.
#[derive(Debug)]
pub enum Exposure {
    /// Only this machine, so reading needs no token.
    Loopback(SignInCode),
    /// Other machines too, so every request needs the token.
    Network,
}

enum Denial {
    OtherHost,
    OtherSite,
    NoToken,
    WrongToken,
}

/// The middleware that checks each request, and adds security headers to each response.
pub async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let mut response = match access.check(&request) {
        Ok(()) => next.run(request).await,
        // The page holds no data, and its script prompts for the token.
        Err(Denial::NoToken) if is_page(&request) => {
            (StatusCode::UNAUTHORIZED, page::dashboard().await).into_response()
        }
        Err(denial) => denial.into_error().into_response(),
    };
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    for (name, value) in SECURITY_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

impl Access {
    fn check(&self, request: &Request) -> Result<(), Denial> {
        let headers = request.headers();
        let on_loopback = matches!(self.exposure, Exposure::Loopback(_));
        if on_loopback && !is_for_loopback(headers) {
            return Err(Denial::OtherHost);
        }
        // Another site may link to the dashboard, as it can't read the window that opens.
        let is_link =
            is_page(request) && header_text(headers, "sec-fetch-dest") == Some("document");
        if is_from_other_site(headers) && !is_link {
            return Err(Denial::OtherSite);
        }
        let is_free = on_loopback && (is_read(request) || request.uri().path() == SIGN_IN);
        match bearer(headers) {
            Some(offered) if self.token.matches(offered) => Ok(()),
            _ if is_free => Ok(()),
            Some(_) => Err(Denial::WrongToken),
            None => Err(Denial::NoToken),
        }
    }
}

impl Denial {
    fn into_error(self) -> ApiError {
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
        ApiError::new(status, message)
    }
}

/// A header that is not text counts as present and wrong.
fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = header_text(headers, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn is_read(request: &Request) -> bool {
    [Method::GET, Method::HEAD].contains(request.method())
}

fn is_page(request: &Request) -> bool {
    is_read(request) && request.uri().path() == "/"
}

/// Guards against DNS rebinding, where the request still has the attacker's `Host`, and against a
/// proxy that exposes the server. Any port is allowed, so that `ssh -L` works.
fn is_for_loopback(headers: &HeaderMap) -> bool {
    let is_loopback = |host: &str| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|it| it.is_loopback())
    };
    let host = header_text(headers, "host").and_then(|host| host.parse::<Authority>().ok());
    let is_proxied = headers.contains_key("forwarded") || headers.contains_key("x-forwarded-for");
    host.is_some_and(|host| is_loopback(host.host())) && !is_proxied
}

/// Another port of this host is `same-site`, and counts as another site. Browsers send
/// `Sec-Fetch-Site` only to loopback and over TLS; elsewhere `Origin` decides.
fn is_from_other_site(headers: &HeaderMap) -> bool {
    match (header_text(headers, "sec-fetch-site"), header_text(headers, "origin")) {
        (Some(site), _) => !["same-origin", "none"].contains(&site),
        (None, Some(origin)) => origin
            .split_once("://")
            .is_none_or(|(_, host)| Some(host) != header_text(headers, "host")),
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

/// Trades the link's code for the token. It also echoes a valid token, so that a page can check one.
pub async fn sign_in(
    State(access): State<Arc<Access>>,
    headers: HeaderMap,
    Json(SignIn { code }): Json<SignIn>,
) -> Result<Json<SignedIn>, ApiError> {
    match (code, &access.exposure) {
        _ if bearer(&headers).is_some_and(|offered| access.token.matches(offered)) => {}
        (Some(code), Exposure::Loopback(unused)) if unused.redeem(&code) => {}
        (Some(_), _) => {
            let used = "that link has been used, or is from an earlier start of the server";
            return Err(ApiError::new(StatusCode::UNAUTHORIZED, used));
        }
        (None, _) => return Err(Denial::WrongToken.into_error()),
    }
    Ok(Json(SignedIn { token: access.token.expose().into() }))
}

/// The fewest characters of a token that guards a server on a network.
const STRONG_LENGTH: usize = 32;
/// The fewest distinct characters, which rules out `aaaa…` and `12341234…`.
const STRONG_VARIETY: usize = 8;
const ADVICE: &str = "`openssl rand -hex 32` makes one";

/// The bearer token that authenticates requests.
#[derive(Clone, Debug)]
pub struct ServerToken(Secret);

impl ServerToken {
    /// A token that the user chose.
    pub fn given(text: &str) -> Result<Self> {
        let secret = Secret::new(text);
        ensure!(
            secret.expose().bytes().all(|byte| byte.is_ascii_graphic()),
            "FORGE_TOKEN has a space or a character that is not ASCII, so no header can carry it; \
             {ADVICE}"
        );
        Ok(Self(secret))
    }

    /// A token of 128 random bits.
    pub fn random() -> Result<Self> {
        let half = || getrandom::u64().map_err(|error| anyhow!("can't make a token: {error}"));
        Ok(Self(Secret::new(&format!("{:016x}{:016x}", half()?, half()?))))
    }

    /// Returns `token` if there is one, and it would withstand guessing over a network.
    pub(super) fn strong(token: Option<Self>) -> Result<Self> {
        let is_strong = |token: &Self| {
            let text = token.expose();
            text.len() >= STRONG_LENGTH
                && text.bytes().collect::<HashSet<_>>().len() >= STRONG_VARIETY
        };
        token.filter(is_strong).ok_or_else(|| {
            anyhow!(
                "a server that others can reach needs a random FORGE_TOKEN of at least \
                 {STRONG_LENGTH} characters; {ADVICE}"
            )
        })
    }

    /// Compares digests in constant time, so that timing reveals not even the token's length.
    fn matches(&self, offered: &str) -> bool {
        Sha256::digest(self.expose())[..].ct_eq(&Sha256::digest(offered)[..]).into()
    }

    /// The token itself.
    pub fn expose(&self) -> &str {
        self.0.expose()
    }
}

/// Can be traded for the token, once. The link holds this instead, as browsers remember links.
#[derive(Debug)]
pub struct SignInCode(Mutex<Option<ServerToken>>);

impl SignInCode {
    pub fn new(code: Option<ServerToken>) -> Self {
        Self(Mutex::new(code))
    }

    /// Whether `offered` is the code, which is then used up.
    fn redeem(&self, offered: &str) -> bool {
        lock(&self.0).take_if(|code| code.matches(offered)).is_some()
    }
}
