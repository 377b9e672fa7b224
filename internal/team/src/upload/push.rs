//! Sends uploads to a team's server.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use forge_harness_agent::__private::Endpoint;
use forge_harness_core::Backoff;
use forge_harness_store::escape;
use reqwest::{
    Client, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER},
    redirect::Policy,
};
use serde::Deserialize;

use super::{Added, Upload, UploadBody};

const ATTEMPTS: u32 = 5;
const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(500), Duration::from_secs(30));
const MAX_ANSWER_BYTES: usize = 16 << 10;

/// A client of `forge-harness serve`.
pub struct PushClient {
    client: Client,
    url: Url,
    token: String,
    authorization: HeaderValue,
}

/// Why an upload did not arrive.
#[derive(Debug)]
pub enum PushError {
    /// This upload is at fault, so others may still succeed.
    Refused(anyhow::Error),
    /// The server, its address or the token is at fault, so no upload will succeed.
    Fatal(anyhow::Error),
}

/// A failure that may pass, so that the request is worth repeating.
struct Transient {
    why: anyhow::Error,
    retry_after: Option<Duration>,
}

impl From<reqwest::Error> for Transient {
    fn from(error: reqwest::Error) -> Self {
        Self { why: error.without_url().into(), retry_after: None }
    }
}

impl PushClient {
    /// Refuses plain HTTP to another machine, which would expose `token`, unless `allow_http` is set.
    pub fn new(url: &str, token: &str, allow_http: bool) -> Result<Self> {
        let (url, token) = (address(url, allow_http)?, token.trim());
        let mut authorization = HeaderValue::from_str(&format!("Bearer {token}"))
            .context("the token has a character that HTTP can't carry")?;
        authorization.set_sensitive(true);
        forge_harness_agent::__private::install_tls_provider();
        let client = Client::builder()
            .user_agent("forge-harness")
            .redirect(Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(120));
        // A proxy would see the token, and could not reach our loopback anyway.
        let client = if is_loopback(&url) { client.no_proxy() } else { client };
        Ok(Self { client: client.build()?, url, token: token.into(), authorization })
    }

    /// The server's address.
    pub fn url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    /// Sends an upload, and retries transient failures. That is safe, as the server keeps one copy.
    pub async fn send(&self, upload: &Upload) -> Result<Added, PushError> {
        let path = match upload.content {
            UploadBody::Run(_) => "api/runs",
            UploadBody::Loop(_) => "api/loops",
        };
        let body = upload.pack().map_err(|error| PushError::Refused(error.into()))?;
        let mut attempt = 1;
        loop {
            let Transient { why, retry_after } = match self.post(path, body.clone()).await {
                Ok(settled) => return settled,
                Err(transient) => transient,
            };
            if attempt == ATTEMPTS {
                let context = format!("can't push to {} in {ATTEMPTS} attempts", self.url());
                return Err(PushError::Fatal(why.context(context)));
            }
            let wait = retry_after.unwrap_or(BACKOFF.wait(attempt - 1));
            tokio::time::sleep(wait.min(BACKOFF.longest)).await;
            attempt += 1;
        }
    }

    async fn post(&self, path: &str, body: Vec<u8>) -> Result<Result<Added, PushError>, Transient> {
        let request = (self.client.post(format!("{}/{path}", self.url())))
            .header(AUTHORIZATION, self.authorization.clone())
            .header(CONTENT_TYPE, "application/gzip");
        let (mut response, mut answer) = (request.body(body).send().await?, Vec::new());
        while answer.len() < MAX_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            answer.extend(chunk);
        }
        let (status, url) = (response.status(), self.url());
        let answered = format!("{status}{}", self.explanation(&answer));
        let fatal = |why: String| Err(PushError::Fatal(anyhow!(why)));
        Ok(match status.as_u16() {
            // A proxy's login page also has status 200.
            200..300 => serde_json::from_slice(&answer)
                .or_else(|_| fatal(format!("{url} does not answer as `forge-harness serve` does"))),
            300..400 => {
                fatal(format!("{url} redirects, and the token does not follow; name the target"))
            }
            401 | 403 => fatal(format!("{url} refused the token in FORGE_TOKEN: {answered}")),
            400 | 413 | 422 => Err(PushError::Refused(anyhow!("the server answered {answered}"))),
            408 | 429 | 500..600 => {
                let seconds = response.headers().get(RETRY_AFTER);
                let seconds = seconds.and_then(|it| it.to_str().ok()?.parse().ok());
                let retry_after = seconds.map(Duration::from_secs);
                return Err(Transient { why: anyhow!("it answered {answered}"), retry_after });
            }
            _ => fatal(format!("{url} answered {answered}; is it `forge-harness serve`?")),
        })
    }

    /// The server's error message in brackets, without the token. Empty if there is none.
    fn explanation(&self, answer: &[u8]) -> String {
        #[derive(Deserialize)]
        struct ErrorBody {
            error: String,
        }
        let Ok(ErrorBody { error }) = serde_json::from_slice(answer) else { return String::new() };
        format!(" ({})", escape::clip(&error.replace(&self.token, "***"), 500))
    }
}

/// Parses the server's URL. No error quotes it, as it may hold a secret.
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
