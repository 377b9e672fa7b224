//! One call of a [`Model`]: writing its request, falling back to another protocol, and checking the
//! reply.

use std::{env, sync::atomic::Ordering::Relaxed};

use serde_json::Value;

use super::{Model, OnToken, Prompt, Provider, chat, messages, responses, stream::AnswerStream};
use crate::{
    Completion, Finish, ProviderError, ProviderErrorKind as Kind, Result,
    calls::{CacheMode, Scope},
    schema::to_json,
    wire::{
        Endpoint, Listener, ModelRequest, ModelResponse, Protocol, Route, StreamUpdate, adjust,
    },
};

/// A call that is being made.
struct PendingCall<'a> {
    model: &'a Model,
    prompt: &'a Prompt,
    stream: bool,
    scope: Scope,
    /// The latest request that was written for the call.
    request: ModelRequest,
}

impl Model {
    pub(crate) async fn call(
        &self,
        prompt: &Prompt,
        on_token: Option<&mut OnToken<'_>>,
    ) -> Result<Completion> {
        let (scope, mut stream) = (Scope::current(), on_token.map(AnswerStream::new));
        let request = self.blank_request(Protocol::Chat, &self.name, &scope)?;
        let scope = if request.endpoint.is_own_proxy() { scope.for_call_to_proxy() } else { scope };
        let mut call =
            PendingCall { model: self, prompt, stream: stream.is_some(), scope, request };
        let listener: &mut Listener = &mut |update| {
            if let (StreamUpdate::Token(token), Some(stream)) = (update, &mut stream) {
                stream.push(token);
            }
        };
        let answered = call.attempts(listener).await?;
        let completion = call.conclude(answered)?;
        if let Some(stream) = stream {
            stream.finish(&completion.text);
        }
        Ok(completion)
    }
}

/// The server's or the cache's answer. An outer `Result` holds errors of writing the request.
type Answered = Result<ModelResponse, ProviderError>;

impl PendingCall<'_> {
    async fn attempts(&mut self, listener: &mut Listener<'_>) -> Result<Answered> {
        let choice = ProtocolChoice::of(self.model, &self.request.endpoint);
        match choice.inspect_err(|error| self.scope.record_error(error))? {
            ProtocolChoice::Either(protocols) => self.in_either(protocols, listener).await,
            ProtocolChoice::Only(protocol) => {
                let answered = self.attempt(protocol, messages::MAX_TOKENS, listener).await?;
                if !self.has_default_limit() || !answered.as_ref().is_err_and(|it| self.is_miss(it))
                {
                    return Ok(answered);
                }
                self.attempt(protocol, messages::OLD_MAX_TOKENS, listener).await
            }
        }
    }

    /// Asks in the protocol that has worked so far, and in the other if the server refuses it or a
    /// replay does not hold it.
    async fn in_either(
        &mut self,
        protocols: [Protocol; 2],
        listener: &mut Listener<'_>,
    ) -> Result<Answered> {
        let route = Route::of(self.scope.run(), self.request.to_string());
        let switched = &route.switched[usize::from(!self.prompt.tools.is_empty())];
        // A replay starts with the protocol that its recording ended up with.
        let next = self.scope.recorder().and_then(|(it, auxiliary)| it.next_address(auxiliary));
        let is_next = |&it: &Protocol| next == Some(self.request.endpoint.address(it));
        let recorded = next.as_ref().and_then(|_| protocols.iter().position(is_next));
        let was_switched = recorded.map_or(switched.load(Relaxed), |position| position == 1);
        let [first, second] = [was_switched, !was_switched].map(|it| protocols[usize::from(it)]);

        let error = match self.attempt(first, messages::MAX_TOKENS, listener).await? {
            Err(error) if self.scope.run().fatal().is_none() => error,
            answered => return Ok(answered),
        };
        if is_refused(first, &error) {
            self.scope.run().refund(!self.request.endpoint.is_loopback());
        } else if !self.is_miss(&error) {
            return Ok(Err(error));
        }
        Ok(match self.attempt(second, messages::MAX_TOKENS, listener).await? {
            // The server lacks the second protocol, so the first error is the useful one.
            Err(again) if again.kind() == Kind::NotFound => Err(error),
            answered => answered.inspect(|_| switched.store(!was_switched, Relaxed)),
        })
    }

    async fn attempt(
        &mut self,
        protocol: Protocol,
        default_limit: u32,
        listener: &mut Listener<'_>,
    ) -> Result<Answered> {
        let Self { model, prompt, stream, .. } = *self;
        self.request.protocol = protocol;
        let (mut body, adjustable) = match protocol {
            Protocol::Responses => (responses::body(prompt)?, adjust::RESPONSES),
            Protocol::Messages => {
                let mut body = messages::body(prompt)?;
                body["max_tokens"] = default_limit.into();
                (body, if self.has_default_limit() { adjust::DEFAULT_LIMIT } else { &[] })
            }
            _ => (chat::body(prompt, stream)?, adjust::CHAT),
        };
        body["model"] = model.name.as_str().into();
        if stream {
            body["stream"] = true.into();
        }
        for (name, value) in &model.parameters {
            let (name, value) = match protocol {
                Protocol::Responses => responses::parameter(name, value.clone()),
                _ => (name.as_str(), value.clone()),
            };
            match (&mut body[name], value) {
                // Merge objects, so that the user's `output_config` or `text` does not replace the
                // schema.
                (Value::Object(ours), Value::Object(theirs)) => ours.extend(theirs),
                (field, value) => *field = value,
            }
        }
        (self.request.body, self.request.adjustable) = (to_json(&body).into(), adjustable);
        Ok(self.request.attempt(&self.scope, listener).await)
    }

    fn conclude(self, mut answered: Answered) -> Result<Completion, ProviderError> {
        if let Ok(response) = &mut answered {
            response.completion.drop_refused_calls();
        }
        let completion = self.request.conclude(answered, &self.scope)?.completion;
        if completion.finish != Finish::Length || !self.has_default_limit() {
            return Ok(completion);
        }
        // The user did not set this limit, so the cut says nothing about the agent.
        completion.discard();
        let message = "the reply was cut at the default token limit; set `max_tokens`";
        let error = ProviderError::new(Kind::Truncated, message).at(&self.request);
        self.scope.record_error(&error);
        Err(error)
    }

    /// Whether the error is a cache miss in a replay.
    fn is_miss(&self, error: &ProviderError) -> bool {
        error.kind() == Kind::Cache && self.scope.run().settings().cache.mode == CacheMode::Replay
    }

    fn has_default_limit(&self) -> bool {
        self.request.protocol == Protocol::Messages
            && !self.model.parameters.contains_key("max_tokens")
    }
}

