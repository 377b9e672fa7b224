//! One request and its reply.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{LazyLock, Mutex},
    time::Duration,
};

use bytes::Bytes;
use forge_harness_core::{ModelCall, Usage, lock, secret::holds_key};
use reqwest::{Client, ClientBuilder, Method, header::CONTENT_TYPE, redirect};

use super::{
    Completion, Decoder, Endpoint, Listener, Protocol, decode::DecodeStage, errors, retry_wait,
};
use crate::{
    Error, ProviderError, ProviderErrorKind as Kind,
    runtime::{attached, within},
    tls::{https_client, install_tls_provider},
};

/// How long to wait for a stream to end after its last event. A connection can be reused only if
/// its body was read to the end.
const LINGER: Duration = Duration::from_millis(100);

/// The most that is read of an error.
const MOST_ERROR_BYTES: usize = 1 << 20;

tokio::task_local! {
    static AUTHORITIES: Vec<PathBuf>;
}

/// Makes the requests in `future` trust the CA certificates in these files as well.
pub(crate) fn trusting<F: Future>(files: &[PathBuf], future: F) -> impl Future<Output = F::Output> {
    AUTHORITIES.scope(files.to_vec(), future)
}

pub(super) async fn exchange(
    protocol: Protocol,
    endpoint: &Endpoint,
    body: Bytes,
    listener: &mut Listener<'_>,
) -> Result<ModelResponse, ProviderError> {
    let mut reply = send(Method::POST, endpoint, protocol.path(), body).await?;
    let mut decoder = Decoder::new(protocol);
    while let Some(chunk) = attached(reply.chunk()).await.map_err(broken)? {
        decoder.push(&chunk, listener)?;
        if decoder.stage() == DecodeStage::Closed {
            within(LINGER, attached(reply.chunk())).await;
            break;
        }
    }
    ModelResponse::decoded(decoder, listener)
}

/// The body of the reply to a request that is no call to a model.
pub(crate) async fn plain(
    method: Method,
    endpoint: &Endpoint,
    path: &str,
    body: Bytes,
) -> Result<String, ProviderError> {
    const MOST_BYTES: usize = 64 << 20;
    let mut reply = send(method, endpoint, path, body).await?;
    let mut body = Vec::new();
    while let Some(chunk) = attached(reply.chunk()).await.map_err(broken)? {
        if body.len() + chunk.len() > MOST_BYTES {
            let message = format!("the reply is larger than {} MiB", MOST_BYTES >> 20);
            return Err(ProviderError::new(Kind::Malformed, message));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&body).into())
}

/// A reply whose status is a success, with its body still to be read.
async fn send(
    method: Method,
    endpoint: &Endpoint,
    path: &str,
    body: Bytes,
) -> Result<reqwest::Response, ProviderError> {
    let request = client(endpoint)?.request(method, endpoint.url(path));
    let request = request.header(CONTENT_TYPE, "application/json");
    let request = request.headers(endpoint.headers.clone()).body(body);
    let mut reply = attached(async { request.send().await }).await.map_err(broken)?;

    let status = reply.status();
    if !status.is_success() {
        let mut body = Vec::new();
        while body.len() < MOST_ERROR_BYTES
            && let Ok(Some(chunk)) = attached(reply.chunk()).await
        {
            body.extend_from_slice(&chunk);
        }
        let error = errors::from_status(status.as_u16(), &String::from_utf8_lossy(&body));
        let asked = retry_wait::asked(reply.headers(), error.kind() == Kind::RateLimit);
        return Err(error.with_retry_after(asked));
    }
    Ok(reply)
}

/// The client for the endpoint's kind, made on first use: reading the system's certificates takes
/// longer than a whole suite against a local model.
fn client(endpoint: &Endpoint) -> Result<Client, ProviderError> {
    type Built = Result<Client, ProviderError>;
    static PLAIN: LazyLock<Built> = LazyLock::new(|| {
        install_tls_provider();
        build(Client::builder().no_proxy().tls_certs_only([]))
    });
    static OTHERS: Mutex<BTreeMap<(bool, Vec<PathBuf>), Built>> = Mutex::new(BTreeMap::new());

    let is_loopback = endpoint.is_loopback();
    if is_loopback && endpoint.base().scheme() == "http" {
        return PLAIN.clone();
    }
    let kind = (is_loopback, AUTHORITIES.try_with(Vec::clone).unwrap_or_default());
    let new = |(_, files): &(_, Vec<_>)| {
        build(if is_loopback { https_client(files).no_proxy() } else { https_client(files) })
    };
    lock(&OTHERS).entry(kind).or_insert_with_key(new).clone()
}

fn build(client: ClientBuilder) -> Result<Client, ProviderError> {
    client
        .user_agent(concat!("forge-harness/", env!("CARGO_PKG_VERSION")))
        // A redirect would take an `x-api-key` header along to another host.
        .redirect(redirect::Policy::none())
        .connect_timeout(Duration::from_secs(10))
        .read_timeout(Duration::from_mins(10))
        .build()
        .map_err(broken)
}

fn broken(error: reqwest::Error) -> ProviderError {
    let kind = match &error {
        error if error.is_builder() => Kind::Setup,
        error if error.is_connect() => Kind::Unreachable,
        _ => Kind::Network,
    };
    ProviderError::new(kind, Error::from(error.without_url()))
}

/// A model's reply.
#[derive(Clone, Debug)]
pub struct ModelResponse {
    /// The body as the server sent it: JSON, or a whole stream of events.
    pub body: String,
    /// Whether the body is a stream.
    pub streamed: bool,
    /// The decoded body.
    pub completion: Completion,
    /// The content filter's error, if it refused the prompt and so there is no reply.
    pub(super) filter: Option<ProviderError>,
}

impl ModelResponse {
    pub(super) fn decoded(
        decoder: Decoder,
        listener: &mut Listener,
    ) -> Result<Self, ProviderError> {
        let streamed = decoder.is_stream();
        let (completion, body) = decoder.finish(listener)?;
        Ok(Self { body, streamed, completion, filter: None })
    }

    /// A filter's refusal is the provider's answer to the prompt, so it is recorded and cached as one.
    pub(super) fn filtered(error: ProviderError) -> Self {
        let mut completion = Completion::default();
        completion.refuse(error.message());
        (completion.call.usage, completion.call.cost) = (Some(Usage::default()), Some(0.0));
        Self { body: errors::stored(&error), streamed: false, completion, filter: Some(error) }
    }

    /// A stream may split an API key across events, so the decoded message is searched as well.
    pub(super) fn holds_key(&self) -> bool {
        let message = || serde_json::to_vec(&self.completion.message()).unwrap_or_default();
        holds_key(self.body.as_bytes()) || holds_key(&message())
    }

    /// Reads a stored body. What the body does not tell is taken from the stored call.
    pub(super) fn cached(
        protocol: Protocol,
        ModelCall { cost, latency, warnings, refusal, .. }: ModelCall,
        body: &str,
        listener: &mut Listener,
    ) -> Result<Self, ProviderError> {
        let mut response = match errors::restored(body) {
            Some(error) if refusal.is_some() => Self::filtered(error),
            Some(error) => return Err(error),
            None => {
                let mut decoder = Decoder::new(protocol);
                decoder.push(body.as_bytes(), listener)?;
                Self::decoded(decoder, listener)?
            }
        };
        let call = &mut response.completion.call;
        (call.cached, call.cost, call.latency, call.warnings) = (true, cost, latency, warnings);
        Ok(response)
    }
}
