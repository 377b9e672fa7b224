mod call;
pub(crate) mod chat;
mod described;
pub(crate) mod messages;
mod prompt;
mod provider;
pub(crate) mod responses;
mod schema_format;
mod stream;

use std::{fmt, time::Duration};

use forge_harness_core::Secret;
use provider::Connection;
use serde_json::{Map, Value};

use crate::{
    Completion, ProviderError, Result, Token,
    calls::{Price, Scope, settings::RetrySettings},
    runtime,
    wire::{Endpoint, ModelRequest, Protocol},
};

pub use described::ModelDescription;
pub use prompt::Prompt;
pub use provider::Provider;

/// A model that is asked one call at a time, as a judge or a simulated user is.
///
/// It is cheap to build: it reads no variable and opens no connection before it is asked. Only the
/// parameters that you set are sent.
///
/// ```
/// use forge_harness_agent::{Model, Provider};
///
/// # async fn example() -> forge_harness_agent::Result<()> {
/// let model = Model::new("llama3.1:8b").provider(Provider::Ollama).temperature(0.0);
/// let completion = model.complete(&"Name a colour.".into()).await?;
/// println!("{}", completion.whole_text()?);
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Model {
    name: String,
    connection: Connection,
    protocol: Option<Protocol>,
    headers: Vec<(String, String)>,
    parameters: Map<String, Value>,
    price: Option<Price>,
    retries: Option<u32>,
    backoff: Option<Duration>,
}

impl Model {
    /// The model of that name at `OPENAI_BASE_URL`, or else at OpenAI.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Sets the provider that serves it.
    pub fn provider(mut self, provider: Provider) -> Self {
        self.connection.provider = Some(provider);
        self
    }

    /// Sets the protocol: [`Responses`](Protocol::Responses), [`Chat`](Protocol::Chat) or
    /// [`Messages`](Protocol::Messages). No other is then tried.
    ///
    /// By default `FORGE_OPENAI_PROTOCOL` decides for OpenAI and Azure. If that is unset, their own
    /// addresses are asked in Responses and all others in Chat, and the other protocol is tried if
    /// the server refuses.
    pub fn protocol(mut self, protocol: Protocol) -> Self {
        self.protocol = Some(protocol);
        self
    }

    /// Sets its address, such as `http://localhost:8080/v1`.
    ///
    /// `OPENAI_API_KEY` is not sent to a remote host that is set this way, unless you also name the
    /// [`provider`](Self::provider).
    pub fn base_url(mut self, url: impl AsRef<str>) -> Self {
        self.connection.base = Some(Endpoint::new(url.as_ref()));
        self
    }

    /// Sets the key, in place of the provider's variable.
    pub fn api_key(mut self, key: impl AsRef<str>) -> Self {
        self.connection.key = Some(Secret::new(key.as_ref()));
        self
    }

    /// Adds a header to each request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the temperature.
    pub fn temperature(self, temperature: f64) -> Self {
        self.parameter("temperature", temperature)
    }

    /// Limits the tokens of each reply.
    pub fn max_tokens(self, tokens: u32) -> Self {
        self.parameter("max_tokens", tokens)
    }

    /// Sets any field of the request, such as `seed` or `reasoning_effort`. Chat's names are
    /// translated for Responses.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.parameters.insert(name.into(), value.into());
        self
    }

    /// Sets its price, in place of the one in the settings.
    pub fn price(mut self, price: Price) -> Self {
        self.price = Some(price);
        self
    }

    /// Sets how often a call is retried after a rate limit, a server error or a broken connection.
    /// The default is the run's setting, or else 8.
    pub fn retries(mut self, times: u32) -> Self {
        self.retries = Some(times);
        self
    }

    /// Sets the wait before the first retry. Later ones double. The default is the run's setting,
    /// or else 250 ms.
    pub fn backoff(mut self, wait: Duration) -> Self {
        self.backoff = Some(wait);
        self
    }

    /// The model's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The parameters that were set, which with the name decide how it answers.
    pub fn parameters(&self) -> &Map<String, Value> {
        &self.parameters
    }

    pub(crate) fn named_provider(&self) -> Option<Provider> {
        self.connection.provider
    }

    /// Where calls to `model` go, by the builder and the environment.
    pub(crate) fn endpoint(&self, model: &str) -> Result<Endpoint, ProviderError> {
        let endpoint = self.connection.endpoint(model)?;
        self.headers.iter().try_fold(endpoint, |it, (name, value)| it.header(name, value))
    }

    /// Makes one call, in the current [`Scope`].
    pub async fn complete(&self, prompt: &Prompt) -> Result<Completion> {
        self.call(prompt, None).await
    }

    /// Like [`complete`](Self::complete), and blocks the thread. It needs no runtime.
    pub fn complete_blocking(&self, prompt: &Prompt) -> Result<Completion> {
        runtime::block_on(self.complete(prompt))
    }

    /// Like [`complete`](Self::complete), and passes on the text as it is written.
    pub async fn stream(
        &self,
        prompt: &Prompt,
        mut on_token: impl FnMut(Token<'_>) + Send,
    ) -> Result<Completion> {
        self.call(prompt, Some(&mut on_token)).await
    }

    /// A request without a body, for any model at this one's address.
    pub(crate) fn blank_request(
        &self,
        protocol: Protocol,
        model: &str,
        scope: &Scope,
    ) -> Result<ModelRequest, ProviderError> {
        let endpoint = self.endpoint(model).inspect_err(|error| scope.record_error(error))?;
        let usual = scope.run().settings().retry;
        let (times, backoff) =
            (self.retries.unwrap_or(usual.times), self.backoff.unwrap_or(usual.backoff));
        Ok(ModelRequest {
            price: self.price,
            retry: Some(RetrySettings { times, backoff, ..usual }),
            unusable: self.connection.check_key(&endpoint).err(),
            ..ModelRequest::new(protocol, endpoint, model, "")
        })
    }
}

pub(crate) type OnToken<'a> = dyn FnMut(Token<'_>) + Send + 'a;

impl<T: Into<String>> From<T> for Model {
    fn from(name: T) -> Self {
        Self::new(name)
    }
}

/// Leaves out the headers, which may hold keys.
impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut model = f.debug_struct("Model");
        model.field("name", &self.name).field("address", &self.connection);
        model.field("parameters", &self.parameters).finish_non_exhaustive()
    }
}