const VARIABLE: &str = "FORGE_OPENAI_PROTOCOL";

/// The domains at which OpenAI's models are served by OpenAI or Azure.
const DOMAINS: [&str; 4] =
    ["api.openai.com", "openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ProtocolChoice {
    /// The user named it, or the provider has no other.
    Only(Protocol),
    /// The first, and the second if the server refuses the first.
    Either([Protocol; 2]),
}

impl ProtocolChoice {
    pub fn of(model: &Model, endpoint: &Endpoint) -> Result<Self, ProviderError> {
        use Protocol::{Chat, Compaction, Embeddings, Responses};
        let setup = |message: String| Err(ProviderError::setup(message));
        let provider = model.connection.provider.unwrap_or_default();
        match model.protocol {
            Some(other @ (Compaction | Embeddings)) => {
                return setup(format!("a model can't be asked in `Protocol::{other:?}`"));
            }
            Some(named) => return Ok(Self::Only(named)),
            None if provider.protocol() != Responses => return Ok(Self::Only(provider.protocol())),
            None => {}
        }
        match env::var(VARIABLE).unwrap_or_default().trim() {
            "chat" => Ok(Self::Only(Chat)),
            "responses" => Ok(Self::Only(Responses)),
            "" if has_responses(provider, endpoint) && responses::takes(&model.parameters) => {
                Ok(Self::Either([Responses, Chat]))
            }
            "" => Ok(Self::Either([Chat, Responses])),
            other => setup(format!("{VARIABLE} is `{other}`; expected `chat` or `responses`")),
        }
    }
}

/// Most servers that imitate OpenAI have only Chat, and so have most of Azure's dated APIs.
fn has_responses(provider: Provider, endpoint: &Endpoint) -> bool {
    let host = endpoint.base().host_str().unwrap_or_default();
    let within = |domain: &&str| {
        host.strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.'))
    };
    (provider == Provider::Azure || DOMAINS.iter().any(within))
        && !endpoint.base().path().contains("/deployments/")
}

/// Whether the server refused a request for its protocol.
fn is_refused(protocol: Protocol, error: &ProviderError) -> bool {
    let body = error.body().unwrap_or_default().to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    match (protocol, error.kind()) {
        (Protocol::Responses, Kind::NotFound) => true,
        (Protocol::Responses, Kind::BadRequest) => {
            says(&["responses api", "operation is unsupported", "model not supported"])
        }
        (_, Kind::BadRequest | Kind::NotFound) => says(&["v1/responses", "operationnotsupported"]),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing is sent: the addresses are only looked at.
    #[test]
    fn responses_are_for_openais_and_azures_own_addresses() {
        for (provider, url, expected) in [
            (Provider::OpenAi, "https://api.openai.com/v1", true),
            (Provider::OpenAi, "https://eu.api.openai.com/v1", true),
            (Provider::OpenAi, "https://team.openai.azure.com/openai/v1", true),
            (Provider::Azure, "https://gateway.example/openai/v1", true),
            (Provider::Azure, "https://team.openai.azure.com/openai/deployments/m", false),
            (Provider::OpenAi, "https://api.openai.com.example/v1", false),
            (Provider::OpenAi, "http://localhost:8000/v1", false),
        ] {
            assert_eq!(has_responses(provider, &Endpoint::new(url).unwrap()), expected, "{url}");
        }
    }
}
