//! Sends parcels to a team's server.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use forge_harness::agent::wire::Endpoint;
use forge_harness_store::report::inert;
use reqwest::{
    Client, StatusCode, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER},
    redirect::Policy,
};
use serde::Deserialize;

use super::{Added, Content, Parcel};

const ATTEMPTS: u32 = 5;
/// The wait before the second attempt. Each later one is twice as long.
const BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const ANSWER_BYTES: usize = 16 << 10;

/// A `forge-harness serve` to push to.
pub struct Server {
    client: Client,
    url: Url,
    token: String,
    authorization: HeaderValue,
}

/// Why a parcel did not arrive.
#[derive(Debug)]
pub enum Unsent {
    /// The fault is its own, so others may.
    This(anyhow::Error),
    /// No other would either.
    Any(anyhow::Error),
}

/// What came of one attempt that failed.
enum Failed {
    Finally(Unsent),
    ForNow { why: anyhow::Error, wait: Option<Duration> },
}

impl Server {
    /// Refuses to send `token` where others could read it, unless `allow_http` is set.
    pub fn new(url: &str, token: &str, allow_http: bool) -> Result<Self> {
        let (url, token) = (address(url, allow_http)?, token.trim());
        let mut authorization = HeaderValue::from_str(&format!("Bearer {token}"))
            .context("the token has a character that HTTP can't carry")?;
        authorization.set_sensitive(true);
        forge_harness::agent::install_tls_provider();
        let client = Client::builder()
            .user_agent("forge-harness")
            .redirect(Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(120));
        // A proxy would see the token, and could not reach our loopback anyway.
        let client = if is_loopback(&url) { client.no_proxy() } else { client };
        Ok(Self { client: client.build()?, url, token: token.into(), authorization })
    }

    /// Its address.
    pub fn url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// Sends a parcel, and tries again while that may help. It is safe to: the server keeps one copy.
    pub async fn send(&self, parcel: &Parcel) -> Result<Added, Unsent> {
        let path = match parcel.content {
            Content::Run(_) => "api/runs",
            Content::Loop(_) => "api/loops",
        };
        let body = parcel.pack().map_err(|refusal| Unsent::This(refusal.into()))?;
        let mut attempt = 1;
        loop {
            match self.post(path, body.clone()).await {
                Ok(added) => return Ok(added),
                Err(Failed::Finally(unsent)) => return Err(unsent),
                Err(Failed::ForNow { why, .. }) if attempt == ATTEMPTS => {
                    let context = format!("can't push to {} in {ATTEMPTS} attempts", self.url());
                    return Err(Unsent::Any(why.context(context)));
                }
                Err(Failed::ForNow { wait, .. }) => {
                    let wait = wait.unwrap_or(BACKOFF * 2_u32.pow(attempt - 1));
                    tokio::time::sleep(wait.min(LONGEST_WAIT)).await;
                }
            }
            attempt += 1;
        }
    }

    async fn post(&self, path: &str, body: Vec<u8>) -> Result<Added, Failed> {
        let lost =
            |error: reqwest::Error| Failed::ForNow { why: error.without_url().into(), wait: None };
        let mut response = (self.client.post(format!("{}/{path}", self.url())))
            .header(AUTHORIZATION, self.authorization.clone())
            .header(CONTENT_TYPE, "application/gzip")
            .body(body)
            .send()
            .await
            .map_err(lost)?;
        let mut answer = Vec::new();
        while answer.len() < ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(lost)?
        {
            answer.extend(chunk);
        }
        let (status, url) = (response.status(), self.url());
        let said = || format!("{status}{}", self.explanation(&answer));
        Err(Failed::Finally(match status {
            // A page that asks to log in is no receipt.
            _ if status.is_success() => match serde_json::from_slice(&answer) {
                Ok(added) => return Ok(added),
                Err(_) => {
                    Unsent::Any(anyhow!("{url} does not answer as `forge-harness serve` does"))
                }
            },
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Unsent::Any(anyhow!("{url} refused the token in FORGE_TOKEN: {}", said()))
            }
            StatusCode::BAD_REQUEST
            | StatusCode::PAYLOAD_TOO_LARGE
            | StatusCode::UNPROCESSABLE_ENTITY => {
                Unsent::This(anyhow!("the server answered {}", said()))
            }
            _ if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                let seconds = response.headers().get(RETRY_AFTER);
                let wait = seconds.and_then(|it| it.to_str().ok()?.parse().ok());
                let why = anyhow!("it answered {}", said());
                return Err(Failed::ForNow { why, wait: wait.map(Duration::from_secs) });
            }
            _ if status.is_redirection() => Unsent::Any(anyhow!(
                "{url} redirects, and the token does not follow; name the target"
            )),
            _ => Unsent::Any(anyhow!("{url} answered {}; is it `forge-harness serve`?", said())),
        }))
    }

    /// What the server said was wrong, if it said.
    fn explanation(&self, answer: &[u8]) -> String {
        #[derive(Deserialize)]
        struct Answer {
            error: String,
        }
        let Ok(Answer { error }) = serde_json::from_slice(answer) else { return String::new() };
        format!(" ({})", inert::clip(&error.replace(&self.token, "***"), 500))
    }
}

/// The server's URL. No error repeats it, as it may hold a secret.
fn address(url: &str, allow_http: bool) -> Result<Url> {
    let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("the server must be a URL that starts with https:// or http://")?;
    let has_login = !url.username().is_empty() || url.password().is_some();
    ensure!(
        !has_login && url.query().is_none() && url.fragment().is_none(),
        "the server's URL takes no login, `?` or `#`; the token comes from FORGE_TOKEN"
    );
    ensure!(
        url.scheme() == "https" || is_loopback(&url) || allow_http,
        "plain http would show the token to the network; use https, or add --allow-http"
    );
    Ok(url)
}

fn is_loopback(url: &Url) -> bool {
    Endpoint::new(url.as_str()).is_ok_and(|endpoint| endpoint.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_goes_over_plain_http_only_to_loopback_or_when_allowed() {
        for url in ["http://localhost:1", "http://127.0.0.1", "http://[::1]/a", "https://a.invalid"]
        {
            assert!(address(url, false).is_ok(), "{url}");
        }
        for url in ["http://a.invalid", "http://127.0.0.1.invalid", "http://localhost.invalid"] {
            assert!(address(url, false).unwrap_err().to_string().contains("--allow-http"), "{url}");
            assert!(address(url, true).is_ok(), "{url}");
        }
    }

    #[test]
    fn a_url_with_a_secret_is_refused_and_not_repeated() {
        for url in ["https://me:canary@a.invalid", "https://a.invalid/?token=canary", "canary:80"] {
            assert!(!format!("{:?}", address(url, true).unwrap_err()).contains("canary"));
        }
    }
}
